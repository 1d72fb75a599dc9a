"""Reshaping of flattened images into upright 2-D images.

A line is a run of pixels that is contiguous in the flattened image: a row in the order "rows", or a column in the
order "columns".
"""

import math

import numpy as np

from kpca_face.datasets.images import ImageSize
from kpca_face.engine.features.base import EPSILON, compute_total_variation
from kpca_face.errors import UserError
from kpca_face.utils.arrays import Array
from kpca_face.utils.libraries import IMPORT_LOCK

MAX_ASPECT_RATIO = 3  # Of a face image whose size is not given.
MAX_VARIATION_RATIO = 0.85  # The total variation at the best line length, relative to the second best.
# In units of Fisher's z, summed over two estimates. The entire ORL and Yale sets exceed 0.9, whereas one person's
# images can favor the wrong order by 0.33.
MIN_SYMMETRY_MARGIN = 0.4
MAX_CORRELATION = 0.99  # It keeps Fisher's z finite for an exactly symmetric image.
MAX_SAMPLE_COUNT = 200
AXIS_SEARCH_DIVISOR = 2  # Up to 1/2 of the width is cropped from one edge, to find an off-center symmetry axis.
ILLUMINATION_SIGMA = 1 / 16  # Of the image's side: the scale above which variation counts as lighting.
ILLUMINATION_FLOOR = 0.02  # Of the mean intensity: it limits the gain in shadows.


def unflatten_images(rows: Array, source: str, size: ImageSize | None, order: str | None) -> tuple[Array, str]:
    """Reshape one flattened image per row into upright images.

    An explicit setting is never overridden: it is applied, or refused if the pixels clearly contradict it.

    Parameters
    ----------
    rows : array of shape (image_count, pixel_count)
    source : str
        The name to use in error messages.
    size : (width, height) or None
        Ignored unless it has `pixel_count` pixels, since it is then only a resize target.
    order : {"rows", "columns"} or None
        Inferred from `size`, or else from the pixels, if None.

    Returns
    -------
    images : array of shape (image_count, height, width)
    order : str
        The pixel order that was applied.

    Raises
    ------
    UserError
        If the line length or the order is ambiguous, or the pixels contradict `size` or `order`.
    """
    if size and math.prod(size) != rows.shape[1]:
        size = None
    line_length = _select_line_length(rows, source, size, order)
    lines = rows.reshape(len(rows), -1, line_length)
    order = order or _select_order(lines, source, size)
    if order == "columns":
        return lines.transpose(0, 2, 1), order
    return lines, order


def infer_line_length(rows: Array, size: ImageSize | None = None) -> int | None:
    """Return the only line length at which `rows` reshape without stripes, or None if there is no clear one.

    Stripes are measured by total variation. MATLAB files of non-square faces need this, since they store no shape.

    Parameters
    ----------
    rows : array of shape (image_count, pixel_count)
    size : (width, height), optional
        Two further candidates, which may exceed `MAX_ASPECT_RATIO`.
    """
    pixel_count = rows.shape[1]
    sample = _subsample_images(rows)
    min_length = math.ceil(math.sqrt(pixel_count / MAX_ASPECT_RATIO))
    max_length = math.isqrt(pixel_count * MAX_ASPECT_RATIO)
    candidates = {*range(min_length, max_length + 1), *(size or ())}
    lengths = [length for length in candidates if pixel_count % length == 0 and 1 < length < pixel_count]
    if len(lengths) < 2:
        return None
    variations = {length: compute_total_variation(sample.reshape(len(sample), -1, length)) for length in lengths}
    best_length, second_length, *_ = sorted(lengths, key=lambda length: (variations[length], length))
    if variations[best_length] < MAX_VARIATION_RATIO * variations[second_length]:
        return best_length
    return None


def _select_line_length(rows: Array, source: str, size: ImageSize | None, order: str | None) -> int:
    """Return the line length that agrees with the pixels, `size` and `order`, or raise `UserError`."""
    pixel_count = rows.shape[1]
    inferred_length = infer_line_length(rows, size)
    if size is None:
        if inferred_length:
            return inferred_length
        # The 32x32 MATLAB files of ORL and Yale have only one candidate length, so there is nothing to compare.
        if math.isqrt(pixel_count) ** 2 == pixel_count:
            return math.isqrt(pixel_count)
        raise UserError(
            f"{source}: no image shape fits rows of {pixel_count} values. If they are pixels, give their shape as "
            "dataset.size. If they are features, save them as an array named vectors."
        )
    width, height = size
    allowed_lengths = {"rows": [width], "columns": [height], None: [width, height]}[order]
    if inferred_length in allowed_lengths:
        return inferred_length
    if inferred_length:
        setting = f"dataset.size={width}x{height}"
        if order:
            setting += f" with dataset.arrays.order={order}"
        raise UserError(
            f"{source}: {setting} would scramble the images, whose lines have {inferred_length} pixels. They are "
            f"{inferred_length}x{pixel_count // inferred_length} by rows, or "
            f"{pixel_count // inferred_length}x{inferred_length} by columns. Correct the setting, or the file."
        )
    if len(set(allowed_lengths)) > 1:
        raise UserError(f"{source}: the pixel order is unclear. Set dataset.arrays.order to rows or columns.")
    return allowed_lengths[0]


def _select_order(lines: Array, source: str, size: ImageSize | None) -> str:
    """Return the pixel order that a non-square `size` implies, or else the inferred one, or raise `UserError`."""
    _, line_count, line_length = lines.shape
    inferred_order = _infer_order(lines)
    choices = {
        "rows": f"--set dataset.arrays.order=rows for {line_length}x{line_count} images",
        "columns": f"--set dataset.arrays.order=columns for {line_count}x{line_length} images",
    }
    if size and line_count != line_length:
        implied_order = "rows" if line_length == size[0] else "columns"
        if inferred_order is None or inferred_order == implied_order:
            return implied_order
        raise UserError(
            f"{source}: at dataset.size={size[0]}x{size[1]} (width x height), the faces appear to lie on their side. "
            f"Swap the two numbers, or replace the size with {choices[inferred_order]}, or {choices[implied_order]}."
        )
    if inferred_order is None:
        raise UserError(
            f"{source}: the pixel order is unclear. Use {choices['rows']} (NumPy's default), "
            f"or {choices['columns']} (MATLAB's). Check the result with kpca-face data --sheet."
        )
    return inferred_order


def _infer_order(lines: Array) -> str | None:
    """Return the order that makes the mean face left-right symmetric, or None if the evidence is weak.

    The 32x32 MATLAB files of ORL and Yale need this, since a square size implies no order. Side lighting, as in
    Extended Yale B, can reverse the estimate, so it must hold both with and without illumination normalization.
    """
    with IMPORT_LOCK:
        from scipy.ndimage import gaussian_filter

    sample = _subsample_images(lines)
    sample -= sample.min()
    sigma = ILLUMINATION_SIGMA * math.sqrt(sample[0].size)
    illumination = gaussian_filter(sample, (0, sigma, sigma)) + ILLUMINATION_FLOOR * sample.mean() + EPSILON
    mean_faces = [sample.mean(axis=0), (sample / illumination).mean(axis=0)]
    margins = [_measure_symmetry(face) - _measure_symmetry(face.T) for face in mean_faces]
    if math.prod(margins) <= 0 or abs(sum(margins)) < MIN_SYMMETRY_MARGIN:
        return None
    return "rows" if sum(margins) > 0 else "columns"


def _measure_symmetry(image: Array) -> float:
    """Return Fisher's z of the correlation of the gradients with their mirror image, at the best vertical axis.

    The transform z = atanh(r) gives more weight to a difference between high correlations than between low ones.
    The axis is searched from 1/4 to 3/4 of the width. An upright face whose axis is outside the range scores lower than
    its transpose, and the axis of an uncropped Yale face can be at 1/3 of the width.
    """
    width = image.shape[1]
    best_correlation = -1.0
    for offset in range(width // AXIS_SEARCH_DIVISOR + 1):
        for window in (image[:, offset:], image[:, : width - offset]):
            horizontal = np.diff(window, axis=1)
            vertical = np.diff(window, axis=0)
            # A gradient that is constant across the whole image comes from lighting or background.
            horizontal -= horizontal.mean(axis=0, keepdims=True)
            vertical -= vertical.mean(axis=1, keepdims=True)
            # Mirroring keeps the sign of a vertical gradient, and reverses that of a horizontal one.
            agreement = (vertical * vertical[:, ::-1]).sum() - (horizontal * horizontal[:, ::-1]).sum()
            energy = (horizontal**2).sum() + (vertical**2).sum() + EPSILON
            best_correlation = max(best_correlation, float(agreement / energy))
    return math.atanh(np.clip(best_correlation, -MAX_CORRELATION, MAX_CORRELATION))


def _subsample_images(images: Array) -> Array:
    """Return a float32 copy of at most `MAX_SAMPLE_COUNT` evenly spaced `images`."""
    return images[:: 1 + len(images) // MAX_SAMPLE_COUNT].astype(np.float32)
