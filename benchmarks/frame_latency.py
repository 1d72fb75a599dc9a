"""Print the cost of predicting one frame in memory, relative to the time spent inside the networks.

python benchmarks/frame_latency.py
"""

import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image

import kpca_face
from harness import resolve_data_directory
from kpca_face.vision.runtime import import_onnxruntime

PERSON_COUNT = 10
PHOTOS_PER_PERSON = 3
ROUND_COUNT = 3
FRAME_SIZE = (640, 480)


def train_model(person_directories: list[Path]) -> kpca_face.Recognizer:
    """Return a `photos` model of the first photos in each of `person_directories`, loaded from its file."""
    with tempfile.TemporaryDirectory() as directory:
        for person_directory in person_directories:
            destination = Path(directory, "people", person_directory.name)
            destination.mkdir(parents=True)
            for path in sorted(person_directory.iterdir())[:PHOTOS_PER_PERSON]:
                shutil.copy(path, destination)
        model_path = Path(directory, "model.npz")
        kpca_face.train(data=Path(directory, "people"), model=model_path)
        return kpca_face.load_model(model_path)


def create_frame(path: Path) -> np.ndarray:
    """Return the square photo at `path` as an RGB frame of `FRAME_SIZE`, with gray margins."""
    width, height = FRAME_SIZE
    frame = Image.new("RGB", FRAME_SIZE, "gray")
    frame.paste(Image.open(path).resize((height, height)), ((width - height) // 2, 0))
    return np.asarray(frame)


def record_network_passes(model: kpca_face.Recognizer, frames: list[np.ndarray]) -> list[Callable[[], object]]:
    """Predict `frames`, and return a function that repeats each network pass with the same input."""
    session_class = import_onnxruntime().InferenceSession
    run_network = session_class.run
    network_passes = []

    def run_recorded_network(*arguments: object) -> object:
        network_passes.append(partial(run_network, *arguments))
        return run_network(*arguments)

    with patch.object(session_class, "run", run_recorded_network):
        list(model.predict(iter(frames)))
    return network_passes


def print_frame_costs(model: kpca_face.Recognizer, frames: list[np.ndarray]) -> None:
    """Print the mean time of one `predict` call per frame, and that of its network passes alone."""
    network_passes = record_network_passes(model, frames)
    predict_seconds = 0.0
    network_seconds = 0.0
    for _ in range(ROUND_COUNT):
        start = time.perf_counter()
        for frame in frames:
            list(model.predict(frame))
        predict_seconds += time.perf_counter() - start
        start = time.perf_counter()
        for run_pass in network_passes:
            run_pass()
        network_seconds += time.perf_counter() - start
    call_count = ROUND_COUNT * len(frames)
    print(f"predict:  {1000 * predict_seconds / call_count:.1f} ms per frame")
    print(f"networks: {1000 * network_seconds / call_count:.1f} ms in {len(network_passes) / len(frames):.1f} passes")
    print(f"ratio:    {predict_seconds / network_seconds:.2f}")


def main() -> None:
    probe_paths = sorted(resolve_data_directory().glob("lfw/*/*_0010.jpg"))[:PERSON_COUNT]
    model = train_model([path.parent for path in probe_paths])
    frames = [create_frame(path) for path in probe_paths]
    print_frame_costs(model, frames)


if __name__ == "__main__":
    main()
