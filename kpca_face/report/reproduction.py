"""The files that a reader of the HTML report needs in order to repeat its experiment."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from kpca_face.report.options import DEFAULT_LANGUAGE, ReportOptions
from kpca_face.result_store.reader import Results
from kpca_face.utils.shell import join_arguments, quote_argument

ATTACHABLE_SPLIT_FILES = ("splits.csv", "pairs.txt")
MAX_ATTACHMENT_BYTES = 5_000_000
STYLE_FILENAME = "figures.mplstyle"  # the name under which a page embeds the style file
STUDY_OUTPUT_DIRECTORY = "../again"  # outside the study, whose datasets can have any name


@dataclass
class ReproductionInputs:
    """The inputs of an experiment.

    Attributes
    ----------
    config_text : str
        The content of config.yaml, or "" if it is missing.
    attachments : dict of str to bytes
        The content of each file that the page embeds, by file name.
    external_paths : list of str
        The files that the page only names: labels, features, networks, and a split file that is too large to embed.
    needs_data_path : bool
        Whether the command requires --data, because the config alone does not identify the dataset.
    """

    config_text: str
    attachments: dict[str, bytes]
    external_paths: list[str] = field(default_factory=list)
    needs_data_path: bool = True


def collect_reproduction_inputs(result_directory: Path, options: ReportOptions) -> ReproductionInputs:
    """Return the inputs that config.yaml in `result_directory` refers to, and the style file of `options`.

    The user may have edited or deleted config.yaml. The result then holds only what could be read.
    """
    config_path = result_directory / "config.yaml"
    config_text = config_path.read_text(encoding="utf-8-sig", errors="replace") if config_path.is_file() else ""
    inputs = ReproductionInputs(config_text, attachments={"config.yaml": config_text.encode()})
    with suppress(yaml.YAMLError, AttributeError, TypeError, LookupError):
        config = yaml.safe_load(config_text)
        dataset = config.get("dataset", {})
        has_only_features = dataset.get("features") and not dataset.get("path")
        inputs.needs_data_path = not (dataset.get("name") or has_only_features)
        inputs.external_paths = _list_external_paths(config)
        split_filename = config["split"].get("file")
        if split_filename in ATTACHABLE_SPLIT_FILES and (result_directory / split_filename).is_file():
            split_path = result_directory / split_filename
            if split_path.stat().st_size <= MAX_ATTACHMENT_BYTES:
                inputs.attachments[split_filename] = split_path.read_bytes()
            else:
                inputs.external_paths.append(split_filename)
    inputs.attachments |= read_style_attachment(options)
    return inputs


def list_study_commands(results_by_dataset: Mapping[str, Results], options: ReportOptions) -> list[str]:
    """Return the shell commands that repeat a study from its directory: a run for each dataset, then the report."""
    commands = []
    for name, results in results_by_dataset.items():
        arguments = ["kpca-face", "run", f"./{name}/config.yaml"]
        if collect_reproduction_inputs(results.folder, options).needs_data_path:
            arguments += ["--data", "PATH"]
        if results.manifest.plugins:
            arguments += ["--plugin", "FILE.py"]
        commands.append(join_arguments([*arguments, "--out", f"{STUDY_OUTPUT_DIRECTORY}/{name}"]))
    copy_script = f"import shutil; shutil.copy('study.json', '{STUDY_OUTPUT_DIRECTORY}')"  # cmd has no cp.
    commands.append(join_arguments(["python", "-c", copy_script]))
    commands.append(f"kpca-face report {STUDY_OUTPUT_DIRECTORY}{format_report_arguments(options)}")
    return commands


def read_style_attachment(options: ReportOptions) -> dict[str, bytes]:
    """Return the content of the style file of `options` under `STYLE_FILENAME`, or nothing if it has none."""
    if options.style is None:
        return {}
    return {STYLE_FILENAME: options.style.read_bytes()}


def format_report_arguments(options: ReportOptions) -> str:
    """Return the shell arguments that select `options`, each after a space. The style file is `STYLE_FILENAME`."""
    arguments = []
    if options.reference is not None:
        arguments.append(f"--reference={options.reference}")  # Without "=", a name such as -a would be an option.
    if options.style is not None:
        arguments += ["--style", STYLE_FILENAME]
    if options.language != DEFAULT_LANGUAGE:
        arguments += ["--language", options.language]
    return "".join(f" {quote_argument(argument)}" for argument in arguments)


def _list_external_paths(config: dict[str, Any]) -> list[str]:
    """Return the paths of the label, feature and network files in `config`."""
    dataset = config.get("dataset", {})
    dataset_paths = [dataset.get("labels"), *dataset.get("features", {}).values()]
    network_paths = [network["path"] for network in config.get("networks", {}).values()]
    return [path for path in dataset_paths if path] + network_paths
