"""The two pretrained networks from OpenCV's model zoo: locating, verifying and opening their files."""

import hashlib
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from kpca_face.errors import KernelError, UserError
from kpca_face.vision.graph_rewrites import rewrite_sface, rewrite_yunet
from kpca_face.vision.runtime import import_onnxruntime, open_session

MODELS_VARIABLE = "KPCA_FACE_MODELS"
OFFLINE_ADVICE = f"set {MODELS_VARIABLE} to its directory. `train best` and `run best` need no network"


@dataclass(frozen=True)
class ZooNetwork:
    """A network in OpenCV's model zoo.

    Attributes
    ----------
    credit
        The attribution that is printed when the file is downloaded.
    rewrite_graph
        Modifies the ``onnx.GraphProto`` in place before the session is opened.
    """

    repository: str
    filename: str
    sha256: str
    credit: str
    rewrite_graph: Callable[[Any], None]
    _lock: threading.Lock = field(default_factory=threading.Lock)  # Without it, each thread would download the file.

    def get_session(self) -> Any:
        """Return the network's shared `InferenceSession`, which is opened on first use.

        The file is read from KPCA_FACE_MODELS if that is set. Otherwise it is downloaded once, with a notice on stderr.

        Raises
        ------
        KernelError
            If onnxruntime is unavailable, or if the file is missing or has a different SHA-256.
        """
        with self._lock:
            return _open_zoo_session(self, os.environ.get(MODELS_VARIABLE))

    def resolve_path(self, models_directory: str | None) -> Path:
        """Return the file's path in `models_directory`, or else in the user's cache, downloading it if necessary.

        A path in `models_directory` is not checked for existence. A download prints `credit` on stderr.

        Raises
        ------
        KernelError
            If the download fails.
        """
        if models_directory:
            return Path(models_directory, self.filename).expanduser()
        from kpca_face.utils.download import Download

        urls = (
            f"https://huggingface.co/opencv/{self.repository}/resolve/main/{self.filename}",
            f"https://github.com/opencv/opencv_zoo/raw/main/models/{self.repository}/{self.filename}",
        )
        try:
            return Download(self.filename, urls, self.sha256).fetch_file(self.filename, self.credit, OFFLINE_ADVICE)
        except UserError as error:
            raise KernelError(str(error)) from None


YUNET = ZooNetwork(
    repository="face_detection_yunet",
    filename="face_detection_yunet_2023mar.onnx",
    sha256="8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    credit="The face detector is YuNet, from OpenCV's model zoo (MIT license).",
    rewrite_graph=rewrite_yunet,
)
SFACE = ZooNetwork(
    repository="face_recognition_sface",
    filename="face_recognition_sface_2021dec_int8bq.onnx",
    sha256="fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    credit="The face network is SFace, from OpenCV's model zoo (Apache-2.0 license).",
    rewrite_graph=rewrite_sface,
)


@cache
def _open_zoo_session(network: ZooNetwork, models_directory: str | None) -> Any:
    """Verify the file of `network`, rewrite its graph, and return a session for it."""
    import_onnxruntime()  # Fail before the download, which would be useless without it.
    path = network.resolve_path(models_directory)
    if not path.is_file():
        raise KernelError(
            f"{MODELS_VARIABLE} has no {path}. Add the file, or unset the variable. `train best` needs no network."
        )
    content = path.read_bytes()
    sha256 = hashlib.sha256(content).hexdigest()
    if sha256 != network.sha256:
        raise KernelError(
            f"{path} holds another network: its SHA-256 is {sha256}, but {network.sha256} is expected. "
            "Replace or delete the file."
        )

    import onnx

    model = onnx.load_model_from_string(content)
    del model.graph.input[1:]  # Weights that are also listed as inputs cannot be constant-folded.
    del model.graph.value_info[:]  # The rewrites invalidate the stored shapes.
    network.rewrite_graph(model.graph)
    return open_session(model.SerializeToString())
