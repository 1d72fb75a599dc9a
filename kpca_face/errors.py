"""The exceptions for errors that the user can correct, and helpers that format their messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """Invalid input. The message names the file, key or line that is invalid, and the remedy."""


class KernelError(UserError):
    """A method that cannot be used. The same command would fail again, so the experiment is not resumable."""


class DegenerateKernelError(KernelError):
    """A valid kernel whose values do not distinguish the images of this dataset."""


class UntunableSplitError(KernelError):
    """A split whose training images give no cross-validation folds, so that no parameter can be tuned on it."""


def format_suggestion(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the valid name closest to `name`, or lists `valid_names` if none is close."""
    choices = list(valid_names)
    if not choices:
        return "Remove it."
    close_matches = get_close_matches(name, choices, n=1)
    if close_matches:
        return f"Did you mean '{close_matches[0]}'?"
    return f"Choose from: {', '.join(choices)}."


def format_truncated_list(names: Iterable[str], max_count: int = 3) -> str:
    """Return the first `max_count` of `names` and the number omitted, as in "a, b, c and 2 more"."""
    all_names = list(names)
    text = ", ".join(all_names[:max_count])
    omitted_count = len(all_names) - max_count
    if omitted_count > 0:
        return f"{text} and {omitted_count} more"
    return text
