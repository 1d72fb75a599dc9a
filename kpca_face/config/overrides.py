"""Applying `--set` and `--data` to a config's unvalidated content, in place. Keys match in any letter case."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from kpca_face.config.document import KeyPath, YamlDocument
from kpca_face.config.schema import GENERATOR_KEYS, Dataset, Method
from kpca_face.errors import UserError, format_suggestion

type Settings = Iterable[str] | Mapping[str, Any]

# The values of these keys are regular expressions, so a leading bracket does not start a YAML list.
REGEX_KEY_PATTERN = re.compile(
    r"(dataset|datasets\..+)\.label|(datasets\..+\.)?split\.(gallery|probes)|groups\..+", re.IGNORECASE
)
YAML_VALUE_PREFIXES = ("[", "{", "'", '"')
METHOD_DEFINITION_KEYS = ("kernel", "method")  # Setting one of these creates a method that does not exist yet.
DATASET_SOURCE_KEYS = ("name", "path")


def apply_settings(content: dict[str, Any], settings: Settings) -> list[KeyPath]:
    """Apply `settings` to `content`, and return the lowercase key path of each value that was set.

    Parameters
    ----------
    content
        The unvalidated config.
    settings
        One or more assignments `dotted.key=value`, or a mapping whose keys are dotted or nested.
    """
    if isinstance(settings, Mapping):
        items = _flatten_settings(to_builtin_types(settings))
        return [_apply_setting(content, dotted_key, value, dotted_key) for dotted_key, value in items]
    assignments = [settings] if isinstance(settings, str) else settings
    return [_apply_assignment(content, assignment) for assignment in assignments]


def apply_data_option(content: dict[str, Any], name_or_path: str | Path) -> None:
    """Set the dataset of `content` to `name_or_path`. An existing path takes precedence over a dataset name."""
    if name_or_path == "":
        raise UserError("--data is empty. Give a dataset name or a path.")
    is_dataset_name = "name" in Dataset.expand_shorthand(name_or_path) and not Path(name_or_path).exists()
    dataset = _ensure_section(content, "dataset", ())
    _set_dataset_source(dataset, "name" if is_dataset_name else "path", str(name_or_path))


def set_nested_value(content: dict[str, Any], keys: KeyPath, value: Any) -> None:
    """Set the key path `keys` in `content` to `value`, and create any missing parent sections."""
    section = _ensure_nested_section(content, keys[:-1])
    section[match_existing_key(section, keys[-1])] = value


def to_builtin_types(value: Any) -> Any:
    """Return a copy of `value` with mappings as dicts, other containers as lists, and NumPy scalars as Python's."""
    if isinstance(value, Mapping):
        return {str(key): to_builtin_types(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | range | set):
        return [to_builtin_types(item) for item in value]
    return value


def _flatten_settings(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and value of each leaf in `settings`, with the keys that create a method first."""
    for key in sorted(settings, key=lambda key: key not in METHOD_DEFINITION_KEYS):
        value = settings[key]
        if isinstance(value, dict) and value and "tune" not in value:
            yield from _flatten_settings(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _apply_assignment(content: dict[str, Any], assignment: str) -> KeyPath:
    """Parse and apply one `dotted.key=value`, and return its lowercase key path."""
    dotted_key, separator, text = (part.strip() for part in str(assignment).partition("="))
    if not separator or not dotted_key:
        raise UserError(f"--set {assignment}: write it as dotted.key=value, such as split.train=3")
    is_yaml = text.startswith(YAML_VALUE_PREFIXES) and not REGEX_KEY_PATTERN.fullmatch(dotted_key)
    value = text
    if is_yaml or text in ("", "null"):
        value = YamlDocument(f"--set {dotted_key}").parse_text(text)
    return _apply_setting(content, dotted_key, value, assignment)


def _apply_setting(content: dict[str, Any], dotted_key: str, value: Any, assignment: str) -> KeyPath:
    """Set `dotted_key` to `value`, and return its lowercase key path. Error messages quote `assignment`."""
    keys = _split_dotted_key(content, dotted_key)
    lowercase_keys = tuple(key.lower() for key in keys)
    match lowercase_keys:
        case ("dataset", source_key) | ("datasets", _, source_key) if source_key in DATASET_SOURCE_KEYS:
            _set_dataset_source(_ensure_nested_section(content, keys[:-1]), source_key, value)
            return lowercase_keys
        case ("methods", _, method_key, *_) if method_key not in METHOD_DEFINITION_KEYS:
            _require_method(content, keys[1], assignment)
    set_nested_value(content, keys, _make_paths_absolute(lowercase_keys, value))
    return lowercase_keys


def _make_paths_absolute(keys: KeyPath, value: Any) -> Any:
    """Return `value` with its nested paths resolved from the working directory, not from the config's directory."""
    match keys:
        case ("dataset",) | ("datasets", _):
            value = Dataset.expand_shorthand(value)
    if isinstance(value, dict):
        return {key: _make_paths_absolute((*keys, key.lower()), item) for key, item in value.items()}
    if _is_path_key(keys) and isinstance(value, str | Path):
        return str(Path(value).expanduser().absolute())
    return value


def _is_path_key(keys: KeyPath) -> bool:
    """Return whether the value at the lowercase key path `keys` is a file system path."""
    match keys:
        case ("split", "file") | ("dataset", "labels" | "path") | ("dataset", "features", _) | ("networks", _, "path"):
            return True
        case ("datasets", _, *entry_keys):
            return _is_path_key(("dataset", *entry_keys)) or entry_keys == ["split", "file"]
    return False


def _set_dataset_source(dataset: dict[str, Any], source_key: str, value: Any) -> None:
    """Set `dataset.name` or `dataset.path` to `value`, and remove the keys that applied only to the old source."""
    obsolete_keys = list(DATASET_SOURCE_KEYS)
    if str(value).lower() != "synthetic":
        obsolete_keys += GENERATOR_KEYS
    for key in list(dataset):
        if key.lower() in obsolete_keys:
            del dataset[key]
    if source_key == "path" and isinstance(value, str):
        value = str(Path(value).expanduser().absolute())
    dataset[source_key] = value


def _split_dotted_key(content: dict[str, Any], dotted_key: str) -> KeyPath:
    """Return `dotted_key` split at its dots, except those within the name of an existing method or dataset."""
    first_key, _, remainder = dotted_key.partition(".")
    if first_key.lower() in ("methods", "datasets"):
        for name in sorted(_ensure_section(content, first_key, ()), key=len, reverse=True):
            if remainder.lower().startswith(f"{name.lower()}."):
                entry_name = remainder[: len(name)]
                entry_keys = remainder[len(name) + 1 :].split(".")
                return (first_key, entry_name, *entry_keys)
    return tuple(dotted_key.split("."))


def _require_method(content: dict[str, Any], name: str, assignment: str) -> None:
    """Raise `UserError` if `content` has no method `name`. The message quotes the `--set` `assignment`."""
    methods = _ensure_section(content, "methods", ())
    if match_existing_key(methods, name) not in methods:
        raise UserError(f"--set {assignment}: there is no method '{name}'. {format_suggestion(name, methods)}")


def _ensure_nested_section(content: dict[str, Any], keys: KeyPath) -> dict[str, Any]:
    """Return the section of `content` at the key path `keys`, as `_ensure_section` does for one key."""
    section = content
    for depth, key in enumerate(keys):
        section = _ensure_section(section, key, keys[:depth])
    return section


def _ensure_section(parent: dict[str, Any], key: str, parent_keys: KeyPath) -> dict[str, Any]:
    """Return `parent[key]` as a dict to modify, after creating it or expanding its shorthand if necessary."""
    key = match_existing_key(parent, key)
    section = parent.get(key)
    lowercase_parent_keys = [name.lower() for name in parent_keys]
    if lowercase_parent_keys == ["methods"]:
        section = Method.expand_shorthand(section)
    elif key.lower() == "dataset" or lowercase_parent_keys == ["datasets"]:
        section = Dataset.expand_shorthand(section)
    if not isinstance(section, dict | None):
        raise UserError(f"{'.'.join((*parent_keys, key))} holds a value, so no key can be set inside it")
    parent[key] = dict(section or {})  # This is a copy, because a YAML merge key can share a section.
    return parent[key]


def match_existing_key(section: dict[str, Any], key: str) -> str:
    """Return the key of `section` that equals `key` ignoring case, or `key` if there is none."""
    if key in section:
        return key
    return next((existing_key for existing_key in section if existing_key.lower() == key.lower()), key)
