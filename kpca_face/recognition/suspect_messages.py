"""The warnings about suspect labels that `inspect`, `train` and `update` print, with the commands that correct them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from kpca_face.recognition.inspection import DuplicatePerson, Suspect
from kpca_face.recognition.label_errors import SuspectReason
from kpca_face.utils.shell import join_arguments
from kpca_face.utils.text import escape_control_characters, format_count


class _Warning(NamedTuple):
    """One finding, the people whom it concerns, and the arguments of `update` that correct it."""

    description: str
    people: list[str]
    action: str
    update_arguments: list[str]


def format_warnings(
    suspects: Sequence[Suspect],
    duplicate_people: Sequence[DuplicatePerson],
    model_path: Path | None,
    max_count: int | None,
    changed_people: Collection[str] = (),
) -> list[str]:
    """Return the lines that describe each finding and its remedy, or no lines if there is no finding.

    Parameters
    ----------
    model_path
        The model file in the suggested commands, or None if the model is not saved.
    max_count
        The number of findings to describe, or None for all. A last line counts the others.
    changed_people
        The findings about these people come first.
    """
    warnings = []
    ambiguous_images = defaultdict(list)
    for suspect in suspects:
        if suspect.reason == SuspectReason.AMBIGUOUS:
            ambiguous_images[suspect.person].append(suspect.image)
        else:
            warnings.append(_describe_suspect(suspect))
    warnings += map(_describe_duplicate_person, duplicate_people)
    warnings += [_describe_ambiguous_images(person, images) for person, images in ambiguous_images.items()]
    warnings.sort(key=lambda warning: not any(person in changed_people for person in warning.people))

    model_argument = _format_model_argument(model_path)
    lines = []
    for warning in warnings[:max_count]:
        command = join_arguments(["kpca-face", "update", model_argument, *warning.update_arguments])
        lines += [f"Suspect: {warning.description}", f"  {warning.action}: {command}"]
    if any(suspect.reason == SuspectReason.CLOSER_TO_OTHER for suspect in suspects):
        lines.append("To move an image to another person, append --add FILE --person NAME to its command.")
    if max_count is not None and len(warnings) > max_count:
        omitted_text = format_count(len(warnings) - max_count, "more warning")
        lines.append(f"{omitted_text}: {join_arguments(['kpca-face', 'inspect', model_argument, '--all'])}")
    return lines


def format_paths(paths: Sequence[str]) -> str:
    """Return `paths` separated by spaces, each quoted so that it can be pasted into a command."""
    return join_arguments(map(escape_control_characters, paths))


def _format_model_argument(model_path: Path | None) -> str:
    """Return `model_path` as an argument that cannot be taken for an option, or a placeholder for None."""
    if model_path is None:
        return "MODEL"
    if str(model_path).startswith("-"):
        return f"./{model_path}"
    return str(model_path)


def _describe_suspect(suspect: Suspect) -> _Warning:
    """Return the warning for an image that is the probable cause of a mismatch."""
    image = format_paths([suspect.image])
    people = [suspect.person]
    if suspect.reason == SuspectReason.CLOSER_TO_OTHER and suspect.nearest_person:
        people.append(suspect.nearest_person)
        description = (
            f"{image} is closer to {suspect.nearest_person} (cosine {suspect.nearest_score:.2f}) "
            f"than to {suspect.person} ({suspect.own_score:.2f})."
        )
    else:
        description = f"{image} matches no other image of {suspect.person} (cosine {suspect.own_score:.2f})."
    return _Warning(description, people, "To remove it", ["--remove-image", suspect.image])


def _describe_duplicate_person(duplicate: DuplicatePerson) -> _Warning:
    """Return the warning for two people who seem to be one."""
    person, nearest_person, score = duplicate
    return _Warning(
        f"{person} and {nearest_person} seem to be one person (cosine {score:.2f}).",
        [person, nearest_person],
        f"To merge them, with the photos of {person} in DIR",
        ["--remove", person, "--add", "DIR", "--person", nearest_person],
    )


def _describe_ambiguous_images(person: str, images: Sequence[str]) -> _Warning:
    """Return one warning for the `images` of `person`, of which no two match."""
    description = f"these images of {person} do not match each other: {format_paths(sorted(images))}"
    return _Warning(description, [person], "To remove the wrong one", ["--remove-image", "PATH"])
