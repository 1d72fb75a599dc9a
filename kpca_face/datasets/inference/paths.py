"""Operations on the relative POSIX paths of a dataset's images: sorting, stems and the dataset root."""

import re
from collections.abc import Sequence
from posixpath import basename, commonpath, dirname

from kpca_face.datasets.inference.filenames import PREFIX_AND_SUFFIX
from kpca_face.datasets.inference.keywords import NON_PERSON_NAME, matches_pattern
from kpca_face.datasets.inference.label_patterns import LABEL_PATTERN_HINT
from kpca_face.errors import UserError, format_truncated_list

DIGIT_RUN = re.compile(r"(\d+)")
IMAGE_SUFFIX = re.compile(
    r"\.(p[bgpn]m|png|jpe?g|jfif|jp2|gif|bmp|tiff?|webp|avif|hei[cf]|pcx|tga|ras)$", re.IGNORECASE
)
# If a dataset's only directory has more images, it is the dataset root and not a person. An archive of serially
# numbered files would otherwise be read as one person.
MAX_SINGLE_PERSON_IMAGES = 30


def get_natural_sort_key(path: str) -> tuple[object, str]:
    """Return a key that sorts numbers by value (2 before 10), and uses letter case only to break ties."""
    # NUL sorts before any other character, so the files of one directory stay together.
    parts = DIGIT_RUN.split(path.casefold().replace("/", "\0"))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path


def strip_image_suffix(path: str) -> str:
    """Return `path` without its extension if that is an image format's, so that `subject01.happy` is unchanged."""
    return IMAGE_SUFFIX.sub("", path)


def get_stems(paths: Sequence[str]) -> list[str]:
    """Return the file name of each path, without its image extension."""
    return [strip_image_suffix(basename(path)) for path in paths]


def get_root_prefix_length(paths: Sequence[str]) -> int:
    """Return the length of the directory prefix that all `paths` share, including its trailing slash.

    The prefix is typically an archive's top-level directory. It excludes the directory of a dataset's only person,
    such as one subject of ORL, because that directory gives the label.
    """
    root = commonpath(list({dirname(path) for path in paths}))
    if not root:
        return 0
    relative_paths = [path[len(root) + 1 :] for path in paths]
    is_flat = not any("/" in path for path in relative_paths)
    if is_flat and not _has_multiple_people(relative_paths):
        root = dirname(root)
    return len(root) + 1 if root else 0


def find_ignored_root_images(paths: Sequence[str]) -> list[str]:
    """Return the images beside the people's directories, such as a cover, which are documented to be skipped.

    The list is empty if no path has a directory.

    Raises
    ------
    UserError
        If there are at least as many such images as directories, since they may then be faces.
    """
    root_images = [path for path in paths if "/" not in path]
    directories = {path.partition("/")[0] for path in paths if "/" in path}
    if not directories:
        return []
    if len(root_images) >= len(directories):
        raise UserError(
            f"some images are in subdirectories ({format_truncated_list(sorted(directories))}) and others are at the "
            f"top level ({format_truncated_list(root_images)}). Use one directory per person, or {LABEL_PATTERN_HINT}."
        )
    return root_images


def _has_multiple_people(filenames: Sequence[str]) -> bool:
    """Return whether one directory's `filenames` are too many for one person, or start with several names."""
    if len(filenames) > MAX_SINGLE_PERSON_IMAGES:
        return True
    matches = map(PREFIX_AND_SUFFIX.fullmatch, get_stems(filenames))
    prefixes = {match["prefix"] for match in matches if match}
    person_names = [prefix for prefix in prefixes if not matches_pattern(NON_PERSON_NAME, prefix)]
    return len(person_names) > 1
