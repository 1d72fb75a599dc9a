"""Measuring how long each method takes, from pixels to predictions, in total and by stage."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextvars import Context
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import StageTimer
from kpca_face.experiment.evaluation import evaluate_method
from kpca_face.experiment.memory import MIN_REUSE_FACTOR, plan_memory
from kpca_face.experiment.plan import ExperimentPlan, TaskKey
from kpca_face.protocols.scorer import DetailLevel, SplitResult
from kpca_face.result_store.columns import TIMING_STAGES, WEIGHT_LEARNING_COLUMN
from kpca_face.utils.parallel import limit_blas_threads
from kpca_face.utils.progress import track_progress

type TimedJob = Callable[[StageTimer], object]  # It calls the timer at the end of each stage.

TIMED_STEPS = (*TIMING_STAGES, WEIGHT_LEARNING_COLUMN)  # The last is a part of the stage `kernel`.
WARMUP_ROUNDS = 1
SECONDS_DECIMALS = 7


class MethodTiming(NamedTuple):
    """The timing of a method at one component selection. `statistics` comes from `time_interleaved_jobs`."""

    spec: MethodSpec
    statistics: list[float]


def time_methods(plan: ExperimentPlan, results: Mapping[TaskKey, list[SplitResult]]) -> list[MethodTiming]:
    """Return the timing of each method and component selection on the first split, with nothing cached.

    The list is empty unless the config sets `timing`. Methods that are degenerate in `results` are omitted.
    """
    if not plan.config.timing:
        return []
    specs = []
    for spec_index, spec in enumerate(plan.method_specs):
        if not results[spec_index, 0][0].degeneracy_reason:
            specs.extend(plan.expand_selections(spec))
    if not specs:
        return []
    jobs = [partial(_evaluate_from_pixels, spec, plan) for spec in specs]
    # The open feature cache is a context variable, so an empty context disables it.
    statistics = Context().run(time_interleaved_jobs, jobs, plan.config.timing, plan.config.split.seed)
    return [MethodTiming(spec, row) for spec, row in zip(specs, statistics, strict=True)]


def time_interleaved_jobs(jobs: Sequence[TimedJob], round_count: int, seed: int) -> list[list[float]]:
    """Run each of `jobs` `round_count` times on one core, after a warm-up, and return statistics of the durations.

    The jobs are shuffled in each round, so that a drift in the machine's speed favors none of them.

    Returns
    -------
    list of list of float
        For each job: the median, interquartile range, minimum and maximum of the total seconds, then `round_count`,
        then the median seconds of each of `TIMED_STEPS`.
    """
    rng = np.random.default_rng(seed)
    schedule: list[tuple[int, int]] = []
    for round_index in range(WARMUP_ROUNDS + round_count):
        schedule.extend((job_index, round_index) for job_index in rng.permutation(len(jobs)).tolist())
    seconds = np.empty((len(jobs), WARMUP_ROUNDS + round_count, len(TIMED_STEPS)))
    with limit_blas_threads(1):
        for job_index, round_index in track_progress(schedule, len(schedule), "Timing"):
            seconds[job_index, round_index] = _time_stages(jobs[job_index])

    stage_seconds = seconds[:, WARMUP_ROUNDS:]
    total_seconds = stage_seconds[:, :, : len(TIMING_STAGES)].sum(axis=2)
    quartiles = np.percentile(total_seconds, [0, 25, 50, 75, 100], axis=1)
    fastest, lower_quartile, median, upper_quartile, slowest = quartiles
    round_counts = np.full(len(jobs), round_count)
    stage_medians = np.median(stage_seconds, axis=1)
    columns = [median, upper_quartile - lower_quartile, fastest, slowest, round_counts, stage_medians]
    return np.column_stack(columns).round(SECONDS_DECIMALS).tolist()


def _time_stages(job: TimedJob) -> list[float]:
    """Run `job` once, and return the seconds that it spent in each of `TIMED_STEPS`."""
    seconds_by_stage: defaultdict[str, float] = defaultdict(float)
    stage_start = time.perf_counter()

    def end_stage(stage: str) -> None:
        nonlocal stage_start
        now = time.perf_counter()
        seconds_by_stage[stage] += now - stage_start
        stage_start = now

    job(end_stage)
    seconds_by_stage["kernel"] += seconds_by_stage[WEIGHT_LEARNING_COLUMN]
    return [seconds_by_stage[stage] for stage in TIMED_STEPS]


def _evaluate_from_pixels(spec: MethodSpec, plan: ExperimentPlan, stage_timer: StageTimer) -> None:
    """Extract the features of `spec`, compute its pairwise matrices, and evaluate it on the first split."""
    split = plan.get_splits(spec)[0]
    scorer = replace(plan.scorer, detail_level=DetailLevel.ERRORS, keeps_scores=False)
    use_count = MIN_REUSE_FACTOR * len(split.train)  # enough for precomputed matrices, as in a full experiment
    memory_plan = plan_memory([spec], [split], use_count, plan.inputs, 1, uses_policy=scorer.uses_decision_policy)
    stage_timer("planning")  # not in TIMING_STAGES, so it is not counted
    cache = memory_plan.compute_pairwise_matrices(memory_plan.extract_features(plan.inputs))
    stage_timer("geometry")
    evaluate_method(spec, cache, split, scorer, stage_timer)
