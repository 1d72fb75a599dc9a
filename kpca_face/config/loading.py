"""Loading and saving a config, and reporting its errors by file, line and key."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import BaseModel, ValidationError

from kpca_face.config.document import KeyPath, YamlDocument, decode_config_bytes
from kpca_face.config.overrides import (
    Settings,
    apply_data_option,
    apply_settings,
    match_existing_key,
    set_nested_value,
    to_builtin_types,
)
from kpca_face.config.presets import get_preset_path
from kpca_face.config.schema import MAX_EXPERIMENT_NAME_LENGTH, Config, Dataset
from kpca_face.config.section import ConfigKeyError
from kpca_face.config.study import (
    StudyConfig,
    list_overridden_split_keys,
    merge_dataset_entry,
    move_training_sizes_to_sweep,
    pop_dataset_entries,
)
from kpca_face.config.tunable_values import is_tuned
from kpca_face.config.validation import check_config
from kpca_face.errors import UserError, format_suggestion
from kpca_face.utils import limits

type ConfigSource = str | Path | Mapping[str, Any]

YAML_LINE_WIDTH = 110
MESSAGES_BY_ERROR_TYPE = {  # replacements for pydantic's messages
    "missing": "this key is missing. Add it.",
    "dict_type": "expected names, each with its settings",
}


class _RawConfig(NamedTuple):
    """An unvalidated config, with its line numbers and the directory that its relative paths start from."""

    content: dict[str, Any]
    document: YamlDocument
    base_directory: Path


def load_config(source: ConfigSource, **overrides: Any) -> Config:
    """Return the config of a single experiment. `overrides` are the keyword arguments of `load_config_or_study`.

    Raises
    ------
    UserError
        If the config is invalid, or has `datasets` that no data replaces.
    """
    config = load_config_or_study(source, **overrides)
    if isinstance(config, StudyConfig):
        raise UserError(f"'{config.name}' is a study, but one experiment is required. Replace datasets by dataset.")
    return config


def load_config_or_study(
    source: ConfigSource,
    *,
    data: str | Path | None = None,
    settings: Settings = (),
    sweep: Mapping[str, Any] | None = None,
    reference: str | None = None,
    has_in_memory_data: bool = False,
) -> Config | StudyConfig:
    """Return the validated config in `source`, with `data`, `settings`, `sweep` and `reference` applied in that order.

    Parameters
    ----------
    source
        The path of a YAML file, the name of a preset, or a mapping with the same keys.
    data
        As for `--data`: the name of one of the config's `datasets`, or else a dataset name or path that replaces
        the config's.
    settings
        Assignments `dotted.key=value`, as for `--set`, or a mapping of keys to values.
    sweep
        The values of sweep axes, by axis name.
    reference
        The value of `--reference`.
    has_in_memory_data
        Whether the caller supplies the images, which then replace `datasets`.

    Returns
    -------
    Config or StudyConfig
        A study if the config has `datasets`, and nothing replaces them.

    Raises
    ------
    UserError
        If the config is invalid. The message names the key, and the line or the option that set it.
    """
    content, document, base_directory = _read_source(source)
    has_single_dataset = data is not None or has_in_memory_data
    options_by_key_path: dict[KeyPath, str] = {}
    try:
        if has_single_dataset:
            content = _select_dataset(content, data)
        options_by_key_path |= dict.fromkeys(apply_settings(content, settings), "--set")
        for axis, values in (sweep or {}).items():
            set_nested_value(content, ("sweep", axis), values)
            options_by_key_path["sweep", axis.lower()] = f"--{axis}"
        if reference is not None:
            set_nested_value(content, ("reference",), reference)
            options_by_key_path["reference",] = "--reference"
        _copy_threshold_to_sweep(content, options_by_key_path)
        if has_single_dataset and match_existing_key(content, "datasets") in content:
            raise ConfigKeyError(["datasets"], "--data replaces this key. Set dataset.KEY instead, or omit --data.")
        entries = pop_dataset_entries(content)
        if not entries:
            return _validate_content(content, base_directory, options_by_key_path)
        configs = {
            name: _validate_dataset_entry(content, name, entry, base_directory, options_by_key_path)
            for name, entry in entries.items()
        }
    except ConfigKeyError as error:
        raise _create_user_error(error, document, options_by_key_path) from None
    first_config = next(iter(configs.values()))
    return StudyConfig(first_config.name, configs)


def _select_dataset(content: dict[str, Any], data: str | Path | None) -> dict[str, Any]:
    """Return `content` without `datasets`, and with the entry, dataset name or path `data` as its `dataset`."""
    entries = pop_dataset_entries(content)
    if isinstance(data, str):
        name = match_existing_key(entries, data)
        if name in entries:
            return merge_dataset_entry(content, entries[name])
    if data is not None:
        apply_data_option(content, data)
    return content


def _validate_content(content: dict[str, Any], base_directory: Path, overridden_keys: Collection[KeyPath]) -> Config:
    """Return `content`, which has no `datasets`, as a validated config, or raise `ConfigKeyError`."""
    has_training_size_list = move_training_sizes_to_sweep(content, overridden_keys)
    try:
        config = Config.model_validate(content, context={"base_directory": base_directory})
        check_config(config)
    except ValidationError as error:
        key_error = _extract_first_error(error)
    except ConfigKeyError as error:
        key_error = error
    else:
        return config
    if has_training_size_list and key_error.keys == ("sweep", "train"):
        raise ConfigKeyError(["split", "train"], str(key_error))
    raise key_error


def _validate_dataset_entry(
    content: dict[str, Any],
    name: str,
    entry: dict[str, Any],
    base_directory: Path,
    overridden_keys: Collection[KeyPath],
) -> Config:
    """Return the config of the `entry` of `datasets.NAME`, or raise `ConfigKeyError` with the key in the study."""
    ignored_split_keys = list_overridden_split_keys(content, name, overridden_keys)
    try:
        return _validate_content(
            merge_dataset_entry(content, entry, ignored_split_keys), base_directory, overridden_keys
        )
    except ConfigKeyError as error:
        match error.keys:
            case ("dataset", *keys):
                raise ConfigKeyError(["datasets", name, *keys], str(error)) from None
            case ("split", key, *_) if key in entry["split"] and key not in ignored_split_keys:
                raise ConfigKeyError(["datasets", name, *error.keys], str(error)) from None
        raise


def load_dataset(name_or_path: str | Path, size: str | None, label: str | None, settings: Settings = ()) -> Dataset:
    """Return a validated `dataset` section for a command that has no config. No image is read.

    Parameters
    ----------
    name_or_path
        A dataset name or path, as for `--data`.
    size, label
        The values of `dataset.size` and `dataset.label`, or None.
    settings
        Further assignments, whose keys must start with `dataset`.
    """
    content: dict[str, Any] = {"dataset": {"size": to_builtin_types(size), "label": label}}
    apply_data_option(content, name_or_path)
    for keys in apply_settings(content, settings):
        if keys[0] != "dataset":
            raise UserError(f"--set {'.'.join(keys)}: only dataset keys apply here")
    try:
        return Dataset.model_validate(content["dataset"])
    except ValidationError as error:
        key_error = _extract_first_error(error)
        raise UserError(f"{'.'.join(key_error.keys)}: {key_error}") from None


def dump_config(config: Config, directory: Path | None = None) -> str:
    """Return YAML text that loads as `config`, with all defaults explicit, `name` first and `methods` last.

    Paths are relative to `directory`, where the text is to be saved, or absolute if it is None.
    """
    if directory:
        config = _make_paths_relative(config, directory.resolve())
    content = config.model_dump(mode="json", exclude_none=True)
    ordered_keys = sorted(content, key=lambda key: (key != "name", key == "methods"))
    ordered_content = {key: content[key] for key in ordered_keys}
    return yaml.safe_dump(
        ordered_content, sort_keys=False, default_flow_style=None, allow_unicode=True, width=YAML_LINE_WIDTH
    )


def _make_paths_relative(value: Any, directory: Path) -> Any:
    """Return a copy of `value` with its nested paths relative to `directory`."""
    if isinstance(value, BaseModel):
        return value.model_copy(update=_make_paths_relative(dict(value), directory))
    if isinstance(value, dict):
        return {key: _make_paths_relative(item, directory) for key, item in value.items()}
    # A path under another top-level directory stays absolute, because it is unlikely to move with `directory`.
    if isinstance(value, Path) and value.parts[:2] == directory.parts[:2]:
        return Path(os.path.relpath(value, directory))
    return value


def _read_source(source: ConfigSource) -> _RawConfig:
    """Return the content of a mapping, a file or a preset. A file's stem is the default of `name`."""
    if isinstance(source, Mapping):
        return _RawConfig(to_builtin_types(source), YamlDocument("the config"), Path.cwd())
    path = Path(source).expanduser()
    if not path.exists() or path.is_dir():
        if path.suffix or len(path.parts) > 1:
            raise UserError(f"{source}: there is no such config file. Check the path, or name a preset.")
        path = get_preset_path(str(source))
    with path.open("rb") as stream:
        data = stream.read(limits.MAX_CONFIG_BYTES + 1)
    limits.enforce_limit(f"{source}: bytes in a config", len(data), limits.MAX_CONFIG_BYTES, "Is this the right file?")
    document = YamlDocument(str(source))
    content = document.parse_text(decode_config_bytes(data))
    if not isinstance(content, dict):
        raise UserError(f"{source} contains no keys. Start from a preset: kpca-face preset demo")
    if not any(key.lower() == "name" for key in content):
        content["name"] = path.stem[:MAX_EXPERIMENT_NAME_LENGTH]
    return _RawConfig(content, document, path.absolute().parent)


def _copy_threshold_to_sweep(content: dict[str, Any], options_by_key_path: Mapping[KeyPath, str]) -> None:
    """Copy an overridden `threshold` into an overridden sweep of `components`, which would otherwise ignore it."""
    if ("sweep", "components") not in options_by_key_path or ("sweep", "threshold") in options_by_key_path:
        return
    if ("threshold",) in options_by_key_path:
        threshold = next(value for key, value in content.items() if key.lower() == "threshold")
        if not is_tuned(threshold):
            set_nested_value(content, ("sweep", "threshold"), threshold)


def _extract_first_error(error: ValidationError) -> ConfigKeyError:
    """Return the first problem in pydantic's `error`, with its full key path and a message for the user."""
    details = error.errors()[0]
    keys = tuple(str(key) for key in details["loc"] if key != "[key]")
    context = details.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, ConfigKeyError):
        return ConfigKeyError(keys + cause.keys, str(cause))
    if cause:
        return ConfigKeyError(keys, str(cause))
    if details["type"] == "literal_error":
        value = str(details["input"])
        choices = context["expected"].split("'")[1::2]  # Pydantic formats them as 'a', 'b' or 'c'.
        return ConfigKeyError(keys, f"'{value}' is not a choice. {format_suggestion(value, choices)}")
    default_message = details["msg"].replace("Input should", "it must")
    return ConfigKeyError(keys, MESSAGES_BY_ERROR_TYPE.get(details["type"], default_message))


def _create_user_error(
    error: ConfigKeyError, document: YamlDocument, options_by_key_path: Mapping[KeyPath, str]
) -> UserError:
    """Return `error` as a `UserError` of the form `LOCATION: DOTTED.KEY: MESSAGE`."""
    location = _format_key_location(error.keys, document, options_by_key_path)
    parts = [location, ".".join(error.keys), str(error)]
    return UserError(": ".join(part for part in parts if part))


def _format_key_location(keys: KeyPath, document: YamlDocument, options_by_key_path: Mapping[KeyPath, str]) -> str:
    """Return the option that set `keys` or its nearest parent, or else its file and line."""
    lowercase_keys = tuple(key.lower() for key in keys)
    prefixes = [lowercase_keys[:length] for length in range(len(keys), 0, -1)]
    for prefix in prefixes:
        if prefix in options_by_key_path:
            return options_by_key_path[prefix]
    for prefix in prefixes:
        if prefix in document.line_numbers:
            return f"{document.origin}, line {document.line_numbers[prefix]}"
    return document.origin
