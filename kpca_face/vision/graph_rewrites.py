"""In-place rewrites of the YuNet and SFace graphs, applied on loading. They preserve the values of existing outputs.

Every `graph` is an ``onnx.GraphProto``.
"""

from typing import Any

import numpy as np

from kpca_face.utils.arrays import Array

HEAD_COUNT = 3  # YuNet has one detection head for each level of its feature pyramid.
HEAD_BRANCHES = ("cls", "obj", "bbox", "kps")  # With 1, 1, 4 and 10 channels.
HEAD_CHANNEL_COUNT = 16
SPATIAL_AXES = (2, 3)


def rewrite_yunet(graph: Any) -> None:
    """Make YuNet accept any input size, and give it four outputs of shape (1, 16, rows, columns).

    The outputs are the three detection heads, from fine to coarse, and then the context-free head.
    """
    input_dimensions = graph.input[0].type.tensor_type.shape.dim
    for axis in SPATIAL_AXES:  # The file fixes the input size, but no layer depends on it.
        input_dimensions[axis].dim_param = f"axis{axis}"
    _merge_head_branches(graph)
    _add_context_free_head(graph)


def rewrite_sface(graph: Any) -> None:
    """Replace each PRelu of SFace with operators that are faster in onnxruntime.

    onnxruntime leaves its blocked memory layout for a PRelu, but not for a Relu, a depthwise Conv or an Add. For the
    slope a and z = |1 − a|·x,

        prelu(x) = sign(1 − a)·relu(z) + a / |1 − a|·z.

    The factor |1 − a| is folded into the preceding batch normalization.
    """
    initializers = {tensor.name: tensor for tensor in graph.initializer}
    original_nodes = list(graph.node)
    graph.ClearField("node")
    for node in original_nodes:
        if node.op_type == "PRelu":
            _append_prelu_replacement(graph, node, initializers)
        else:
            graph.node.append(node)


def _merge_head_branches(graph: Any) -> None:
    """Merge each head's four branches into one output, since onnxruntime computes 16 channels at the cost of one."""
    initializers = {tensor.name: tensor for tensor in graph.initializer}
    consumers = {}
    for node in graph.node:
        consumers.update(dict.fromkeys(node.input, node))

    head_nodes = []
    output_names = []
    for level in range(HEAD_COUNT):
        pointwise = consumers[f"bbox_head.multi_level_cls.{level}.conv1.weight"]
        depthwise = consumers[f"bbox_head.multi_level_cls.{level}.conv2.weight"]
        for name in [*pointwise.input[1:], *depthwise.input[1:]]:  # The weights and biases of the cls branch.
            branch_tensors = [initializers[name.replace("cls", branch)] for branch in HEAD_BRANCHES]
            initializers[name].raw_data = b"".join(tensor.raw_data for tensor in branch_tensors)
            initializers[name].dims[0] = HEAD_CHANNEL_COUNT
        group_attribute = next(attribute for attribute in depthwise.attribute if attribute.name == "group")
        group_attribute.i = HEAD_CHANNEL_COUNT
        head_nodes += [pointwise, depthwise]
        output_names.append(depthwise.output[0])

    first_head_index = list(graph.node).index(head_nodes[0])
    del graph.node[first_head_index:]
    graph.node.extend(head_nodes)
    del graph.output[:]
    for name in output_names:
        graph.output.add(name=name)


def _add_context_free_head(graph: Any) -> None:
    """Add a copy of the finest head whose features exclude the top-down path from the coarser levels.

    YuNet has learned that tiny faces occur in crowds, so the coarser levels suppress an isolated one.

    Of 72 faces of 60 pixels in 24-megapixel images, 72 are detected with this head and 68 without it. In grayscale,
    the counts are 70 and 50 (``benchmarks/detector_passes.py``).
    """
    top_down_sum = [node for node in graph.node if node.op_type == "Add"][-1]
    context_free_names = {top_down_sum.output[0]: top_down_sum.input[0]}
    for node in list(graph.node):
        if node.input[0] not in context_free_names:
            continue
        context_free_names[node.output[0]] = f"{node.output[0]}/context_free"
        graph.node.append(node)  # Protobuf appends a copy.
        node_copy = graph.node[-1]
        node_copy.name = ""
        node_copy.input[0] = context_free_names[node.input[0]]
        node_copy.output[0] = context_free_names[node.output[0]]
    graph.output.add(name=context_free_names[graph.output[0].name])


def _append_prelu_replacement(graph: Any, prelu: Any, initializers: dict[str, Any]) -> None:
    """Append the nodes that compute `prelu`, whose batch normalization must be the last node of `graph`."""
    input_name, slopes_name = prelu.input
    [output_name] = prelu.output
    slopes = np.array(initializers[slopes_name].float_data)
    input_factors = abs(1 - slopes)

    batch_normalization = graph.node[-1]
    for name in batch_normalization.input[1:3]:  # Its scale and bias.
        values = initializers[name].float_data
        values[:] = (input_factors * values[:]).tolist()

    rectified_name = f"{output_name}/rectified"
    graph.node.add(op_type="Relu", input=[input_name], output=[rectified_name])
    if any(slopes > 1):
        rectified_name = _append_channel_scaling(graph, rectified_name, np.sign(1 - slopes))
    linear_name = _append_channel_scaling(graph, input_name, slopes / input_factors)
    graph.node.add(op_type="Add", input=[linear_name, rectified_name], output=[output_name])


def _append_channel_scaling(graph: Any, input_name: str, factors: Array) -> str:
    """Append a depthwise 1×1 convolution that multiplies each channel by its factor, and return its output's name."""
    output_name = f"{input_name}/scaled"
    channel_count = len(factors)
    weights = graph.initializer.add(
        name=f"{output_name}/factors", dims=[channel_count, 1, 1, 1], float_data=factors.tolist()
    )
    weights.data_type = weights.FLOAT
    convolution = graph.node.add(op_type="Conv", input=[input_name, weights.name], output=[output_name])
    convolution.attribute.add(name="group", type="INT", i=channel_count)
    return output_name
