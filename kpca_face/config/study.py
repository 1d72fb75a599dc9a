"""Studies: expanding `datasets` and a list in `split.train` into the unvalidated content of single experiments."""

import copy
import ntpath
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kpca_face.config.document import KeyPath
from kpca_face.config.overrides import match_existing_key, set_nested_value
from kpca_face.config.schema import Config, Dataset
from kpca_face.config.section import ConfigKeyError, normalize_keys
from kpca_face.config.values import parse_count_or_fraction, parse_number_list

MAX_DATASET_NAME_LENGTH = 50
# A dataset's directory is beside the study's own files, which have these suffixes.
STUDY_FILE_SUFFIXES = (".csv", ".docx", ".html", ".json", ".md", ".pdf", ".png", ".sqlite", ".svg", ".tex")
SOURCE_KEYS = ("name", "path", "features")


@dataclass(frozen=True)
class StudyConfig:
    """One experiment for each of several datasets. They differ only in `dataset` and in their splits.

    Attributes
    ----------
    name
        The name of the study.
    configs
        The config of each dataset, by the name of its result directory.
    """

    name: str
    configs: dict[str, Config]


def pop_dataset_entries(content: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Remove `datasets` from `content`, and return its entries with normalized keys, or none if it is absent.

    Raises
    ------
    ConfigKeyError
        If `content` also has `dataset`, or an entry has an unusable name or no source.
    """
    datasets_key = match_existing_key(content, "datasets")
    if datasets_key not in content:
        return {}
    entries = content.pop(datasets_key)
    if not isinstance(entries, dict) or not entries:
        raise ConfigKeyError(["datasets"], "expected names, each with its dataset, such as {orl: orl, mine: faces/}")
    if match_existing_key(content, "dataset") in content:
        raise ConfigKeyError(
            ["dataset"],
            "the config also has datasets. Keep one of the two, and set one dataset's key as datasets.NAME.KEY.",
        )
    _check_dataset_names(entries)
    return {name: _normalize_entry(name, entry) for name, entry in entries.items()}


def merge_dataset_entry(
    content: dict[str, Any], entry: dict[str, Any], ignored_split_keys: Collection[str] = ()
) -> dict[str, Any]:
    """Return a copy of `content` with `entry` as its `dataset`, and with the entry's `split` keys in its `split`.

    The shared `split` keeps its values for `ignored_split_keys`.
    """
    merged_content = copy.deepcopy(content)
    merged_content["dataset"] = {key: value for key, value in entry.items() if key != "split"}
    for key, value in entry.get("split", {}).items():
        if key not in ignored_split_keys:
            set_nested_value(merged_content, ("split", key), value)
    return merged_content


def list_overridden_split_keys(content: dict[str, Any], name: str, overridden_keys: Collection[KeyPath]) -> list[str]:
    """Return the keys of the shared `split` that `--set` gave, and that it did not also give for the dataset `name`."""
    split = content.get(match_existing_key(content, "split"))
    if not isinstance(split, dict):
        return []
    keys = []
    for key in normalize_keys(split):
        is_set_for_all = _is_overridden(("split", key), overridden_keys)
        is_set_for_dataset = _is_overridden(("datasets", name.lower(), "split", key), overridden_keys)
        if is_set_for_all and not is_set_for_dataset:
            keys.append(key)
    return keys


def move_training_sizes_to_sweep(content: dict[str, Any], overridden_keys: Collection[KeyPath]) -> bool:
    """Turn a list in `split.train` into the sweep axis `train`, and return whether `content` got that axis.

    Raises
    ------
    ConfigKeyError
        If `sweep.train` is also set, unless it is among `overridden_keys`, in which case it replaces the list.
    """
    split_key = match_existing_key(content, "split")
    split = content.get(split_key)
    if not isinstance(split, dict):
        return False
    train_key = match_existing_key(split, "train")
    training_sizes = split.get(train_key)
    if not _is_list_of_sizes(training_sizes):
        return False
    content[split_key] = {key: value for key, value in split.items() if key != train_key}
    if ("sweep", "train") in overridden_keys:
        return False
    sweep = content.get(match_existing_key(content, "sweep"))
    if isinstance(sweep, dict) and match_existing_key(sweep, "train") in sweep:
        raise ConfigKeyError(["split", "train"], "sweep.train also lists training sizes. Keep one of the two.")
    set_nested_value(content, ("sweep", "train"), training_sizes)
    return True


def _is_overridden(keys: KeyPath, overridden_keys: Collection[KeyPath]) -> bool:
    """Return whether the key path `keys` or one of its parents is among `overridden_keys`."""
    return any(keys[: len(prefix)] == prefix for prefix in overridden_keys)


def _is_list_of_sizes(value: Any) -> bool:
    """Return whether `value` is a list, or text such as 2,3,5 or 1..5. The text 0,6 is one fraction."""
    if not isinstance(value, str):
        return isinstance(value, list)
    try:
        parse_count_or_fraction(value)
    except ValueError:
        try:
            return len(parse_number_list(value)) > 1
        except ValueError:  # The validation of `split` reports the invalid value.
            return False
    return False


def _normalize_entry(name: str, entry: Any) -> dict[str, Any]:
    """Return the entry `datasets.NAME` as a dict with lowercase keys, also within its `split`."""
    entry = Dataset.expand_shorthand(entry)
    try:
        entry = normalize_keys(entry) if isinstance(entry, dict) else {}
        if not any(entry.get(key) for key in SOURCE_KEYS):
            raise ConfigKeyError([], "this dataset has no source. Give it a name or a path, such as {name: orl}.")
        split = entry.get("split", {})
        if not isinstance(split, dict):
            raise ConfigKeyError(["split"], "expected keys with values, such as {train: 3}")
        return entry | {"split": normalize_keys(split)}
    except ConfigKeyError as error:
        raise ConfigKeyError(["datasets", name, *error.keys], str(error)) from None


def _check_dataset_names(names: Collection[str]) -> None:
    """Require `names` that are distinct and valid as directory names on Linux, macOS and Windows."""
    names_by_folded_name: dict[str, str] = {}
    for name in names:
        reason = _find_name_rejection_reason(name)
        folded_name = unicodedata.normalize("NFD", name).casefold()
        other_name = names_by_folded_name.setdefault(folded_name, name)
        if other_name != name:
            reason = f"some file systems do not distinguish it from '{other_name}'"
        if reason:
            raise ConfigKeyError(["datasets", name], f"this name cannot be a directory's, because {reason}. Rename it.")


def _find_name_rejection_reason(name: str) -> str | None:
    """Return why `name` cannot be a subdirectory of a study, or None if it can."""
    if not name or len(name) > MAX_DATASET_NAME_LENGTH or not name.isprintable():
        return f"it is not one line of 1 to {MAX_DATASET_NAME_LENGTH} characters"
    if "/" in name or "\\" in name:
        return "it contains a path separator"
    if name.startswith((".", " ")):
        return "it starts with a dot or a space"
    if ":" in name or ntpath.isreserved(name):  # `isreserved` would skip a drive such as "a:".
        return "Windows reserves it or one of its characters"
    suffix = Path(name).suffix.lower()
    if suffix in STUDY_FILE_SUFFIXES:
        return f"the study's own files end in {suffix}"
    return None
