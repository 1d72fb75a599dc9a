"""Write results/mkl.md: the recognition rate and learning time of every weight learner.

Run it with a Python that has kpca-face installed. KPCA_FACE_DATA must contain ORL, Yale and Yale B.
"""

import statistics
import tempfile
import time
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import yaml

import kpca_face
from kpca_face.config import load_config, read_preset_text
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.kernel_fitting import fit_kernel
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.experiment.plan import build_plan
from kpca_face.utils.parallel import limit_blas_threads

type Table = dict[str, list[str]]  # The cells of each row, by its heading.

OUTPUT_PATH = Path(__file__).resolve().parent.parent / "results" / "mkl.md"
DATASETS = {"orl": "ORL", "yale": "Yale", "yaleb": "Yale B"}
TRAINING_SIZES = (2, 5)
YALEB_TEST_IMAGES = 10  # Per person. With all 60, Yale B would dominate any sum over the sets.
TIMING_REPEATS = 3
LEARNERS = ("alignment", "alignf", "easymkl", "learn", "margin")
COMBINATIONS = {"combination 1": "a*gaussian + b*polynomial", "combination 2": "a*gaussian + b*linear"}
PAPER_THRESHOLD = 0.9

PAGE_TEMPLATE = """\
# Learning the weights

Written by `scripts/mkl.py`. Each column is a set and a number of training images per person. Rates are in %, as the
mean ± the standard deviation over 10 random splits with seed 0. Yale B is tested on {yaleb_test_images} images per
person. [The manual](../docs/learning.md) defines the learners, and [README.md](README.md#learning-a-and-b) interprets
the results for the paper's combinations.

## The 13 terms of the `mkl` preset

{preset_rates}

The learning time is in milliseconds of CPU time on one thread: the median of {timing_repeats} fits of the first
split. It includes centering and scaling the Gram matrices, but not computing them.

{preset_times}

## The paper's two combinations

These use the paper's nearest-neighbor classifier at a threshold of {paper_threshold:.0%}, with σ² at `auto` and
degree 2. Combination 1 is `a*gaussian + b*polynomial`, and combination 2 is `a*gaussian + b*linear`.
`uniform` gives both terms equal variance.

{paper_rates}

Their learning times, measured in the same way:

{paper_times}
"""


def build_paper_config() -> dict[str, Any]:
    """Return a config with PCA, the Gaussian kernel, and each combination under each learner."""
    methods: dict[str, Any] = {"pca": {"kernel": "linear"}, "gaussian": {"kernel": "gaussian"}}
    for name, kernel in COMBINATIONS.items():
        method = {"kernel": kernel, "balance": True, "a": 1, "b": 1}
        methods[f"{name}, uniform"] = method
        for learner in LEARNERS:
            methods[f"{name}, {learner}"] = method | {"weights": learner}
    split = load_config("mkl").split
    return {
        "dataset": {"name": "orl"},
        "split": {"repeats": split.repeats, "seed": split.seed},
        "threshold": PAPER_THRESHOLD,
        "methods": methods,
    }


def measure_rates(config: dict[str, Any]) -> Table:
    """Run the methods of `config` as a study, and return each recognition rate as "mean ± standard deviation"."""
    datasets: dict[str, Any] = {name: {"name": name} for name in DATASETS}
    datasets["yaleb"]["split"] = {"test": YALEB_TEST_IMAGES}
    study = {key: value for key, value in config.items() if key != "dataset"} | {"datasets": datasets}
    accuracies = defaultdict(list)
    with tempfile.TemporaryDirectory() as output_directory:
        study_results = kpca_face.run(
            study, settings={"split.train": TRAINING_SIZES}, out=output_directory, faces=False
        )
        for dataset, results in study_results.results.items():
            for row in results.runs:
                accuracies[row["method"], dataset, row["train"]].append(100 * row["correct"] / row["total"])
    table: Table = defaultdict(list)
    for (method, _, _), values in accuracies.items():
        table[method].append(f"{statistics.mean(values):.1f} ± {statistics.stdev(values):.1f}")
    return table


def time_weight_learning(spec: MethodSpec, cache: PairwiseCache, labels: np.ndarray) -> float:
    """Return the CPU seconds that one fit on all images of `cache` spends on learning the weights."""
    end_times = {}

    def record_end_time(stage: str) -> None:
        end_times[stage] = time.process_time()

    fit_kernel(spec, cache, np.arange(len(labels)), labels, record_end_time)
    return end_times["weight_learning"] - end_times["kernel"]


def measure_learning_times(config: Any, settings: list[str], faces: kpca_face.FaceSet) -> dict[str, str]:
    """Return the milliseconds that each method with a learner takes on the first split."""
    plan = build_plan(load_config(config, settings=settings), faces)
    specs = [spec for spec in plan.method_specs if spec.learns_weights]
    train = plan.all_splits[0].train
    store = FeatureStore.from_inputs({"pixels": faces.images[train]}, specs[0].features)
    cache = PairwiseCache.from_quantities(store, specs[0].pairwise_quantities, np.arange(len(train)))
    times = {}
    with limit_blas_threads(1):
        for spec in specs:
            seconds = [time_weight_learning(spec, cache, faces.labels[train]) for _ in range(TIMING_REPEATS)]
            times[spec.name] = f"{1000 * statistics.median(seconds):.1f}"
    return times


def format_table(table: Table) -> str:
    """Return `table` as Markdown, with a column for each set and training size."""
    titles = [f"{title}, {size}" for title, size in product(DATASETS.values(), TRAINING_SIZES)]
    rows = [["Method", *titles], ["---", *["--:"] * len(titles)]]
    rows += [[name, *cells] for name, cells in table.items()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    """Run the experiments, and write the page."""
    configs = {"preset": yaml.safe_load(read_preset_text("mkl")), "paper": build_paper_config()}
    tables: dict[str, Table] = defaultdict(lambda: defaultdict(list))
    for config_name, config in configs.items():
        tables[f"{config_name}_rates"] = measure_rates(config)
    for dataset in DATASETS:
        faces = kpca_face.load_faces(dataset)
        for training_size, (config_name, config) in product(TRAINING_SIZES, configs.items()):
            settings = [f"dataset.name={dataset}", f"split.train={training_size}"]
            if dataset == "yaleb":
                settings.append(f"split.test={YALEB_TEST_IMAGES}")
            for method, cell in measure_learning_times(config, settings, faces).items():
                tables[f"{config_name}_times"][method].append(cell)
    page = PAGE_TEMPLATE.format(
        yaleb_test_images=YALEB_TEST_IMAGES,
        timing_repeats=TIMING_REPEATS,
        paper_threshold=PAPER_THRESHOLD,
        **{name: format_table(table) for name, table in tables.items()},
    )
    OUTPUT_PATH.write_text(page, encoding="utf-8", newline="\n")
    print(f"Saved in {OUTPUT_PATH}")


if __name__ == "__main__":
    main()
