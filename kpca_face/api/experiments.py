"""The Python API for experiments."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from kpca_face.api.arguments import (
    PATH_TYPES,
    DataSource,
    StrPath,
    validate_optional_arguments,
    validate_required_arguments,
)
from kpca_face.api.comparison import ComparisonResults
from kpca_face.api.inputs import load_face_set, resolve_config
from kpca_face.api.reports import build_report_options, write_study_reports
from kpca_face.api.results import Results
from kpca_face.config import ConfigSource, StudyConfig, load_config_or_study
from kpca_face.config.overrides import Settings
from kpca_face.errors import UserError
from kpca_face.experiment.plan import build_plan
from kpca_face.experiment.runner import execute_plan
from kpca_face.experiment.study import execute_study
from kpca_face.report.options import DEFAULT_LANGUAGE
from kpca_face.report.summary import ResultSummary
from kpca_face.utils.cache import enable_cache


@enable_cache()
def run(
    config: ConfigSource = "demo",
    *,
    data: DataSource | None = None,
    labels: Any = None,
    settings: Settings = (),
    out: StrPath | None = None,
    report: bool = False,
    faces: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    reuse: StrPath | Iterable[StrPath] = (),
    reference: str | None = None,
    style: StrPath | None = None,
    language: str = DEFAULT_LANGUAGE,
) -> Results | ComparisonResults:
    """Run an experiment or a study, and write its result directory.

    Parameters
    ----------
    config : str, path or dict, default="demo"
        A config file, the name of a preset, or the content of a config.
    data : str, path, FaceSet, array or tuple, optional
        Replaces the dataset of `config`, or names one of its `datasets`. An array has the shape
        (n_samples, height, width) or (n_samples, n_features), and requires `labels`. A tuple is (array, labels).
    labels : array-like of shape (n_samples,), optional
        The person of each sample, if `data` is an array.
    settings : dict or list of str, optional
        Overrides for `config`: a dict with dotted or nested keys, or strings as for ``--set``.
    out : str or path, optional
        The result directory. By default it is chosen as on the command line.
    report : bool, default=False
        Whether to write the report.
    faces : bool, default=True
        Whether the result directory may contain face images. False is equivalent to ``--no-faces``.
    jobs : int, optional
        The number of cores to use. The default is all of them.
    scheduler : str, optional
        The address of a Dask scheduler on whose workers the experiment runs.
    reuse : str, path or list of these, optional
        Earlier result directories or studies, whose identical fits are taken instead of being repeated.
    reference : str, optional
        The method that all others are tested against. It replaces the config's `reference`.
    style : str or path, optional
        A Matplotlib style file for the report's figures.
    language : {"en", "zh"}, default="en"
        The language of the report.

    Returns
    -------
    Results or ComparisonResults
        `ComparisonResults` for a study, which is a config with `datasets`.

    Raises
    ------
    UserError
        If an argument, the config or the data is invalid.
    """
    validate_optional_arguments(out=out, report=report, faces=faces, jobs=jobs, scheduler=scheduler)
    validate_optional_arguments(settings=settings)
    validate_required_arguments(config=config)
    reuse_directories = _list_reuse_directories(reuse)
    options = replace(build_report_options(reference, style, language), jobs=jobs)
    output_directory = Path(out) if out else None
    if data is None:
        resolved_config = load_config_or_study(config, settings=settings or (), reference=reference)
    else:
        resolved_config = resolve_config(config, data, settings, reference)

    if isinstance(resolved_config, StudyConfig):
        from kpca_face.report.compare import load_study

        if labels is not None:
            raise UserError("labels requires data to be an array, but data is None. Omit labels.")
        with execute_study(
            resolved_config,
            output_directory,
            jobs,
            scheduler,
            with_report=report,
            with_faces=faces,
            reuse_directories=reuse_directories,
        ) as directory:
            comparison = load_study(directory, reference)
            if report:
                write_study_reports(comparison, directory, options)
        return ComparisonResults(comparison, directory)

    plan = build_plan(resolved_config, load_face_set(resolved_config, data, labels, jobs))
    with execute_plan(
        plan,
        output_directory,
        jobs,
        scheduler,
        with_report=report,
        with_faces=faces,
        reuse_directories=reuse_directories,
    ) as results:
        if report:
            from kpca_face.report.page import write_report

            write_report(ResultSummary(results, reference=reference), options)
    return Results(results.folder, skip_validation=True)


def _list_reuse_directories(reuse: StrPath | Iterable[StrPath] | None) -> list[Path]:
    """Return the argument `reuse` as a list of paths, or raise `UserError` if it holds anything else."""
    validate_optional_arguments(reuse=reuse)
    directories = [reuse] if isinstance(reuse, PATH_TYPES) else list(reuse or ())
    for directory in directories:
        if not isinstance(directory, PATH_TYPES):
            raise UserError(f"reuse must be a path, or a list of paths, but it contains {type(directory).__name__}")
    return [Path(directory) for directory in directories]
