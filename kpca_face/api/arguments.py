"""The types of the Python API's arguments, and their validation."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from kpca_face.datasets.face_set import FaceSet
from kpca_face.errors import UserError

type StrPath = str | PathLike[str]
type DataSource = StrPath | FaceSet | Any  # `Any` is an array of samples, or the pair (samples, labels).


class ArgumentType(NamedTuple):
    """The types that an argument accepts, and their description in an error message."""

    description: str
    types: tuple[type, ...]


PATH_TYPES = (str, PathLike)
ARGUMENT_TYPES = {
    **dict.fromkeys(["source", "out", "model", "path", "folder", "style"], ArgumentType("a path", PATH_TYPES)),
    **dict.fromkeys(["label", "method", "person", "scheduler"], ArgumentType("a string", (str,))),
    **dict.fromkeys(["reference", "language"], ArgumentType("a string", (str,))),
    **dict.fromkeys(["report", "faces"], ArgumentType("True or False", (bool, np.bool_))),
    "config": ArgumentType("a path, the name of a preset or a dict", (*PATH_TYPES, Mapping)),
    "settings": ArgumentType("a dict, or a list of dotted.key=value", (str, Mapping, Iterable)),
    **dict.fromkeys(
        ["add", "remove_images", "reuse"], ArgumentType("a path, or a list of paths", (*PATH_TYPES, Iterable))
    ),
    "remove": ArgumentType("a name, or a list of names", (Iterable,)),
    "jobs": ArgumentType("an integer", (Integral,)),
    "false_accept": ArgumentType("a number", (Real,)),
}


def validate_required_arguments(**arguments: Any) -> None:
    """Raise `UserError` if an argument does not match `ARGUMENT_TYPES`, or if `jobs` is less than 1."""
    for name, value in arguments.items():
        expected = ARGUMENT_TYPES[name]
        if not isinstance(value, expected.types):
            raise UserError(f"{name} must be {expected.description}, not {type(value).__name__}")
    if "jobs" in arguments and arguments["jobs"] < 1:
        raise UserError(f"jobs must be at least 1, not {arguments['jobs']}")


def validate_optional_arguments(**arguments: Any) -> None:
    """Validate the arguments that are not None."""
    validate_required_arguments(**{name: value for name, value in arguments.items() if value is not None})
