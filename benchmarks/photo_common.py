"""The settings that the photo benchmarks share, and the commands that run OpenCV's pipeline.

The environment variable PEER_PYTHON names the interpreter that has OpenCV. The default is the running one.
"""

import os
import sys
from pathlib import Path

from harness import BENCHMARK_DIRECTORY, Command, resolve_data_directory

SEED = 20270108  # Not used in the design of the `photos` preset.
TEN_PHOTOS_PER_PERSON = {"dataset.min_images": 10, "dataset.max_images": 10}
SFACE_ONLY_METHOD = {"methods.sface alone.kernel": "linear(sface)", "methods.sface alone.classifier": "cosine"}
OPENCV_SCRIPT = [os.environ.get("PEER_PYTHON", sys.executable), BENCHMARK_DIRECTORY / "opencv_peer.py"]


def build_opencv_embedding_command(image_directory: Path, output_path: Path) -> Command:
    """Return the command that saves OpenCV's embeddings of all files under `image_directory`."""
    return [*OPENCV_SCRIPT, "--embed", _resolve_model_directory(), image_directory, output_path]


def build_opencv_rate_command(dataset_name: str, splits_path: Path) -> Command:
    """Return the command that prints OpenCV's recognition rate on the splits of a dataset."""
    return [*OPENCV_SCRIPT, _resolve_model_directory(), resolve_data_directory() / dataset_name, splits_path]


def _resolve_model_directory() -> Path:
    """Return KPCA_FACE_MODELS as an absolute path."""
    return Path(os.environ["KPCA_FACE_MODELS"]).resolve()
