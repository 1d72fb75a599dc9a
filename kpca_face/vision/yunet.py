"""Inference with the YuNet face detector (Wu, Peng and Yu 2023) on one image, and the decoding of its outputs."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kpca_face.utils.arrays import Array
from kpca_face.vision.alignment import Detection
from kpca_face.vision.model_zoo import YUNET

HIGH_CONFIDENCE_SCORE = 0.88  # Typical of an unoccluded frontal face.
MAX_SCORE_GAP = 0.2  # A box that scores more than this below the best box of a face is excluded from their average.
MERGE_DISTANCE = 0.3  # Between box centers, in widths of the best box.
INPUT_SIZE_MULTIPLE = 32  # The stride of the coarsest detection head.
SEPIA_GAINS = np.array([0.8, 0.94, 1.2], np.float32)[:, None, None]  # Blue, green and red.
GRAYSCALE_SAMPLE_STEP = 4


class _CandidateBoxes(NamedTuple):
    """The predictions of single grid cells, before they are merged."""

    scores: Array  # Shape (box_count,).
    points: Array  # Shape (box_count, 7), in the layout of `Detection.points`.


def run_yunet(
    rgb: Array, min_score: float, padding: int = 0, *, include_tiny_faces: bool = False
) -> Iterator[Detection]:
    """Return the faces that YuNet detects in `rgb`, in descending order of score.

    YuNet relies on skin color, and misses profiles and occluded faces in grayscale. A grayscale image is therefore
    tinted sepia, unless it has a high-confidence face without the tint and `include_tiny_faces` is false. The tint
    raises all scores, so they are squared to compensate.

    Parameters
    ----------
    rgb : uint8 array of shape (height, width, 3)
    min_score
        The minimum score of a box. With `include_tiny_faces` it applies before squaring, because the caller verifies
        tiny faces.
    padding
        The width of a black border that is added to each side. The returned coordinates exclude it.
    include_tiny_faces
        Whether to use the context-free head as well, which detects isolated tiny faces.

    Notes
    -----
    Of 72 faces of 60 pixels in grayscale 24-megapixel images, 70 are detected with the tint and 63 without it
    (``benchmarks/detector_passes.py``).
    """
    input_tensor = _build_input_tensor(rgb, padding)
    origin = padding * (1 + 1j)
    is_grayscale = _is_grayscale(rgb)
    if not (is_grayscale and include_tiny_faces):
        scores, points = _predict_boxes(input_tensor, min_score, include_tiny_faces)
        if not is_grayscale or any(scores >= HIGH_CONFIDENCE_SCORE):
            return _merge_boxes(scores, points - origin)

    min_sepia_score = min_score if include_tiny_faces else math.sqrt(min_score)
    scores, points = _predict_boxes(input_tensor * SEPIA_GAINS, min_sepia_score, include_tiny_faces)
    return _merge_boxes(scores**2, points - origin)


def _is_grayscale(rgb: Array) -> bool:
    """Return whether the red and blue channels are equal on a sparse grid of pixels."""
    sample = rgb[::GRAYSCALE_SAMPLE_STEP, ::GRAYSCALE_SAMPLE_STEP]
    red = sample[..., 0]
    blue = sample[..., 2]
    return np.array_equal(red, blue)


def _build_input_tensor(rgb: Array, padding: int) -> Array:
    """Return `rgb` as a zero-padded BGR tensor of shape (1, 3, height, width), with values from 0 to 255."""
    height, width = rgb.shape[:2]
    padded_height = INPUT_SIZE_MULTIPLE * math.ceil((height + 2 * padding) / INPUT_SIZE_MULTIPLE)
    padded_width = INPUT_SIZE_MULTIPLE * math.ceil((width + 2 * padding) / INPUT_SIZE_MULTIPLE)
    tensor = np.zeros((1, 3, padded_height, padded_width), np.float32)
    tensor[0, ::-1, padding : padding + height, padding : padding + width] = rgb.transpose(2, 0, 1)
    return tensor


def _predict_boxes(input_tensor: Array, min_score: float, use_context_free_head: bool) -> _CandidateBoxes:
    """Run the network, and return the boxes of all heads that score at least `min_score`.

    The context-free head, which detects isolated tiny faces, is included only if `use_context_free_head`.
    """
    *head_outputs, context_free_output = YUNET.get_session().run(None, {"input": input_tensor})
    if use_context_free_head:
        head_outputs.append(context_free_output)
    input_width = input_tensor.shape[3]
    boxes_by_head = [_decode_head(output[0], input_width, min_score) for output in head_outputs]
    return _CandidateBoxes(
        scores=np.concatenate([boxes.scores for boxes in boxes_by_head]),
        points=np.concatenate([boxes.points for boxes in boxes_by_head]),
    )


def _decode_head(output: Array, input_width: int, min_score: float) -> _CandidateBoxes:
    """Convert one head's `output`, of shape (16, rows, columns), to boxes in input pixels."""
    # Channels 0 and 1 are logits. The score is the geometric mean of their sigmoids, (1 + tanh(logit / 2)) / 2.
    logits = output[:2]
    doubled_sigmoids = 1 + np.tanh(logits / 2)
    scores = np.sqrt(doubled_sigmoids.prod(axis=0)) / 2
    column_count = scores.shape[1]
    cell_indices = np.flatnonzero(scores >= min_score)
    rows, columns = np.divmod(cell_indices, column_count)

    # The other channels are (x, y) pairs in cell units: the box center, the log of the box size, and five landmarks.
    x_values = output[2::2, rows, columns].T.astype(float)
    y_values = output[3::2, rows, columns].T.astype(float)
    offsets = x_values + 1j * y_values
    centers = offsets[:, 0]
    log_widths = x_values[:, 1]
    log_heights = y_values[:, 1]
    facial_landmarks = offsets[:, 2:]
    half_diagonals = (np.exp(log_widths) + 1j * np.exp(log_heights)) / 2
    points = np.column_stack([centers - half_diagonals, centers + half_diagonals, facial_landmarks])

    cell_origins = columns + 1j * rows
    stride = input_width / column_count
    return _CandidateBoxes(scores[rows, columns], (points + cell_origins[:, None]) * stride)


def _merge_boxes(scores: Array, points: Array) -> Iterator[Detection]:
    """Yield one detection per face by weighted non-maximum suppression, which sets `scores` to 0 in place."""
    centers = points[:, :2].mean(axis=1)
    widths = (points[:, 1] - points[:, 0]).real
    while scores.any():
        best_index = scores.argmax()
        distances = abs(centers - centers[best_index])
        is_same_face = (distances < MERGE_DISTANCE * widths[best_index]) & (scores > 0)
        is_averaged = is_same_face & (scores >= scores[best_index] - MAX_SCORE_GAP)
        yield Detection(scores[best_index], np.average(points[is_averaged], axis=0, weights=scores[is_averaged]))
        scores[is_same_face] = 0
