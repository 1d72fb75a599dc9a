"""The rewritten ONNX graphs compute the same outputs as the published network files."""

import numpy as np
import onnx
import pytest
from scipy.special import expit

from kpca_face.vision.model_zoo import SFACE, YUNET

FATAL_LOG_SEVERITY = 4
YUNET_LEVEL_COUNT = 3
YUNET_CHANNEL_COUNT = 16  # Per cell: 2 score logits, 4 box values and 10 landmark coordinates.


def run_both_graphs(network_directory, network, image_size):
    """Return the outputs of the rewritten graph and of the original graph of `network`, for one random image."""
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_LOG_SEVERITY
    model = onnx.load(network_directory / network.filename)
    del model.graph.input[1:]  # SFace's file lists its weights as inputs.
    original_session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    image = np.random.default_rng(0).uniform(0, 255, (1, 3, image_size, image_size))
    inputs = {model.graph.input[0].name: image.astype(np.float32)}
    return network.get_session().run(None, inputs), original_session.run(None, inputs)


def test_rewritten_sface_matches_original_graph(networks):
    rewritten_outputs, original_outputs = run_both_graphs(networks, SFACE, 112)
    np.testing.assert_allclose(rewritten_outputs, original_outputs, atol=1e-4)


def test_rewritten_yunet_matches_original_graph(networks):
    rewritten_outputs, original_outputs = run_both_graphs(networks, YUNET, 640)
    heads = rewritten_outputs[:-1]  # The last, context-free output has no counterpart in the original graph.
    assert len(heads) == YUNET_LEVEL_COUNT
    for level, head in enumerate(heads):
        cells = head.reshape(YUNET_CHANNEL_COUNT, -1).T
        actual = np.column_stack([expit(cells[:, :2]), cells[:, 2:]])
        [expected] = np.dstack(original_outputs[level::YUNET_LEVEL_COUNT])
        np.testing.assert_allclose(actual, expected, atol=1e-4)
