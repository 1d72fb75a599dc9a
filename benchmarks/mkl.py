"""Comparison of the weight learners with MKLpy 0.6, on the same Gram matrices and splits.

    python benchmarks/mkl.py speed --mklpy-python ENV/bin/python      writes results/mklpy-speed.md
    python benchmarks/mkl.py accuracy --mklpy-python ENV/bin/python   writes results/mklpy-accuracy.md

ENV is a separate environment with MKLpy==0.6 and torch. KPCA_FACE_DATA must contain ORL, Yale and Yale B.
"""

import argparse
import io
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import kpca_face
from harness import BENCHMARK_DIRECTORY, print_header, print_row
from kpca_face.config import load_config
from kpca_face.engine.components import center_kernel
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.kernel_fitting import fit_kernel
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.weight_learning.easymkl import compute_easymkl_weights
from kpca_face.experiment.plan import ExperimentPlan, build_plan
from kpca_face.protocols.split import Split

type Arrays = dict[str, np.ndarray]

RESULT_DIRECTORY = BENCHMARK_DIRECTORY.parent / "results"
DATASETS = {"orl": "ORL", "yale": "Yale", "yaleb": "Yale B"}
TRAINING_SIZES = (2, 5)
SPEED_CASES = (("orl", 2), ("orl", 5), ("yaleb", 5))
MKLPY_LEARNERS = ("AverageMKL", "EasyMKL", "FHeuristic", "CKA", "PWMK")
DEFAULT_LAMBDA = 0.1
TWO_CLASS_LAMBDAS = (0.1, 0.5, 0.9)
YALEB_TEST_IMAGES = 10  # Per person, as in scripts/mkl.py.


class MklpyProcess:
    """A running `mklpy_peer.py`, which receives its matrices through the file `array_path`."""

    def __init__(self, process: subprocess.Popen[str], array_path: Path) -> None:
        self.process = process
        self.array_path = array_path

    def run_task(self, task: str, arrays: Arrays, **arguments: Any) -> Any:
        """Return the result of the peer's function `task`."""
        np.savez(self.array_path, **arrays)
        request = {"task": task, "path": str(self.array_path), **arguments}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        response = self.process.stdout.readline()
        if not response:
            raise SystemExit("MKLpy's process failed. Check that the environment of --mklpy-python has MKLpy==0.6.")
        return json.loads(response)


@contextmanager
def start_mklpy(python_path: str) -> Iterator[MklpyProcess]:
    """Run the peer with the interpreter `python_path` on one thread, within the `with` block."""
    command = [python_path, "-I", BENCHMARK_DIRECTORY / "mklpy_peer.py"]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryDirectory() as directory,
        subprocess.Popen(command, env=environment, text=True, **pipes) as process,
    ):
        yield MklpyProcess(process, Path(directory, "matrices.npz"))


def build_preset_plan(dataset: str, training_size: int, split_count: int) -> ExperimentPlan:
    """Return the plan of the mkl preset on `dataset`."""
    settings = [f"dataset.name={dataset}", f"split.train={training_size}", f"split.repeats={split_count}"]
    if dataset == "yaleb":
        settings.append(f"split.test={YALEB_TEST_IMAGES}")
    return build_plan(load_config("mkl", settings=settings), kpca_face.load_faces(dataset))


def extract_features(plan: ExperimentPlan, indices: np.ndarray) -> FeatureStore:
    """Return the preset's features of the images `indices`."""
    inputs = {name: rows[indices] for name, rows in plan.faces.inputs.items()}
    return FeatureStore.from_inputs(inputs, plan.method_specs[0].features)


def compute_term_matrices(plan: ExperimentPlan, cache: PairwiseCache, split: Split) -> Arrays:
    """Return the labels, and each term's training and test matrices, centered and scaled by the training images."""
    train_labels = split.labels[split.train]
    kernel, _ = fit_kernel(plan.method_specs[0], cache, split.train, train_labels)
    training_pairs = cache.get_pairs(split.train, split.train)
    test_pairs = cache.get_pairs(split.test, split.train)
    training_matrices = []
    test_matrices = []
    for term in kernel.expression.terms:
        term_kernel = term.body.bind_parameters(kernel.parameter_values)
        matrix = term_kernel(training_pairs).astype(float)
        centered_matrix = center_kernel(matrix)
        variance = centered_matrix.diagonal().mean()
        test_rows = term_kernel(test_pairs) - matrix.mean(axis=0)
        test_rows -= test_rows.mean(axis=1, keepdims=True)
        training_matrices.append(centered_matrix / variance)
        test_matrices.append(test_rows / variance)
    return {
        "train": np.array(training_matrices),
        "test": np.array(test_matrices),
        "train_labels": train_labels,
        "test_labels": split.labels[split.test],
    }


def compute_training_matrices(plan: ExperimentPlan, train: np.ndarray) -> Arrays:
    """Return `compute_term_matrices` for the images `train`, without computing the features of any other image."""
    positions = np.arange(len(train))
    split = Split(plan.faces.labels[train], original_indices=positions, train=positions, test=positions[:1])
    return compute_term_matrices(plan, PairwiseCache(extract_features(plan, train)), split)


def compare_easymkl(mklpy: MklpyProcess, arrays: Arrays, easymkl_lambda: float) -> tuple[float, float, float]:
    """Return our CPU seconds, MKLpy's CPU seconds, and the largest difference between the weights."""
    initial_weights = np.ones(len(arrays["train"]))
    start_time = time.process_time()
    weights = compute_easymkl_weights(arrays["train"], arrays["train_labels"], initial_weights, easymkl_lambda)
    seconds = time.process_time() - start_time
    response = mklpy.run_task("learn_easymkl_weights", arrays, easymkl_lambda=easymkl_lambda)
    return seconds, response["seconds"], np.abs(weights - response["weights"]).max()


def print_speed_table(mklpy: MklpyProcess, split_count: int) -> None:
    """Print the times of `easymkl` and MKLpy's EasyMKL, and the differences between their weights."""
    print("# `easymkl` and MKLpy's EasyMKL\n")
    print(
        f"Written by `benchmarks/mkl.py speed`. Times are medians of CPU time on one thread over {split_count} splits."
    )
    print("They cover only the weights, from the 13 Gram matrices of the `mkl` preset. The differences are the largest")
    print(f"in any weight. The two-class problems are the first two people of each split, at λ in {TWO_CLASS_LAMBDAS}.")
    print_header("Set", "kpca-face, ms", "MKLpy, ms", "Speed ratio", "Difference", "Difference on two classes")
    for dataset, training_size in SPEED_CASES:
        plan = build_preset_plan(dataset, training_size, split_count)
        measurements = []
        two_class_differences = []
        for split in plan.all_splits:
            measurements.append(compare_easymkl(mklpy, compute_training_matrices(plan, split.train), DEFAULT_LAMBDA))
            two_class_arrays = compute_training_matrices(plan, split.train[split.labels[split.train] < 2])
            for easymkl_lambda in TWO_CLASS_LAMBDAS:
                _, _, difference = compare_easymkl(mklpy, two_class_arrays, easymkl_lambda)
                two_class_differences.append(difference)
        our_times, mklpy_times, differences = zip(*measurements, strict=True)
        our_seconds = statistics.median(our_times)
        mklpy_seconds = statistics.median(mklpy_times)
        print_row(
            f"{DATASETS[dataset]}, {training_size}",
            f"{1000 * our_seconds:.1f}",
            f"{1000 * mklpy_seconds:.0f}",
            f"{mklpy_seconds / our_seconds:.0f}×",
            f"{max(differences):.0e}",
            f"{max(two_class_differences):.0e}",
        )


def count_errors(mklpy: MklpyProcess, plan: ExperimentPlan, store: FeatureStore) -> dict[str, int]:
    """Return the errors of each method of `plan` and of each MKLpy learner, summed over the splits."""
    quantities = plan.method_specs[0].pairwise_quantities
    error_counts: dict[str, int] = defaultdict(int)
    for split in plan.all_splits:
        consumable_store = replace(store, vectors=dict(store.vectors))
        cache = PairwiseCache.from_quantities(consumable_store, quantities, split.train)
        for spec in plan.method_specs:
            [result] = plan.scorer.fit_and_score(spec, cache, split)
            error_counts[f"`{spec.name}`"] += len(result.error_indices)
        arrays = compute_term_matrices(plan, cache, split)
        for learner in MKLPY_LEARNERS:
            error_counts[f"MKLpy {learner}"] += mklpy.run_task("count_errors", arrays, learner=learner)
    return error_counts


def print_accuracy_table(mklpy: MklpyProcess, split_count: int) -> None:
    """Print the errors of every learner on each set at each training size."""
    columns = {}
    for dataset, title in DATASETS.items():
        plans = {size: build_preset_plan(dataset, size, split_count) for size in TRAINING_SIZES}
        first_plan = plans[TRAINING_SIZES[0]]
        store = extract_features(first_plan, np.arange(len(first_plan.faces)))
        for training_size, plan in plans.items():
            test_count = sum(len(split.test) for split in plan.all_splits)
            columns[f"{title}, {training_size}"] = {"Test images": test_count, **count_errors(mklpy, plan, store)}
    print("# Errors of the weight learners and of MKLpy's\n")
    print(f"Written by `benchmarks/mkl.py accuracy --splits {split_count}`, on the splits of [`mkl.md`](mkl.md).")
    print("All learners get the same Gram matrices. Ours classify by ridge regression. MKLpy 0.6 learns weights and an")
    print("SVM with C = 1000 for each person against the rest. Its iterative GRAM, MEMO and RMKL are not included.")
    print_header("Learner", *columns, "Total")
    for name in next(iter(columns.values())):
        counts = [column[name] for column in columns.values()]
        print_row(name, *counts, sum(counts))


def main() -> None:
    """Run the comparison that the command line names, and write its table."""
    printers = {"speed": print_speed_table, "accuracy": print_accuracy_table}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=printers)
    parser.add_argument("--mklpy-python", required=True, help="the interpreter of MKLpy's environment")
    parser.add_argument("--splits", type=int, default=10, help="the number of splits")
    arguments = parser.parse_args()
    with threadpool_limits(1), start_mklpy(arguments.mklpy_python) as mklpy, redirect_stdout(io.StringIO()) as output:
        printers[arguments.table](mklpy, arguments.splits)
    (RESULT_DIRECTORY / f"mklpy-{arguments.table}.md").write_text(output.getvalue(), encoding="utf-8")
    print(output.getvalue())


if __name__ == "__main__":
    main()
