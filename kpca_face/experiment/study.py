"""Executing a study: one experiment for each dataset, all of which are checked before the first fit."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kpca_face.config import Config, StudyConfig
from kpca_face.datasets.loading import load_experiment_faces
from kpca_face.errors import UserError
from kpca_face.experiment.cluster import connect_to_cluster
from kpca_face.experiment.fit_store import validate_reuse_directories
from kpca_face.experiment.journal import JOURNAL_FILENAME
from kpca_face.experiment.manifest_builder import build_manifest
from kpca_face.experiment.output_directory import has_finished_results
from kpca_face.experiment.plan import ExperimentPlan, build_plan
from kpca_face.experiment.runner import execute_plan, plan_experiment_memory
from kpca_face.experiment.study_directory import choose_study_directory, lock_study_directory
from kpca_face.result_store.manifest import Manifest
from kpca_face.result_store.reader import Results
from kpca_face.result_store.study_manifest import STUDY_REPORT_FILES, remove_study_report
from kpca_face.result_store.writer import RESULT_FILES
from kpca_face.utils.open_files import require_closed_files
from kpca_face.utils.progress import print_notice
from kpca_face.utils.resources import count_usable_cores


@contextmanager
def execute_study(
    study: StudyConfig,
    output_directory: Path | None,
    jobs: int | None,
    scheduler: str | None,
    *,
    with_report: bool,
    with_faces: bool,
    reuse_directories: Sequence[Path] = (),
) -> Iterator[Path]:
    """Run or resume the experiments of `study`, and yield the directory that contains their result directories.

    The directory stays locked until the caller leaves the context. Each dataset is loaded once to be checked and
    again to be fitted, so that only one is in memory at a time. The other parameters are those of `execute_plan`.

    Raises
    ------
    UserError
        Before any fit, if a dataset cannot be loaded, its plan is invalid, or the directory holds other results.
        Also if another program has one of its result files open.
    """
    validate_reuse_directories(reuse_directories)
    manifests = {}
    for name, config in study.configs.items():
        with _name_dataset_in_errors(name):
            manifests[name] = _check_experiment(config, jobs, is_local=scheduler is None)
    directory = output_directory or choose_study_directory(study.name, manifests)
    require_closed_files(directory, STUDY_REPORT_FILES)
    for name in manifests:
        require_closed_files(directory / name, RESULT_FILES)
    with ExitStack() as stack:
        cluster = None if scheduler is None else stack.enter_context(connect_to_cluster(scheduler))
        stack.enter_context(lock_study_directory(directory, study.name, manifests))
        for number, (name, config) in enumerate(study.configs.items(), start=1):
            result_directory = directory / name
            heading = f"Dataset {number} of {len(manifests)}: {name}"
            if _is_up_to_date(result_directory, manifests[name], with_faces):
                print_notice(f"{heading} is already finished.")
                continue
            print_notice(heading)
            remove_study_report(directory)
            source_directories = list(reuse_directories)
            if has_finished_results(result_directory):
                source_directories.append(result_directory)
            with (
                _name_dataset_in_errors(name),
                execute_plan(
                    _load_plan(config, jobs, quiet=True),  # The check has printed the notices.
                    result_directory,
                    jobs,
                    cluster,
                    with_report=with_report,
                    with_faces=with_faces,
                    reuse_directories=source_directories,
                ),
            ):
                pass
        yield directory


def _load_plan(config: Config, jobs: int | None, *, quiet: bool = False) -> ExperimentPlan:
    """Load the dataset of `config`, and return the plan of its experiment. If `quiet`, print no notice."""
    return build_plan(config, load_experiment_faces(config, None, jobs, quiet=quiet))


def _check_experiment(config: Config, jobs: int | None, *, is_local: bool) -> Manifest:
    """Return the manifest of `config`, or raise `UserError` if its dataset, plan or memory requirement is invalid."""
    plan = _load_plan(config, jobs)
    plan_experiment_memory(plan, jobs or count_usable_cores(), is_local=is_local)
    return build_manifest(plan)


def _is_up_to_date(directory: Path, manifest: Manifest, with_faces: bool) -> bool:
    """Return whether `directory` is completely written, with the settings that the fingerprint does not cover."""
    if not has_finished_results(directory) or (directory / JOURNAL_FILENAME).exists():
        return False
    results = Results(directory)
    if not with_faces and results.image_store.path.exists():
        return False
    return results.manifest.name == manifest.name and results.manifest.reference == manifest.reference


@contextmanager
def _name_dataset_in_errors(name: str) -> Iterator[None]:
    """Prefix the message of a `UserError` with the config key of the dataset `name`."""
    try:
        yield
    except UserError as error:
        raise UserError(f"datasets.{name}: {error}") from None
