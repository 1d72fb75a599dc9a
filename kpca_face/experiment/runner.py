"""Executing an experiment's plan: feature extraction, parallel fits, and writing the result directory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kpca_face.config import load_config
from kpca_face.datasets.loading import load_experiment_faces
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.errors import UserError
from kpca_face.experiment.evaluation import evaluate_method
from kpca_face.experiment.fit_keys import FitKeys, keeps_diagnostics
from kpca_face.experiment.fit_records import write_fits_file
from kpca_face.experiment.fit_store import FitStore
from kpca_face.experiment.journal import Journal
from kpca_face.experiment.manifest_builder import build_manifest
from kpca_face.experiment.memory import MemoryPlan, plan_memory
from kpca_face.experiment.method_records import complete_method_records, list_scale_warnings
from kpca_face.experiment.output_directory import choose_output_directory, lock_output_directory
from kpca_face.experiment.plan import ExperimentPlan, TaskKey, build_plan
from kpca_face.experiment.row_builder import RowBuilder
from kpca_face.experiment.timing import time_methods
from kpca_face.protocols.scorer import Scorer, SplitResult
from kpca_face.protocols.split import Split
from kpca_face.result_store.manifest import CONFIG_FILENAME
from kpca_face.result_store.reader import Results
from kpca_face.result_store.writer import RESULT_FILES, write_figure_data, write_results
from kpca_face.utils.open_files import require_closed_files
from kpca_face.utils.parallel import ThreadWorkers, Workers, limit_blas_threads
from kpca_face.utils.progress import print_notice, track_progress
from kpca_face.utils.resources import count_usable_cores

if TYPE_CHECKING:
    from kpca_face.experiment.cluster import Cluster
    from kpca_face.experiment.figure_data import FigureData


class TaskContext(NamedTuple):
    """What all tasks of an experiment share. A `TaskKey` indexes `specs_with_splits`, and then the spec's splits."""

    cache: PairwiseCache
    specs_with_splits: Sequence[tuple[MethodSpec, list[Split]]]
    scorer: Scorer
    is_sweep: bool


@contextmanager
def execute_plan(
    plan: ExperimentPlan,
    output_directory: Path | None,
    jobs: int | None,
    scheduler: str | Cluster | None,
    *,
    with_report: bool,
    with_faces: bool,
    reuse_directories: Sequence[Path] = (),
) -> Iterator[Results]:
    """Run or resume the experiment `plan`, write its result directory, and yield the results.

    The directory stays locked, and the experiment resumable, until the caller leaves the context.

    Parameters
    ----------
    plan
        The experiment.
    output_directory
        The result directory, or None for one that is named after the experiment.
    jobs
        The number of local cores to use, or None for all.
    scheduler
        The address of a Dask scheduler that runs the fits, an open connection to one, or None to run them locally.
    with_report
        Whether to save the figure data that a report requires.
    with_faces
        Whether the result directory may contain images of faces.
    reuse_directories
        Result directories and studies whose fits are taken where they equal those of `plan`. They are only read.
    """
    core_count = jobs or count_usable_cores()
    memory_plan = plan_experiment_memory(plan, core_count, is_local=scheduler is None)
    manifest = build_manifest(plan)
    directory = output_directory or choose_output_directory(manifest)
    require_closed_files(directory, RESULT_FILES)
    fits = FitStore(plan, FitKeys(plan, manifest, memory_plan))
    fits.load_directories(reuse_directories)
    builds_figure_data = with_report and not plan.axes and not scheduler
    fit_threads = ThreadWorkers(core_count, memory_plan.max_concurrent_fits)
    with (
        limit_blas_threads(core_count),
        _open_workers(scheduler, fit_threads) as workers,
        lock_output_directory(directory, manifest) as journal,
    ):
        fits.load_journal(journal)
        required_specs = plan.method_specs if builds_figure_data else _list_incomplete_specs(plan, fits)
        memory_plan = memory_plan.select_methods(required_specs, uses_policy=plan.scorer.uses_decision_policy)
        # Each `del` releases large arrays before the next stage allocates its own.
        threads = ThreadWorkers(core_count)
        store = memory_plan.extract_features(plan.inputs, threads.make_progress_mapper("Extracting features"))
        cache = memory_plan.compute_pairwise_matrices(store, threads.make_progress_mapper("Comparing faces"))
        del store
        _run_pending_tasks(plan, cache, fits, journal, workers)
        _add_missing_scale_warnings(plan, cache, fits)
        manifest = complete_method_records(manifest, plan, fits.results, fits.scale_warnings)
        figure_data = None
        if builds_figure_data:
            figure_data = _build_figure_data(plan, cache, with_faces, fit_threads, fits.results)
        del cache
        timings = time_methods(plan, fits.results)
        contents = RowBuilder(plan, manifest, fits.results).build_contents(directory, timings, with_faces)
        write_results(directory, contents)
        write_fits_file(directory, fits.records)
        del fits, contents
        if figure_data:
            write_figure_data(directory, figure_data.projections, figure_data.images)
        elif with_report:
            add_figure_data(Results(directory), plan)
        yield Results(directory, skip_validation=True)


def add_figure_data(results: Results, plan: ExperimentPlan | None = None) -> None:
    """Compute and save the figure data of `results` that were written without a report, or fitted on a cluster.

    This refits the first split, so it requires the face set. Without `plan`, the plan is rebuilt from the saved
    config. If that fails, a notice is printed. Sweeps and results that already have figure data are left unchanged.
    """
    directory = results.folder
    manifest = results.manifest
    if manifest.axes or not manifest.has_reproducible_fingerprint or (directory / "projections.csv").exists():
        return
    try:
        if plan is None:
            config = load_config(directory / CONFIG_FILENAME)
            plan = build_plan(config, load_experiment_faces(config, None, None))
        if plan.fingerprint != manifest.fingerprint:
            raise UserError("its images or settings have changed")
        threads = ThreadWorkers()
        uses_policy = plan.scorer.uses_decision_policy
        memory_plan = plan_memory(
            plan.method_specs, plan.all_splits[:1], 0, plan.inputs, threads.core_count, uses_policy=uses_policy
        )
        store = memory_plan.extract_features(plan.inputs, threads.make_progress_mapper("Extracting features"))
        cache = memory_plan.compute_pairwise_matrices(store, threads.map_items)
        del store
        fit_threads = ThreadWorkers(None, memory_plan.max_concurrent_fits)
        figure_data = _build_figure_data(plan, cache, results.image_store.path.exists(), fit_threads, results={})
        write_figure_data(directory, figure_data.projections, figure_data.images)
    except UserError as error:
        print_notice(
            f"The report has no pictures of the components, since the experiment cannot be fitted again: {error}"
        )


def plan_experiment_memory(plan: ExperimentPlan, core_count: int, *, is_local: bool) -> MemoryPlan:
    """Return the memory plan for all fits of `plan`, before its degraded copies are allocated."""
    use_count = 0
    for spec in plan.method_specs:
        splits = plan.get_splits(spec)
        use_count += len(splits) * len(splits[0].train)
    return plan_memory(
        plan.method_specs,
        plan.all_splits,
        use_count,
        plan.faces.inputs,
        core_count,
        is_local=is_local,
        uses_policy=plan.scorer.uses_decision_policy,
        degraded_count=plan.degraded_count,
    )


def _build_figure_data(
    plan: ExperimentPlan,
    cache: PairwiseCache,
    with_faces: bool,
    threads: ThreadWorkers,
    results: Mapping[TaskKey, list[SplitResult]],
) -> FigureData:
    """Return the figure data of `plan`. The import is lazy, since only a report needs it."""
    from kpca_face.experiment.figure_data import FigureDataBuilder

    return FigureDataBuilder(plan, cache, with_faces, results).build_figure_data(threads)


def _open_workers(scheduler: str | Cluster | None, threads: ThreadWorkers) -> AbstractContextManager[Workers]:
    """Return a context that provides the cluster at `scheduler`, or `threads` if `scheduler` is None."""
    if scheduler is None:
        return nullcontext(threads)
    if not isinstance(scheduler, str):
        return nullcontext(scheduler)
    from kpca_face.experiment.cluster import connect_to_cluster

    return connect_to_cluster(scheduler)


def _list_incomplete_specs(plan: ExperimentPlan, fits: FitStore) -> list[MethodSpec]:
    """Return the method specs of which `fits` lacks a task or the scale warnings."""
    spec_indices = {spec_index for spec_index, _ in set(plan.tasks).difference(fits.results)}
    spec_indices.update(index for index in plan.last_spec_indices if index not in fits.scale_warnings)
    return [plan.method_specs[index] for index in sorted(spec_indices)]


def _run_pending_tasks(
    plan: ExperimentPlan, cache: PairwiseCache, fits: FitStore, journal: Journal, workers: Workers
) -> None:
    """Run the tasks that `fits` lacks, and add their results to it and to `journal`."""
    pending_tasks = [task for task in plan.tasks if task not in fits.results]
    specs_with_splits = [(spec, plan.get_splits(spec)) for spec in plan.method_specs]
    context = TaskContext(cache, specs_with_splits, plan.scorer, is_sweep=plan.config.sweep is not None)
    completed_tasks = workers.run_tasks(_run_task, context, pending_tasks)
    for task, task_results in track_progress(completed_tasks, len(pending_tasks), "Fitting"):
        fits.add_results(task, task_results, journal)


def _add_missing_scale_warnings(plan: ExperimentPlan, cache: PairwiseCache, fits: FitStore) -> None:
    """Check the scale of each method whose warnings `fits` lacks, on the first split."""
    for spec_index in plan.last_spec_indices:
        if spec_index not in fits.scale_warnings:
            spec = plan.method_specs[spec_index]
            train = plan.get_splits(spec)[0].gallery_indices
            fits.add_scale_warnings(spec_index, list_scale_warnings(spec, cache, train))


def _run_task(context: TaskContext, task: TaskKey) -> list[SplitResult]:
    """Evaluate one method spec on one split. A degenerate kernel is recorded in a sweep, and an error in a run."""
    spec_index, split_index = task
    spec, splits = context.specs_with_splits[spec_index]
    return evaluate_method(
        spec,
        context.cache,
        splits[split_index],
        context.scorer,
        allow_degenerate=context.is_sweep,
        keep_diagnostics=keeps_diagnostics(context.scorer, split_index),
    )
