"""The paths by which `inspect` shows enrolled images, and by which `update --remove-image` selects them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from kpca_face.datasets.sources.entries import normalize_path
from kpca_face.errors import UserError
from kpca_face.utils.text import escape_control_characters

DIGEST_SUFFIX_LENGTH = 8  # Hexadecimal digits.
MAX_SUGGESTIONS = 5


def list_unique_paths(paths: Sequence[str], digests: Sequence[str]) -> list[str]:
    """Return `paths`, with "@" and the start of the image's digest appended to each path that several images share.

    A path is relative to its dataset, so two datasets can supply the same one.
    """
    keys = [_compute_path_key(path) for path in paths]
    key_counts = Counter(keys)
    return [
        path if key_counts[key] == 1 else _append_digest(path, digest)
        for path, key, digest in zip(paths, keys, digests, strict=True)
    ]


def find_image_indices(requested_paths: Iterable[str], paths: Sequence[str], digests: Sequence[str]) -> set[int]:
    """Return the indices in `paths` of `requested_paths`, which have either slash and any Unicode form.

    A digest suffix is accepted even if the path is no longer shared, so that a command stays valid after another.

    Raises
    ------
    UserError
        If a requested path is not enrolled, or if different images share it.
    """
    indices_by_key = defaultdict(list)
    for index, (path, digest) in enumerate(zip(paths, digests, strict=True)):
        indices_by_key[_compute_path_key(path)].append(index)
        indices_by_key[_compute_path_key(_append_digest(path, digest))].append(index)

    selected_indices = set()
    for requested_path in requested_paths:
        indices = indices_by_key.get(_compute_path_key(requested_path))
        if not indices:
            suggestion = _suggest_paths(requested_path, list_unique_paths(paths, digests))
            raise UserError(f"--remove-image: the model has no image '{requested_path}'. {suggestion}")
        choices = dict.fromkeys(_append_digest(paths[index], digests[index]) for index in indices)
        if len(choices) > 1:
            raise UserError(
                f"--remove-image: {len(choices)} images have the path '{requested_path}'. "
                f"Choose from {_format_choices(choices)}, which kpca-face inspect lists by person."
            )
        selected_indices.update(indices)
    return selected_indices


def _append_digest(path: str, digest: str) -> str:
    """Return `path` with the suffix that identifies the image with `digest`."""
    return f"{path}@{digest[:DIGEST_SUFFIX_LENGTH]}"


def _compute_path_key(path: str) -> str:
    """Return a key that is equal for `path` as it is stored, as a terminal shows it, and with backslashes."""
    displayed_path = escape_control_characters(normalize_path(path))
    return normalize_path(displayed_path.replace("\\", "/"))


def _suggest_paths(requested_path: str, unique_paths: Sequence[str]) -> str:
    """Suggest the paths that differ from `requested_path` only in case or leading directories, or else a close one."""
    requested_key = "/" + _compute_path_key(requested_path).casefold()
    candidates = []
    for path in unique_paths:
        key = "/" + _compute_path_key(path).casefold()
        if key.endswith(requested_key) or requested_key.endswith(key):
            candidates.append(path)
    if not candidates:
        candidates = get_close_matches(requested_path, unique_paths, n=1)
    if not candidates:
        return "kpca-face inspect MODEL --all lists the paths."
    return f"Did you mean {_format_choices(candidates[:MAX_SUGGESTIONS])}?"


def _format_choices(paths: Iterable[str]) -> str:
    """Return `paths` in quotes, joined by "or"."""
    return " or ".join(f"'{path}'" for path in paths)
