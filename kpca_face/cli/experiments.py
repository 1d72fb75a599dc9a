"""The implementation of the commands `run`, `sweep`, `report` and `compare`."""

from dataclasses import replace
from pathlib import Path

from kpca_face.api.reports import write_study_reports
from kpca_face.config import Config, StudyConfig, load_config_or_study
from kpca_face.datasets.loading import load_experiment_faces
from kpca_face.errors import UserError
from kpca_face.experiment.plan import build_plan
from kpca_face.experiment.runner import add_figure_data, execute_plan
from kpca_face.experiment.study import execute_study
from kpca_face.report.language import use_language
from kpca_face.report.options import ReportOptions
from kpca_face.report.rate_table import build_accuracy_table, build_group_table, build_roc_table, build_timing_table
from kpca_face.report.summary import ResultSummary
from kpca_face.result_store.reader import Results
from kpca_face.result_store.study_manifest import is_study_directory, list_result_directories
from kpca_face.result_store.validation import validate_results
from kpca_face.utils.cache import enable_cache
from kpca_face.utils.progress import print_notice


def load_sweep_config(
    config_source: str, data: str | None, settings: list[str], axes: list[str], reference: str | None
) -> Config | StudyConfig:
    """Load a config and add the sweep `axes`, each of the form NAME or NAME=VALUES.

    An axis that is given twice gets the values of both. An axis without values gets its default range.

    `config_source` is a YAML file or a preset's name. `data` replaces its dataset, and each of `settings` is a
    KEY=VALUE override. `reference` replaces the config's key unless it is None.

    Raises
    ------
    UserError
        If neither `axes` nor the config defines a sweep.
    """
    values_by_axis: dict[str, list[str]] = {}
    for axis in axes:
        name, _, values = axis.partition("=")
        axis_values = values_by_axis.setdefault(name.lower(), [])
        if values:
            axis_values.append(values)
    sweep = {name: ", ".join(axis_values) or None for name, axis_values in values_by_axis.items()}
    config = load_config_or_study(config_source, data=data, settings=settings, sweep=sweep, reference=reference)
    experiment_configs = config.configs.values() if isinstance(config, StudyConfig) else [config]
    if not any(experiment_config.sweep for experiment_config in experiment_configs):
        raise UserError("there is nothing to sweep. Add an option such as --sigma2, --b or --train.")
    return config


@enable_cache()
def run_experiment(
    config: Config | StudyConfig,
    output_directory: Path | None,
    jobs: int | None,
    scheduler: str | None,
    options: ReportOptions,
    *,
    with_report: bool,
    with_faces: bool,
    reuse_directories: list[Path],
) -> None:
    """Run the experiment or study `config`, save its results, print its tables, and name the directory on stderr.

    Network outputs are read from and written to the disk cache.

    Parameters
    ----------
    output_directory
        The result directory, or None for results/runs/NAME-HASH.
    jobs
        The number of cores, or None for all.
    scheduler
        The address of a Dask scheduler, or None to fit locally.
    options
        How the results are presented.
    with_report
        Whether to write the report's tables, figures and page.
    with_faces
        Whether the result directory may contain face images.
    reuse_directories
        Earlier results whose identical fits are taken instead of being repeated.
    """
    options = replace(options, jobs=jobs)
    if isinstance(config, StudyConfig):
        with execute_study(
            config,
            output_directory,
            jobs,
            scheduler,
            with_report=with_report,
            with_faces=with_faces,
            reuse_directories=reuse_directories,
        ) as directory:
            _show_study(directory, options, with_report)
        return
    faces = load_experiment_faces(config, None, jobs)
    plan = build_plan(config, faces)
    with execute_plan(
        plan,
        output_directory,
        jobs,
        scheduler,
        with_report=with_report,
        with_faces=with_faces,
        reuse_directories=reuse_directories,
    ) as results:
        _show_results(ResultSummary(results, reference=options.reference), options, with_report)


@enable_cache()
def rebuild_report(result_directory: Path, options: ReportOptions, with_faces: bool) -> None:
    """Validate the experiment or study in `result_directory`, print its tables, and write its report again.

    Unless `with_faces`, its thumbnails are deleted. Missing figure data is recomputed from the dataset, using the
    disk cache.
    """
    if is_study_directory(result_directory):
        _show_study(result_directory, options, with_report=True, deletes_thumbnails=not with_faces)
        return
    results = Results(result_directory)
    validate_results(results)
    summary = ResultSummary(results, reference=options.reference)
    if not with_faces:
        results.image_store.delete_file()
    add_figure_data(results)
    _show_results(summary, options, with_report=True)


def _show_study(directory: Path, options: ReportOptions, with_report: bool, deletes_thumbnails: bool = False) -> None:
    """Validate the study in `directory` and print its tables. If `with_report`, also write all its reports."""
    from kpca_face.report.compare import load_study

    comparison = load_study(directory, options.reference)
    if deletes_thumbnails:
        for result_directory in list_result_directories(directory):
            Results(result_directory).image_store.delete_file()
    with use_language(options.language):
        print(comparison.format_text(), flush=True)
    if not with_report:
        print_notice(f"Saved in {directory}")
        return
    write_study_reports(comparison, directory, options)
    print_notice(f"Saved in {directory}. Open report.html there.")


def _show_results(summary: ResultSummary, options: ReportOptions, with_report: bool) -> None:
    """Print the tables of `summary`. If `with_report`, also write the report and print its significance summary."""
    with use_language(options.language):
        _print_tables(summary)
    directory = summary.results.folder
    if not with_report:
        print_notice(f"Saved in {directory}")
        return
    from kpca_face.report.page import write_report

    significance_summary = write_report(summary, options)
    if significance_summary:
        print(significance_summary, flush=True)
    print_notice(f"Saved in {directory}. Open report.html there.")


def _print_tables(summary: ResultSummary) -> None:
    """Print the recognition rates of `summary`, and any rates by group, ROC measures and times."""
    results = summary.results
    print(build_accuracy_table(summary).to_text(), flush=True)
    if summary.groups:
        print("\n" + build_group_table(summary).to_text(), flush=True)
    measure_rows = results.rows("measures.csv")
    if measure_rows:
        print("\n" + build_roc_table(summary, measure_rows).to_text(), flush=True)
    timing_rows = results.rows("timing.csv")
    if timing_rows:
        print("\n" + build_timing_table(summary, timing_rows).to_text(), flush=True)


def show_comparison(result_directories: list[Path], output_directory: Path | None, options: ReportOptions) -> None:
    """Print the tables that compare `result_directories`, and write a report in any `output_directory`."""
    from kpca_face.report.compare import load_comparison

    comparison = load_comparison(result_directories, options.reference)
    with use_language(options.language):
        print(comparison.format_text(), flush=True)
    if output_directory is None:
        return
    from kpca_face.report.comparison_page import write_comparison_report

    page_path = write_comparison_report(comparison, output_directory, options)
    print_notice(f"Saved in {output_directory}. Open {page_path.relative_to(output_directory)} there.")
