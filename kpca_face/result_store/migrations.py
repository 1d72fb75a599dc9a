"""Loading a result directory of any format as the current one. No other module depends on the format number.

The files are never changed. `read_manifest` converts experiment.json, `complete_manifest` adds the facts that
older formats kept only in their rows, and `upgrade_rows` converts the rows.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import yaml

from kpca_face.errors import UserError
from kpca_face.result_store.columns import DECISION_THRESHOLD_COLUMN, Row
from kpca_face.result_store.manifest import (
    CONFIG_FILENAME,
    DISCRIMINANT_CLASSIFIERS,
    FORMAT,
    MANIFEST_FILENAME,
    JsonObject,
    Manifest,
    MethodRecord,
    get_training_size_key,
)
from kpca_face.result_store.row_parser import parse_rows, read_split_sets

FORMAT_2_CONDITION_AXES = ("train", "noise", "occlusion", "blur", "shrink")
FORMAT_3_FALSE_ACCEPT_RATE = 0.05  # the default of the releases that did not record it
SCORE_FILES = ("measures.csv", "curves.csv", "scores.csv")
MALFORMED_DOCUMENT_ERRORS = (ValueError, LookupError, TypeError, AttributeError)
PIXEL_DISTANCE_NOTICE = (
    "ranks, curves and open-set rates are omitted, because result format 2 computed them from pixel distances "
    "and not from the plug-in method. Run the experiment again"
)


def read_manifest(directory: Path) -> Manifest:
    """Return the manifest of `directory`, without reading any row file.

    Raises
    ------
    UserError
        If experiment.json is missing, damaged or in a newer format.
    """
    path = directory / MANIFEST_FILENAME
    if not path.is_file():
        raise UserError(
            f"{directory} is not a result directory: it has no {MANIFEST_FILENAME}. Give the output of run or sweep."
        )
    try:
        document = json.loads(path.read_bytes())
        if document["format"] <= FORMAT:
            return _parse_manifest(document, directory)
    except MALFORMED_DOCUMENT_ERRORS:
        raise UserError(
            f"{path} is damaged, or is not from kpca-face. Run the experiment into a new directory."
        ) from None
    raise UserError(f"{directory} has format {document['format']}, from a newer kpca-face. Upgrade to read it.")


def complete_manifest(manifest: Manifest, directory: Path) -> Manifest:
    """Return `manifest` with the facts that its format did not record, derived from the rows in `directory`."""
    if manifest.format == 1:
        manifest = _add_people(manifest, directory)
    if manifest.format <= 2:
        manifest = _add_learned_sizes(manifest, directory)
    return manifest


def upgrade_rows(manifest: Manifest, file_name: str, rows: Iterator[Row]) -> Iterator[Row]:
    """Return the `rows` of `file_name` as the current format would have stored them."""
    if manifest.format <= 2 and any(method.is_plugin for method in manifest.methods.values()):
        return _drop_pixel_distance_results(manifest, file_name, rows)
    return rows


def _parse_manifest(document: JsonObject, directory: Path) -> Manifest:
    """Return the manifest for `document`, which is upgraded in place one format at a time."""
    if document["format"] == 1:
        _copy_format_1_settings(document, directory)
    if document["format"] <= 2:
        _add_optional_keys(document)
        _add_format_3_keys(document)
    if document["split"]["strangers"] and "false_accept" not in document["split"]:
        _copy_false_accept_rate(document, directory)
    manifest = Manifest.from_json(document)
    if manifest.format == 1:
        return replace(manifest, has_person_counts=False, has_reproducible_fingerprint=False)
    return manifest


def _add_optional_keys(document: JsonObject) -> None:
    """Add the default of each key that formats 1 and 2 may omit."""
    _set_defaults(document, {"people": [], "plugins": [], "groups": []})
    _set_defaults(document, {"curves": False, "scores": False, "timed": False})
    _set_defaults(document["data"], {"faceless": 0})
    _set_defaults(document["split"], {"tested": [], "enrolled": 0, "strangers": 0, "pairs": 0, "pairs_digest": ""})
    for method in document["methods"].values():
        _set_defaults(method, {"classifier": "", "landmarks": None, "misfits": [], "chosen": {}, "mirror": False})


def _copy_format_1_settings(document: JsonObject, directory: Path) -> None:
    """Copy into `document` the settings that format 1 recorded only in the other files of `directory`."""
    document["timed"] = (directory / "timing.csv").exists() or (directory / "times.csv").exists()
    with suppress(OSError, yaml.YAMLError, *MALFORMED_DOCUMENT_ERRORS):  # A report does not require config.yaml.
        config = yaml.safe_load((directory / CONFIG_FILENAME).read_bytes())
        for name, method in document["methods"].items():
            _copy_method_settings(method, config | config["methods"][name])


def _copy_false_accept_rate(document: JsonObject, directory: Path) -> None:
    """Copy into `document` the target false-accept rate of an open set, if config.yaml has a valid one or none."""
    with suppress(OSError, yaml.YAMLError, *MALFORMED_DOCUMENT_ERRORS):
        config = yaml.safe_load((directory / CONFIG_FILENAME).read_bytes())
        rate = config["split"].get("false_accept") or FORMAT_3_FALSE_ACCEPT_RATE
        if isinstance(rate, float) and 0 < rate < 1:
            document["split"]["false_accept"] = rate


def _copy_method_settings(method: JsonObject, settings: JsonObject) -> None:
    """Copy into `method` the `settings` that format 1 kept only in config.yaml."""
    method |= {"classifier": settings["classifier"], "landmarks": int(settings.get("landmarks", 0)) or None}
    chosen = {}
    for name, value in ({"sigma2": "auto"} | settings).items():
        if value == "tune":
            chosen[name] = "tuned"
        elif value == "auto":
            chosen[name] = "auto"
    method |= {"mirror": settings["mirror"], "chosen": chosen | {"weight": "learned"}}


def _add_format_3_keys(document: JsonObject) -> None:
    """Add the keys that format 2 lacks. A plug-in method has no scores, since pixel distances were saved instead."""
    methods = document["methods"].values()
    shared_axes = [axis for axis in document["axes"] if all(axis in method["axes"] for method in methods)]
    document["condition_axes"] = [axis for axis in shared_axes if axis in FORMAT_2_CONDITION_AXES]
    _set_defaults(document["data"], {"pixel_digest": ""})
    for method in methods:
        has_kernel = bool(method["kernel"])
        method["has_scores"] = has_kernel
        method["notices"] = [] if has_kernel else [PIXEL_DISTANCE_NOTICE]
        method["sizes_with_learned_weights"] = []
        method["sizes_with_discriminants"] = []


def _set_defaults(document: JsonObject, defaults: JsonObject) -> None:
    """Add each of `defaults` whose key is not in `document`."""
    for key, value in defaults.items():
        document.setdefault(key, value)


def _add_people(manifest: Manifest, directory: Path) -> Manifest:
    """Return `manifest` with the names and counts of people, which format 1 kept only in splits.csv."""
    people: set[str] = set()
    enrolled_counts = [0]
    tested_counts = set()
    for split_set in read_split_sets(directory, manifest).values():
        people.update(split_set.person_by_image.values())
        enrolled_counts.extend(map(len, split_set.enrolled_people.values()))
        tested_counts.add(len(split_set.test_counts_by_person))
    split = replace(
        manifest.split, tested_person_counts=sorted(tested_counts), enrolled_person_count=max(enrolled_counts)
    )
    return replace(manifest, split=split, people=sorted(people))


def _add_learned_sizes(manifest: Manifest, directory: Path) -> Manifest:
    """Return `manifest` with the training sizes at which each method learned weights or discriminants.

    Both require a second training image of some person. For discriminants, a mirror image suffices.
    """
    if not any(
        _is_weight_learning_enabled(method) or method.classifier in DISCRIMINANT_CLASSIFIERS
        for method in manifest.methods.values()
    ):
        return manifest
    split_sets = read_split_sets(directory, manifest)
    all_sizes = [get_training_size_key(size) for size in split_sets]
    repeated_sizes = [
        get_training_size_key(size) for size, split_set in split_sets.items() if split_set.has_repeated_person
    ]
    multiple_term_methods = {row["method"] for row in parse_rows(directory, manifest, "terms.csv") if row["place"] > 1}
    methods = {}
    for name, method in manifest.methods.items():
        if _is_weight_learning_enabled(method) and name in multiple_term_methods:
            method = replace(method, sizes_with_learned_weights=repeated_sizes)
        if method.classifier in DISCRIMINANT_CLASSIFIERS:
            method = replace(method, sizes_with_discriminants=all_sizes if method.mirror else repeated_sizes)
        methods[name] = method
    return replace(manifest, methods=methods)


def _is_weight_learning_enabled(method: MethodRecord) -> bool:
    """Return whether the config asked `method` to learn its kernel weights."""
    return method.source_by_parameter.get("weight") == "learned"


def _drop_pixel_distance_results(manifest: Manifest, file_name: str, rows: Iterator[Row]) -> Iterator[Row]:
    """Yield `rows` without the values that format 2 computed from pixel distances for a plug-in method."""
    for row in rows:
        if "method" not in row or not manifest.methods[row["method"]].is_plugin:
            yield row
        elif manifest.split.impostor_count:
            if file_name == "runs.csv":
                empty_cells = dict.fromkeys(["correct", "total", DECISION_THRESHOLD_COLUMN])
                yield row | empty_cells | {"note": PIXEL_DISTANCE_NOTICE}
        elif file_name == "mistakes.csv":
            yield row | {"rank": None, "match": None}
        elif file_name not in SCORE_FILES:
            yield row
