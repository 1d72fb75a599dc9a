"""A changed network must get a new digest, and must never reuse a cache entry, a model or a result directory."""

import hashlib
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import kpca_face
from helpers import assert_cli_fails, assert_cli_succeeds, run_and_read_rows, write_config
from kpca_face.errors import KernelError
from kpca_face.vision.custom_network import make_network_operator
from model_helpers import rewrite_model

GRAPH_PATH = Path("net.onnx")
WEIGHTS_PATH = Path("net.onnx.data")
WEIGHTS_SHAPE = (24 * 20, 12)


def write_weights(seed):
    """Write random float32 weights to WEIGHTS_PATH."""
    weights = np.random.default_rng(seed).normal(size=WEIGHTS_SHAPE)
    WEIGHTS_PATH.write_bytes(weights.astype("<f4").tobytes())


def write_external_network(as_constant=False):
    """Write one linear layer whose weights are in WEIGHTS_PATH, as an initializer or a Constant node."""
    weights = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=WEIGHTS_SHAPE, data_location=TensorProto.EXTERNAL)
    weights.external_data.add(key="location", value=WEIGHTS_PATH.name)
    nodes = [helper.make_node("Flatten", ["x"], ["flat"]), helper.make_node("MatMul", ["flat", "w"], ["y"])]
    initializers = []
    if as_constant:
        nodes.insert(0, helper.make_node("Constant", [], ["w"], value=weights))
    else:
        initializers.append(weights)
    input_info = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 1, 24, 20])
    output_info = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", 12])
    graph = helper.make_graph(nodes, "custom", [input_info], [output_info], initializers)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    GRAPH_PATH.write_bytes(model.SerializeToString())
    write_weights(seed=0)


def load_network():
    """Return the `Network` feature of the files that are now on disk."""
    operator = make_network_operator("custom", GRAPH_PATH, mean=0, scale=1)
    return operator()


def hash_graph_file():
    """Return the hexadecimal SHA-256 of GRAPH_PATH alone, without its external weights."""
    return hashlib.sha256(GRAPH_PATH.read_bytes()).hexdigest()


@pytest.fixture
def network_config():
    """The path of a config whose only method uses a network with external weights."""
    pytest.importorskip("onnxruntime")
    write_external_network()
    return write_config({"m": "gaussian(custom)"}, networks={"custom": {"path": str(GRAPH_PATH)}})


@pytest.mark.parametrize("as_constant", [False, True])
def test_digest_covers_external_weights_with_unchanged_mtime(as_constant):
    """New weights change the digest although the mtime is the same, and the original weights restore it."""
    write_external_network(as_constant)
    original_digest = load_network().sha256
    original_status = WEIGHTS_PATH.stat()
    write_weights(seed=1)
    os.utime(WEIGHTS_PATH, ns=(original_status.st_atime_ns, original_status.st_mtime_ns))
    assert load_network().sha256 != original_digest
    write_weights(seed=0)
    assert load_network().sha256 == original_digest


def test_single_file_digest_equals_file_sha256_with_unchanged_mtime():
    """This holds after a rewrite, and although the graph's name "location" triggers a search for external weights."""
    for value in 1.0, 2.0:
        weights = numpy_helper.from_array(np.array([value]), "w")
        graph = helper.make_graph([], "location", [], [], [weights])
        onnx.save(helper.make_model(graph), GRAPH_PATH)
        os.utime(GRAPH_PATH, (0, 0))
        assert load_network().sha256 == hash_graph_file()


def test_cache_misses_after_external_weights_change(network_config, monkeypatch):
    """With new weights, a run with the cache equals a run without it, and differs from the original run."""
    original_rows = run_and_read_rows("run", network_config, output_directory="original")
    write_weights(seed=1)
    cached_rows = run_and_read_rows("run", network_config, output_directory="cached")
    monkeypatch.setenv("KPCA_FACE_CACHE", "off")
    uncached_rows = run_and_read_rows("run", network_config, output_directory="uncached")
    assert cached_rows == uncached_rows
    assert cached_rows != original_rows


def test_model_rejects_changed_or_missing_external_weights(network_config, face_directory):
    """`predict` rejects changed weights as another network; `predict` and `run` name a missing weights file."""
    assert_cli_succeeds("train", network_config, "--data", face_directory, "--model", "m.npz")
    write_weights(seed=1)
    assert "another network as custom" in assert_cli_fails("predict", "m.npz", face_directory)
    WEIGHTS_PATH.unlink()
    assert WEIGHTS_PATH.name in assert_cli_fails("predict", "m.npz", face_directory)
    assert WEIGHTS_PATH.name in assert_cli_fails("run", network_config)


def test_network_replaced_after_hashing_is_rejected(network_config):
    """Embedding raises KernelError if the weights changed between computing the digest and the first use."""
    write_weights(seed=2)
    network = load_network()
    write_weights(seed=3)
    with pytest.raises(KernelError, match="changed after it was loaded"):
        network.embed_face(np.zeros((24, 20, 3), np.uint8))


def test_result_directory_rejects_changed_external_weights(network_config):
    run_and_read_rows("run", network_config)
    write_weights(seed=1)
    assert "another experiment" in assert_cli_fails("run", network_config, "--out", "out")


def test_model_with_graph_only_digest_opens_and_is_upgraded(network_config, face_directory, faces, monkeypatch):
    """The old model scores as before; `update` warns and stores the full digest, so changed weights then fail."""
    with monkeypatch.context() as patch:
        patch.setattr("kpca_face.vision.custom_network.compute_network_digest", lambda _: hash_graph_file())
        expected_scores = kpca_face.train(network_config, data=face_directory, model="m.npz").scores(faces.images)
    rewrite_model("m.npz", lambda header, _: header.update(format=2))
    np.testing.assert_allclose(kpca_face.load_model("m.npz").scores(faces.images), expected_scores, atol=1e-5)
    assert "cannot be verified" in assert_cli_succeeds("update", "m.npz", "--remove", "person1").stderr
    write_weights(seed=1)
    assert "another network as custom" in assert_cli_fails("predict", "m.npz", face_directory)
