"""The implementation of the command `inspect`.

Users' scripts read the JSON keys, so they are literals that do not depend on any attribute's name.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from kpca_face.recognition.inspection import EnrolledPerson, ModelSummary, summarize_model
from kpca_face.recognition.suspect_messages import format_paths, format_warnings
from kpca_face.utils.text import escape_control_characters, format_count

MAX_LISTED_PEOPLE = 50
MAX_LISTED_IMAGES = 6  # For each person.
MAX_LISTED_WARNINGS = 20


def show_model(model_path: Path, output_format: str, lists_all: bool) -> None:
    """Print the summary of the model at `model_path` as "text" or "json". Text is truncated unless `lists_all`."""
    summary = summarize_model(model_path)
    if output_format == "json":
        print(_format_json(summary))
        return
    lines = [
        *_describe_method(summary, model_path),
        "",
        *_describe_people(summary.people, lists_all),
        "",
        *summary.notes,
        *_describe_suspects(summary, model_path, lists_all),
    ]
    for line in lines:
        print(escape_control_characters(line))


def _describe_method(summary: ModelSummary, model_path: Path) -> Iterator[str]:
    """Yield lines about the size, the format and the method of a model."""
    contents = format_count(len(summary.people), "person", "people")
    image_count = sum(len(person.images) for person in summary.people)
    if image_count:
        contents = f"{format_count(image_count, 'image')} of {contents}"
    yield f"{model_path}: {contents}"
    yield f"Format: {summary.format_version}, written by {summary.made_by}"
    if summary.method:
        yield f"Method: {summary.method}"
    if summary.kernel:
        yield f"Kernel: {summary.kernel}"
    yield f"Classifier: {summary.classifier}"
    if summary.plugins:
        yield f"Plug-ins: {', '.join(summary.plugins)}"


def _describe_people(people: list[EnrolledPerson], lists_all: bool) -> Iterator[str]:
    """Yield a line for each person, with the paths of their images."""
    listed_people = people if lists_all else people[:MAX_LISTED_PEOPLE]
    for person, images in listed_people:
        if not images:
            yield person
            continue
        listed_images = images if lists_all else images[:MAX_LISTED_IMAGES]
        line = f"{person} ({format_count(len(images), 'image')}): {format_paths(listed_images)}"
        if len(listed_images) < len(images):
            line += " ..."
        yield line
    if len(listed_people) < len(people):
        yield f"... and {format_count(len(people) - len(listed_people), 'more person', 'more people')}"
    has_omitted_images = any(len(person.images) > MAX_LISTED_IMAGES for person in people)
    if not lists_all and (has_omitted_images or len(listed_people) < len(people)):
        yield "Add --all to list every person and image."


def _describe_suspects(summary: ModelSummary, model_path: Path, lists_all: bool) -> list[str]:
    """Return the lines about suspect labels, or none if the labels were not checked."""
    if not summary.is_checked:
        return []
    max_count = None if lists_all else MAX_LISTED_WARNINGS
    return format_warnings(summary.suspects, summary.duplicate_people, model_path, max_count) or ["No suspects."]


def _format_json(summary: ModelSummary) -> str:
    """Return the whole of `summary` as a JSON object."""
    suspects = [
        {
            "image": suspect.image,
            "person": suspect.person,
            "nearest_person": suspect.nearest_person,
            "reason": suspect.reason,
            "own_score": suspect.own_score,
            "nearest_score": suspect.nearest_score,
        }
        for suspect in summary.suspects
    ]
    duplicate_people = [
        {"person": duplicate.person, "nearest_person": duplicate.nearest_person, "score": duplicate.score}
        for duplicate in summary.duplicate_people
    ]
    record = {
        "format": summary.format_version,
        "made_by": summary.made_by,
        "method": summary.method,
        "kernel": summary.kernel,
        "classifier": summary.classifier,
        "plugins": summary.plugins,
        "people": [{"person": person.person, "images": person.images} for person in summary.people],
        "checked": summary.is_checked,
        "suspects": suspects,
        "duplicate_people": duplicate_people,
        "notes": summary.notes,
    }
    return json.dumps(record, indent=2)
