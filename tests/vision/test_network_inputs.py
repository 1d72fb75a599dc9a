"""A user's network gets the input that its file and its settings describe. Expected values come from NumPy."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from helpers import assert_cli_fails, run_and_read_rows, write_config, write_image_directory
from kpca_face.config.method_specs import build_network_operator
from kpca_face.config.schema import Network
from kpca_face.errors import KernelError
from kpca_face.recognition.feature_keys import format_feature_key
from model_helpers import run_predict, write_network
from photo_helpers import train_model

NETWORK_PATH = "network.onnx"
MANUAL_PATH = Path(__file__).parents[2] / "docs" / "networks.md"
RGB = np.random.default_rng(0).integers(256, size=(6, 5, 3), dtype=np.uint8)
GRAY = np.asarray(Image.fromarray(RGB).convert("L"))
RESIZED = np.asarray(Image.fromarray(RGB).resize((10, 8), Image.Resampling.BILINEAR))
PLANAR = RGB.transpose(2, 0, 1)
NEW_SETTINGS = [
    {"channels": "bgr"},
    {"layout": "nchw"},
    {"size": "20x24"},
    {"output": "y"},
    {"mean": [100, 110, 120]},
    {"scale": [50, 60, 70]},
]


def save_graph(nodes, inputs, output_names, weights=(), ir_version=8):
    """Save a network with float outputs of undeclared shapes at `NETWORK_PATH`."""
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in output_names]
    graph = helper.make_graph(nodes, "test", inputs, outputs, weights)
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, ir_version=ir_version, opset_imports=opsets), NETWORK_PATH)


def write_identity_network(shape, element_type=TensorProto.FLOAT):
    """Save a network whose output is its input, as float32."""
    node = helper.make_node("Cast", ["x"], ["y"], to=TensorProto.FLOAT)
    save_graph([node], [helper.make_tensor_value_info("x", element_type, shape)], ["y"])


def build_feature(**settings):
    """Return the feature of the network at `NETWORK_PATH`, with the config keys `settings`."""
    return build_network_operator("custom", Network.model_validate({"path": NETWORK_PATH, **settings}))()


def normalize_pixels(pixels):
    """Return `pixels` in -1..1, as the default settings specify."""
    return pixels / 127.5 - 1


@pytest.mark.parametrize(
    ("shape", "settings", "expected_pixels"),
    [
        ([1, 3, 6, 5], {}, PLANAR),
        ([4, 3, 6, 5], {}, PLANAR),
        (["n", 3, "a", "b"], {}, PLANAR),
        ([None, None, None, 3], {}, RGB),
        (["batch", "channels", "height", "width"], {}, PLANAR),
        (["batch", "height", "width", "channels"], {}, RGB),
        ([3, 6, 5], {}, PLANAR),
        (["a", "b", 3], {}, RGB),
        (["batch", 6, 5], {}, GRAY),
        ([1, 1, 6, 5], {"channels": "bgr"}, GRAY),
        ([1, 6, 5, 1], {}, GRAY),
        (None, {"layout": "CHW"}, PLANAR),
        ([1, 3, 6, 5], {"channels": "BGR"}, PLANAR[::-1]),
        ([1, 3, "a", "b"], {"size": "10x8"}, RESIZED.transpose(2, 0, 1)),
    ],
)
def test_input_has_declared_layout(shape, settings, expected_pixels):
    """The batch axis may be fixed, symbolic or absent, and the channels first, last or absent."""
    write_identity_network(shape)
    embedding = build_feature(**settings).embed_face(RGB)
    np.testing.assert_allclose(embedding, normalize_pixels(expected_pixels).ravel(), atol=1e-6)


@pytest.mark.parametrize(
    ("element_type", "expected"),
    [
        (TensorProto.UINT8, RGB),
        (TensorProto.FLOAT16, normalize_pixels(RGB).astype(np.float16)),
        (TensorProto.DOUBLE, normalize_pixels(RGB)),
    ],
)
def test_input_has_declared_type(element_type, expected):
    """A uint8 input gets the pixels without normalization."""
    write_identity_network([1, 6, 5, 3], element_type)
    np.testing.assert_allclose(build_feature().embed_face(RGB), expected.ravel(), atol=1e-6)


@pytest.mark.parametrize(
    ("row_start", "preprocess"),
    [
        ("InsightFace", lambda rgb: np.moveaxis(2 * rgb / 255 - 1, 2, 0)),
        ("ArcFace", lambda rgb: np.moveaxis(rgb, 2, 0)),
        ("ResNet", lambda rgb: np.moveaxis((rgb / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], 2, 0)),
        ("GoogLeNet", lambda rgb: np.moveaxis(rgb - [123.68, 116.779, 103.939], 2, 0)[::-1]),
        ("EfficientNet", lambda rgb: (rgb - 127) / 128),
        ("FER+", lambda rgb: np.rint(rgb @ [0.299, 0.587, 0.114])),
    ],
)
def test_manual_settings_give_published_preprocessing(row_start, preprocess):
    """Each row of the manual's table yields the tensor that the network's publisher documents."""
    pattern = rf"^\| {re.escape(row_start)}.* \| (\S+) \| `(.*)` \|$"
    shape_text, settings_text = re.search(pattern, MANUAL_PATH.read_text(encoding="utf-8"), re.MULTILINE).groups()
    shape = [int(length) if length.isdigit() else length for length in shape_text.split("×")]
    write_identity_network(shape)
    rgb = np.resize(RGB, (shape[2], shape[2], 3))
    embedding = build_feature(**yaml.safe_load(settings_text)).embed_face(rgb)
    np.testing.assert_allclose(embedding, preprocess(rgb.astype(float)).ravel(), atol=1e-4)


@pytest.mark.parametrize("shape", [None, ["a", "b", "d", "e"]])
def test_symbolic_layout_is_found_by_running_old_export(shape):
    """The convolution accepts only NCHW. Its weights are listed as an input, as IR version 3 requires."""
    weights = np.float32([[1, 2, 3], [-1, 0, 5]])
    inputs = [
        helper.make_tensor_value_info("w", TensorProto.FLOAT, [2, 3, 1, 1]),
        helper.make_tensor_value_info("x", TensorProto.FLOAT, shape),
    ]
    initializer = numpy_helper.from_array(weights.reshape(2, 3, 1, 1), "w")
    save_graph([helper.make_node("Conv", ["x", "w"], ["y"])], inputs, ["y"], [initializer], ir_version=3)
    expected = weights @ normalize_pixels(PLANAR).reshape(3, -1)
    np.testing.assert_allclose(build_feature().embed_face(RGB), expected.ravel(), atol=1e-5)


def test_double_normalization_gets_notice(capsys):
    """A graph that begins as the zoo's ArcFace does gets a notice with the defaults, and none with raw pixels."""
    nodes = [
        helper.make_node("Identity", ["x"], ["copy"]),
        helper.make_node("Sub", ["copy", "mean"], ["centered"]),
        helper.make_node("Mul", ["centered", "gain"], ["y"]),
    ]
    weights = [
        numpy_helper.from_array(np.float32([127.5]), "mean"),
        numpy_helper.from_array(np.float32([1 / 128]), "gain"),
    ]
    save_graph(nodes, [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, 6, 5])], ["y"], weights)
    np.testing.assert_allclose(build_feature(mean=0, scale=1).embed_face(RGB), (PLANAR.ravel() - 127.5) / 128)
    assert capsys.readouterr().err == ""
    build_feature().embed_face(RGB)
    assert "set mean to 0 and scale to 1" in capsys.readouterr().err


def test_output_is_selected_by_name():
    """A scalar output is refused with the choices, and an output without a batch axis is used whole."""
    nodes = [helper.make_node("ReduceMean", ["x"], ["norm"]), helper.make_node("Squeeze", ["x"], ["683"])]
    save_graph(nodes, [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 6, 5, 3])], ["norm", "683"])
    with pytest.raises(KernelError, match="Its outputs are: norm, 683"):
        build_feature().embed_face(RGB)
    np.testing.assert_allclose(build_feature(output=683).embed_face(RGB), normalize_pixels(RGB).ravel(), atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "element_type", "settings", "expected_message"),
    [
        (["a", "b", "d", "e"], TensorProto.FLOAT, {}, "Set layout to one of: nchw, nhwc."),
        ([1, 3, 6, 5], TensorProto.FLOAT, {"layout": "nhwc"}, "Choose from: nchw."),
        ([1, 3, 6, 5], TensorProto.FLOAT, {"size": "6x5"}, "Remove size"),
        ([1, 3, 6, 5], TensorProto.FLOAT, {"output": "z"}, "Set output to one of: y."),
        ([1, 1, 6, 5], TensorProto.FLOAT, {"mean": [1, 2, 3]}, "one gray channel"),
        ([1, 90], TensorProto.FLOAT, {}, "not an image"),
        ([1, 3, 6, 5], TensorProto.INT64, {}, "takes a tensor(int64)"),
        ([1, 3, 6, 5], TensorProto.UINT8, {"mean": 100}, "Remove both keys"),
        ([1, 3, 6, 5], TensorProto.FLOAT, {"mean": [0.485, 0.456, 0.406]}, "Write [123.675, 116.28, 103.53]"),
        ([1, 3, 6, 5], TensorProto.FLOAT, {"mean": [1, 2]}, "list of 3"),
        ([1, 3, 6, 5], TensorProto.FLOAT, {"scale": [1, 0, 2]}, "greater than 0"),
        ([1, 3, 6, 5], TensorProto.FLOAT, {"channels": "gbr"}, "not a choice"),
    ],
)
def test_ambiguous_or_contradictory_settings_are_refused(shape, element_type, settings, expected_message):
    """The command's error names the remedy."""
    write_identity_network(shape, element_type)
    config_path = write_config({"m": "linear(custom)"}, networks={"custom": {"path": NETWORK_PATH, **settings}})
    assert expected_message in assert_cli_fails("run", config_path, "--no-report")


def test_each_setting_changes_cache_key_and_feature_key():
    """Without the optional settings, the cache key has its released text."""
    write_identity_network([1, 3, 24, 20])
    features = [build_feature(**settings) for settings in [{}, *NEW_SETTINGS]]
    assert repr(features[0]) == f"Network(sha256='{features[0].sha256}', mean=127.5, scale=127.5)"
    assert len(set(map(repr, features))) == len(features)
    assert list(map(format_feature_key, features)) == list(map(repr, features))


def test_reuse_and_cache_distinguish_channel_order(faces):
    """A BGR run that may reuse an RGB run gives the results of an RGB run on images with reversed channels."""

    def run_network(name, channel_step, *options, **settings):
        """Return the kernel widths of an experiment on color images, whose channels are sliced by `channel_step`."""

        def save_image(gray, path):
            """Save `gray` with three different channels."""
            channels = [gray, gray[::-1], 255 - gray]
            Image.fromarray(np.dstack(channels[::channel_step])).save(path)

        directory = write_image_directory(faces, f"{name}-faces", save_image=save_image)
        networks = {"custom": {"path": NETWORK_PATH, **settings}}
        config_path = write_config({"m": "gaussian(custom)"}, dataset={"path": str(directory)}, networks=networks)
        return [row["sigma2"] for row in run_and_read_rows("run", config_path, *options, output_directory=name)]

    write_network(NETWORK_PATH, (3, 24, 20))
    rgb_widths = run_network("rgb", 1)
    bgr_widths = run_network("bgr", 1, "--reuse", "rgb", channels="bgr")
    assert bgr_widths != rgb_widths
    assert bgr_widths == run_network("reversed", -1)


def test_model_stores_settings(faces, face_directory):
    """A loaded model embeds its training images as in training, so that each is its own nearest neighbor."""
    write_network(NETWORK_PATH, (3, 24, 20))
    settings = {key: value for setting in NEW_SETTINGS for key, value in setting.items()}
    config_path = write_config({"m": "gaussian(custom)"}, networks={"custom": {"path": NETWORK_PATH, **settings}})
    predictions = run_predict(train_model(face_directory, config_path), face_directory, "--closed-set")
    assert [prediction["person"] for prediction in predictions] == faces.owners
