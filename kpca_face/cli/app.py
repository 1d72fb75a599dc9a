"""The commands and their options. A command's docstring is its help text."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from kpca_face.cli.parsing import USER_ERROR_STATUS, Command, SweepCommand, format_examples
from kpca_face.version import __version__

app = typer.Typer(
    help="Face recognition experiments by kernel PCA with combined kernels.",
    epilog=format_examples("run", "run orl", "run best --data faces/", "sweep --sigma2", "preset orl > mine.yaml"),
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

MAX_JOBS = 4096
DATA_HELP = "orl, yale, yaleb, lfw or synthetic; or a directory, an archive, a list of images or an array file."

# Typer reads these aliases at run time, so they are not `type` statements.
ConfigArgument = Annotated[str, typer.Argument(metavar="CONFIG", help="A YAML file, or the name of a preset.")]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file that train has saved.")]
DataOption = Annotated[str | None, typer.Option("--data", metavar="NAME|PATH", help=DATA_HELP)]
SettingsOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a config key. Repeatable.")
]
OutputOption = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="The result directory. [default: results/runs/NAME-HASH]")
]
NoReportOption = Annotated[
    bool, typer.Option("--no-report", help="Save the result rows and print the table, but write no report.")
]
NoFacesOption = Annotated[bool, typer.Option("--no-faces", help="Exclude all face images from the result directory.")]
JobsOption = Annotated[
    int | None, typer.Option("--jobs", min=1, max=MAX_JOBS, metavar="N", help="The number of cores. [default: all]")
]
SchedulerOption = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run the fits on this Dask scheduler.")
]
ReuseOption = Annotated[
    list[Path] | None,
    typer.Option("--reuse", metavar="DIR", help="Take identical fits from this earlier result directory. Repeatable."),
]
ReferenceOption = Annotated[
    str | None, typer.Option("--reference", metavar="METHOD", help="The method that all others are tested against.")
]
StyleOption = Annotated[
    Path | None, typer.Option("--style", metavar="FILE.mplstyle", help="A Matplotlib style file for the figures.")
]
LanguageOption = Annotated[
    str, typer.Option("--language", metavar="en|zh", help="The language of captions, headings and axis labels.")
]
AxesOption = Annotated[
    list[str] | None, typer.Option("--vary", metavar="NAME[=VALUES]", help="The long form of --NAME [VALUES].")
]
# `Command.invoke` loads these files, so the command functions do not use their `plugins` parameter.
PluginsOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE.py",
        help="Load your own kernels, features, weight learners, classifiers or methods. Repeatable.",
    ),
]
FalseAcceptOption = Annotated[
    str | None,
    typer.Option("--false-accept", metavar="RATE", help="The target fraction of unknown people's photos to accept."),
]


class OutputFormat(StrEnum):
    """The choices of `predict --format`."""

    table = "table"
    csv = "csv"
    json = "json"


class TextOrJson(StrEnum):
    """The choices of `--format` for a command whose output is not a table."""

    text = "text"
    json = "json"


def _show_version(is_requested: bool) -> None:
    """Print the version and exit if `--version` was given."""
    if is_requested:
        print(f"kpca-face {__version__}")
        raise typer.Exit


@app.callback()
def define_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Declare the options that precede a command. Their callbacks handle them."""


@app.command(
    cls=Command,
    epilog=format_examples("run", "run orl --set split.train=3", "run best --data faces/ --out mine", "run study"),
)
def run(
    config_source: ConfigArgument = "demo",
    data: DataOption = None,
    settings: SettingsOption = None,
    output_directory: OutputOption = None,
    reuse_directories: ReuseOption = None,
    reference: ReferenceOption = None,
    style: StyleOption = None,
    language: LanguageOption = "en",
    no_report: NoReportOption = False,
    no_faces: NoFacesOption = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    plugins: PluginsOption = None,
) -> None:
    """Run an experiment (methods × thresholds × splits), or a study of several datasets."""
    from kpca_face.api.reports import build_report_options
    from kpca_face.cli.experiments import run_experiment
    from kpca_face.config import load_config_or_study

    config = load_config_or_study(config_source, data=data, settings=settings or (), reference=reference)
    options = build_report_options(reference, style, language)
    run_experiment(
        config,
        output_directory,
        jobs,
        scheduler,
        options,
        with_report=not no_report,
        with_faces=not no_faces,
        reuse_directories=reuse_directories or [],
    )


@app.command(
    cls=SweepCommand,
    epilog=format_examples(
        "sweep --sigma2", 'sweep orl --sigma2 "50,500,5000" --threshold 0.9', "sweep orl --sigma2 --b 1e-5:1:6"
    ),
)
def sweep(
    config_source: ConfigArgument = "demo",
    axes: AxesOption = None,
    data: DataOption = None,
    settings: SettingsOption = None,
    output_directory: OutputOption = None,
    reuse_directories: ReuseOption = None,
    reference: ReferenceOption = None,
    style: StyleOption = None,
    language: LanguageOption = "en",
    no_report: NoReportOption = False,
    no_faces: NoFacesOption = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    plugins: PluginsOption = None,
) -> None:
    """Run an experiment over a grid of parameter values.

    \b
    --sigma2, --a, --b, --degree, --threshold, --components, --train, --noise, --occlusion,
    --blur, --shrink, --NAME for any other parameter, or --METHOD.NAME for one method's, each followed by
      nothing      a default range for the dataset
      1,2,5        a list, which may contain multiples such as 0.5*auto
      10:1e4:7     seven values on a log scale
      1..5         integer steps (0.5..0.9:5 gives five evenly spaced values)
    --classifier, --weights and --whiten take a list, such as nearest,ridge or false,true.
    Without one, they take every choice.
    """
    from kpca_face.api.reports import build_report_options
    from kpca_face.cli.experiments import load_sweep_config, run_experiment

    config = load_sweep_config(config_source, data, settings or [], axes or [], reference)
    options = build_report_options(reference, style, language)
    run_experiment(
        config,
        output_directory,
        jobs,
        scheduler,
        options,
        with_report=not no_report,
        with_faces=not no_faces,
        reuse_directories=reuse_directories or [],
    )


@app.command(cls=Command, epilog=format_examples("preset", "preset orl > mine.yaml"))
def preset(name: Annotated[str | None, typer.Argument(metavar="NAME")] = None) -> None:
    """List the presets, or print one to copy and edit."""
    from kpca_face.cli.inspection import show_presets

    show_presets(name)


@app.command(cls=Command, epilog=format_examples("schema > kpca-face.schema.json"))
def schema() -> None:
    """Print the JSON Schema of a config, for editors."""
    from kpca_face.cli.inspection import show_schema

    show_schema()


@app.command(cls=Command, epilog=format_examples("cache", "cache --clear"))
def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete the cache.")] = False) -> None:
    """Show or clear the cache of face detections and embeddings."""
    from kpca_face.cli.inspection import show_cache

    show_cache(clear)


@app.command(cls=Command, epilog=format_examples("report results/runs/orl-0123456789"))
def report(
    result_directory: Annotated[Path, typer.Argument(metavar="DIR")],
    reference: ReferenceOption = None,
    style: StyleOption = None,
    language: LanguageOption = "en",
    no_faces: NoFacesOption = False,
    plugins: PluginsOption = None,
) -> None:
    """Rebuild tables, figures and report.html from saved rows."""
    from kpca_face.api.reports import build_report_options
    from kpca_face.cli.experiments import rebuild_report

    rebuild_report(result_directory, build_report_options(reference, style, language), with_faces=not no_faces)


@app.command(cls=Command, epilog=format_examples("compare on-orl on-yale --out tables"))
def compare(
    result_directories: Annotated[list[Path], typer.Argument(metavar="DIR...")],
    output_directory: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Also save the tables, figures and report.html.")
    ] = None,
    reference: ReferenceOption = None,
    style: StyleOption = None,
    language: LanguageOption = "en",
) -> None:
    """Compare several result directories in one table."""
    from kpca_face.api.reports import build_report_options
    from kpca_face.cli.experiments import show_comparison

    show_comparison(result_directories, output_directory, build_report_options(reference, style, language))


@app.command(cls=Command, epilog=format_examples("data orl", "data faces.zip --size 92x112 --sheet sheet.png"))
def data(
    source: Annotated[str, typer.Argument(metavar="NAME|PATH", help=DATA_HELP)],
    size: Annotated[str | None, typer.Option(metavar="WxH", help="The same as dataset.size in a config.")] = None,
    label: Annotated[str | None, typer.Option(metavar="REGEX", help="The same as dataset.label in a config.")] = None,
    settings: SettingsOption = None,
    align: Annotated[bool, typer.Option("--align", help="Detect and align the face in each photo.")] = False,
    sheet: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Also save a contact sheet.")] = None,
) -> None:
    """Summarize a dataset and report its problems."""
    from kpca_face.cli.inspection import inspect_dataset

    dataset_settings = list(settings or ())
    if align:
        dataset_settings.append("dataset.align=true")
    inspect_dataset(source, size, label, dataset_settings, sheet)


@app.command(cls=Command, epilog=format_examples("train --data faces/ --model people.npz --false-accept 0.01"))
def train(
    data: Annotated[str, typer.Option(metavar="NAME|PATH", help=DATA_HELP)],
    model_path: Annotated[Path, typer.Option("--model", metavar="FILE.npz", help="The model file to write.")],
    config_source: ConfigArgument = "photos",
    method: Annotated[str | None, typer.Option(metavar="NAME", help="The method of the config to fit.")] = None,
    settings: SettingsOption = None,
    false_accept: FalseAcceptOption = None,
    jobs: JobsOption = None,
    plugins: PluginsOption = None,
) -> None:
    """Fit one method on every image, and save it as a model."""
    from kpca_face.cli.models import train_model

    train_model(config_source, data, model_path, method, settings or [], false_accept, jobs)


@app.command(
    cls=Command,
    epilog=format_examples(
        "update people.npz --add newcomers/",
        "update people.npz --remove Ann",
        "update people.npz --remove-image Ann/3.jpg --add faces/Ann/3.jpg --person Bob",
    ),
)
def update(
    model_path: ModelArgument,
    add: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Photos to add, in the layout of a dataset. Repeatable.")
    ] = None,
    person: Annotated[
        str | None, typer.Option(metavar="NAME", help="The person in every photo of --add, which may be one image.")
    ] = None,
    remove: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A person to remove. Repeatable.")] = None,
    removed_images: Annotated[
        list[str] | None,
        typer.Option(
            "--remove-image", metavar="PATH", help="An image to remove, by the path that inspect shows. Repeatable."
        ),
    ] = None,
    settings: SettingsOption = None,
    jobs: JobsOption = None,
    plugins: PluginsOption = None,
) -> None:
    """Add and remove people or images, without the photos that the model was trained on."""
    from kpca_face.cli.models import update_model

    update_model(model_path, add or [], remove or [], removed_images or [], person, settings or [], jobs)


@app.command(cls=Command, epilog=format_examples("inspect people.npz", "inspect people.npz --format json"))
def inspect(
    model_path: ModelArgument,
    output_format: Annotated[
        TextOrJson, typer.Option("--format", case_sensitive=False, help="The output format.")
    ] = TextOrJson.text,
    lists_all: Annotated[
        bool, typer.Option("--all", help="List every person, image and suspect, as JSON does.")
    ] = False,
) -> None:
    """List the contents of a model, and the labels that may be wrong."""
    from kpca_face.cli.model_summary import show_model

    show_model(model_path, output_format.value, lists_all)


@app.command(
    cls=Command, epilog=format_examples("predict people.npz photo.jpg", "predict people.npz photos/ --format json")
)
def predict(
    model_path: ModelArgument,
    image_paths: Annotated[list[Path], typer.Argument(metavar="IMAGE_OR_DIR...")],
    output_format: Annotated[
        OutputFormat, typer.Option("--format", case_sensitive=False, help="The output format.")
    ] = OutputFormat.table,
    closed_set: Annotated[
        bool, typer.Option("--closed-set", help="Always predict an enrolled person, never unknown.")
    ] = False,
    false_accept: FalseAcceptOption = None,
    annotation_directory: Annotated[
        Path | None, typer.Option("--draw", metavar="DIR", help="Save copies that are annotated with the predictions.")
    ] = None,
    jobs: JobsOption = None,
    plugins: PluginsOption = None,
) -> None:
    """Identify the people in new photos, or report them as unknown."""
    from kpca_face.cli.models import predict_images

    unreadable_count = predict_images(
        model_path, image_paths, output_format.value, closed_set, false_accept, annotation_directory, jobs
    )
    if unreadable_count > 0:
        raise typer.Exit(USER_ERROR_STATUS)


@app.command(cls=Command, epilog=format_examples("verify a.jpg b.jpg", "verify a.jpg b.jpg --format json"))
def verify(
    first_path: Annotated[Path, typer.Argument(metavar="A", help="A photo.")],
    second_path: Annotated[Path, typer.Argument(metavar="B", help="Another photo.")],
    output_format: Annotated[
        TextOrJson, typer.Option("--format", case_sensitive=False, help="The output format.")
    ] = TextOrJson.text,
    false_accept: FalseAcceptOption = None,
) -> None:
    """Decide whether two photos show the same person, without a model."""
    from kpca_face.cli.face_comparison import verify_photos
    from kpca_face.cli.models import parse_false_accept

    verify_photos(first_path, second_path, output_format.value, parse_false_accept(false_accept))


@app.command(cls=Command, epilog=format_examples("embed faces/ --out embeddings.npz"))
def embed(
    source: Annotated[Path, typer.Argument(metavar="IMAGE_OR_DIR")],
    output_path: Annotated[Path, typer.Option("--out", metavar="FILE.npz", help="The file to write.")],
    output_format: Annotated[
        TextOrJson, typer.Option("--format", case_sensitive=False, help="The format of the summary.")
    ] = TextOrJson.text,
    jobs: JobsOption = None,
) -> None:
    """Save the embedding of the main face in each photo."""
    from kpca_face.cli.face_comparison import embed_photos

    unreadable_count = embed_photos(source, output_path, output_format.value, jobs)
    if unreadable_count > 0:
        raise typer.Exit(USER_ERROR_STATUS)
