"""Networks, images and model files for tests."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from helpers import PROJECT_ROOT, assert_cli_succeeds, write_config

STORED_DIRECTORY = PROJECT_ROOT / "tests/stored"
HEADER_KEY = "kpca_face_model"
EMBEDDING_LENGTH = 12
RIDGE_METHODS = {"kpca": {"kernel": "gaussian", "classifier": "ridge"}}
FACELESS_SAMPLE_NAMES = [
    "brick",
    "grass",
    "gravel",
    "text",
    "page",
    "coins",
    "moon",
    "coffee",
    "chelsea",
    "horse",
    "logo",
    "cell",
    "phantom",
    "clock_motion",
    "color",
]


def write_network(path, shape, seed=0):
    """Save an ONNX network of one linear layer for inputs of `shape`, and return its weight matrix."""
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(np.prod(shape), EMBEDDING_LENGTH)).astype(np.float32)
    nodes = [helper.make_node("Flatten", ["x"], ["flat"]), helper.make_node("MatMul", ["flat", "w"], ["y"])]
    input_info = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", *shape])
    output_info = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", EMBEDDING_LENGTH])
    graph = helper.make_graph(nodes, "linear", [input_info], [output_info], [numpy_helper.from_array(weights, "w")])
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path)
    return weights


def train_ridge_model(data_directory):
    """Write `RIDGE_METHODS` to config.yaml, train it on `data_directory`, and return the model's path."""
    assert_cli_succeeds("train", write_config(RIDGE_METHODS), "--data", data_directory, "--model", "model.npz")
    return Path("model.npz")


def run_predict(*arguments):
    """Run `predict` with `arguments`, and return its parsed JSON output."""
    return json.loads(assert_cli_succeeds("predict", *arguments, "--format", "json").stdout)


def predict_names(*arguments):
    """Run `predict` with `arguments`, and return the name for each face, or None where it is unknown."""
    return [prediction["person"] for prediction in run_predict(*arguments)]


def read_model_header(path):
    """Return the JSON header of the model at `path`."""
    with np.load(path) as arrays:
        return json.loads(arrays[HEADER_KEY].tobytes())


def rewrite_model(path, change):
    """Save the model at `path` again, after `change(header, arrays)` has edited those dicts in place."""
    header = read_model_header(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    change(header, arrays)
    arrays[HEADER_KEY] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(path, **arrays)


def write_format_1_copy(path, kernel_feature_count):
    """Return the path of a copy of a model in format 1, which has only the kernel's features and no original size."""

    def convert_to_format_1(header, arrays):
        """Delete from `header` and `arrays`, in place, what a model of format 1 does not store."""
        header["format"] = 1
        del header["shape"]
        del header["fit"]
        for index in range(kernel_feature_count, len(header["features"])):
            del arrays[f"feature_{index}"]

    copy_path = Path(path).copy("format-1.npz")
    rewrite_model(copy_path, convert_to_format_1)
    return copy_path


def get_sample_image_path(name):
    """Return the path of a sample image of scikit-image, or skip the test if that library is missing."""
    skimage = pytest.importorskip("skimage")
    return Path(skimage.__file__).parent / f"data/{name}.png"


def write_faceless_images(size):
    """Write images of `size` that show no face, and return their directory.

    They are constant images, gradients, a checkerboard, noise, and scikit-image's samples, whole and cropped.
    """
    rng = np.random.default_rng(7)
    y, x = np.mgrid[:64, :64]
    checkerboard = (x // 8 + y // 8) % 2 * 255
    arrays = [np.full((8, 8), level) for level in (0, 90, 160, 255)]
    arrays += [4 * x, 4 * y, checkerboard]
    arrays += [rng.integers(0, 256, (resolution, resolution)) for resolution in (4, 9, 30, 300)]
    images = [Image.fromarray(np.uint8(array)) for array in arrays]
    for name in FACELESS_SAMPLE_NAMES:
        sample = Image.open(get_sample_image_path(name)).convert("L")
        cropped = sample.crop((sample.width // 4, sample.height // 5, sample.width // 2, sample.height // 2))
        images += [sample, cropped]
    Path("faceless").mkdir()
    for index, image in enumerate(images):
        image.resize(size).save(f"faceless/{index}.png")
    return "faceless"


def read_doc_examples(page, language):
    """Return the contents of each fenced code block of `language` in the Markdown file `page`."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
