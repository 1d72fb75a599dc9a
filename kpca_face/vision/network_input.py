"""The input tensor of a user's ONNX network, from what its file declares and what its config adds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from kpca_face.errors import UserError
from kpca_face.utils.arrays import Array

type ChannelValues = float | tuple[float, ...]  # One value for all channels, or one per channel.

DEFAULT_MEAN = 127.5
DEFAULT_SCALE = 127.5
COLOR_CHANNEL_COUNT = 3
LAYOUTS = ("nchw", "nhwc", "chw", "hwc", "nhw")  # The axes: batch, channels, height and width.
DTYPE_BY_ONNX_TYPE = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}
VALUE_PRESERVING_OPERATIONS = ("Identity", "Cast", "Transpose")
AXIS_BY_DIMENSION_NAME = {
    **dict.fromkeys(("n", "batch", "batch_size"), "n"),
    **dict.fromkeys(("c", "channel", "channels", "num_channels"), "c"),
    **dict.fromkeys(("h", "height"), "h"),
    **dict.fromkeys(("w", "width"), "w"),
}


class NetworkSettingsError(UserError):
    """A network does not fit its settings. The message is a predicate, to follow the network's path."""


@dataclass(frozen=True)
class InputSettings:
    """The keys of a network's config that describe its input. None means that a key is not set."""

    mean: ChannelValues
    scale: ChannelValues
    channels: str | None
    layout: str | None
    size: tuple[int, int] | None


@dataclass(frozen=True)
class InputFormat:
    """One interpretation of a network's input.

    Attributes
    ----------
    layout
        One of `LAYOUTS`.
    dimensions
        For each axis of `layout`, the declared length, or a name or None if it is dynamic.
    dtype
        The NumPy type of the tensor.
    """

    layout: str
    dimensions: tuple[int | str | None, ...]
    dtype: Any

    def get_fixed_length(self, axis: str) -> int | None:
        """Return the length of `axis`, which is 1 if `layout` lacks it, or None if it is dynamic."""
        if axis not in self.layout:
            return 1
        dimension = self.dimensions[self.layout.index(axis)]
        if isinstance(dimension, int) and dimension > 0:
            return dimension
        return None

    def matches_dimension_names(self) -> bool:
        """Return whether no dimension has the usual name of another axis."""
        return all(
            AXIS_BY_DIMENSION_NAME.get(str(dimension).lower(), axis) == axis
            for axis, dimension in zip(self.layout, self.dimensions, strict=True)
        )

    def check_settings(self, settings: InputSettings) -> None:
        """Raise `NetworkSettingsError` if `settings` contradict this format."""
        for axis, length in zip("wh", settings.size or (), strict=False):
            if self.get_fixed_length(axis) not in (None, length):
                raise NetworkSettingsError(
                    f"has the input shape {list(self.dimensions)}, which size = {settings.size} contradicts. "
                    "Remove size."
                )
        has_channel_values = isinstance(settings.mean, tuple) or isinstance(settings.scale, tuple)
        if has_channel_values and self.get_fixed_length("c") == 1:
            raise NetworkSettingsError("takes one gray channel. Set mean and scale to one number each.")
        is_normalization_set = settings.mean not in (0, DEFAULT_MEAN) or settings.scale not in (1, DEFAULT_SCALE)
        if is_normalization_set and self.dtype == np.uint8:
            raise NetworkSettingsError(
                f"takes uint8 pixels from 0 to 255, to which mean = {settings.mean} and scale = {settings.scale} "
                "cannot be applied. Remove both keys."
            )

    def build_tensor(self, rgb: Array, settings: InputSettings) -> Array:
        """Return the input for `rgb`, of shape (height, width, 3). It is repeated to fill a fixed batch size."""
        image = Image.fromarray(rgb).convert("L" if self.get_fixed_length("c") == 1 else "RGB")
        default_width, default_height = settings.size or image.size
        size = (self.get_fixed_length("w") or default_width, self.get_fixed_length("h") or default_height)
        resized: Array = np.asarray(image.resize(size, Image.Resampling.BILINEAR))
        pixels: Array = np.atleast_3d(resized)
        if settings.channels == "bgr":
            pixels = pixels[:, :, ::-1]
        if self.dtype != np.uint8:
            pixels = (pixels.astype(np.float64) - settings.mean) / settings.scale
        batch: Array = np.array([pixels] * (self.get_fixed_length("n") or 1), self.dtype)
        tensor: Array = np.einsum(f"nhwc->{self.layout}", batch)  # An axis that is dropped has length 1.
        return np.ascontiguousarray(tensor)


def has_normalization_nodes(path: Path, input_name: str) -> bool:
    """Return whether the graph at `path` begins by shifting and scaling `input_name`, as exports from MXNet do."""
    import onnx

    try:
        graph = onnx.load_model_from_string(path.read_bytes()).graph
    except Exception:  # Not ONNX protobuf, but a format that onnxruntime has opened.
        return False
    operations = []
    tensor_name = input_name
    for node in graph.node:  # ONNX stores the nodes in topological order.
        if tensor_name in node.input:
            tensor_name = node.output[0]
            if node.op_type not in VALUE_PRESERVING_OPERATIONS:
                operations.append(node.op_type)
    return operations[:2] in (["Sub", "Mul"], ["Sub", "Div"])


def list_input_formats(shape: list[Any], onnx_type: str, layout: str | None) -> list[InputFormat]:
    """Return the interpretations of an input that has this declared `shape` and `onnx_type`.

    There is one if `layout` is set, or if an axis has a fixed length of 1 or 3 where channels can be.

    Raises
    ------
    NetworkSettingsError
        If the input cannot hold an image, or not in `layout`.
    """
    if onnx_type not in DTYPE_BY_ONNX_TYPE:
        raise NetworkSettingsError(f"takes a {onnx_type}. Export it with one of: {', '.join(DTYPE_BY_ONNX_TYPE)}.")
    dimensions = tuple(shape) or (None,) * len(layout or "nchw")  # onnxruntime reports an undeclared shape as [].
    formats = [
        InputFormat(name, dimensions, DTYPE_BY_ONNX_TYPE[onnx_type]) for name in LAYOUTS if len(name) == len(dimensions)
    ]
    formats = [candidate for candidate in formats if candidate.get_fixed_length("c") in (None, 1, COLOR_CHANNEL_COUNT)]
    if not formats:
        raise NetworkSettingsError(
            f"has the input shape {shape}, which is not an image with 1 or 3 channels. "
            f"Export it with one of the layouts {', '.join(LAYOUTS)}."
        )
    if layout:
        choices = [candidate.layout for candidate in formats]
        if layout not in choices:
            raise NetworkSettingsError(
                f"has the input shape {shape}, which layout = {layout} contradicts. Choose from: {', '.join(choices)}."
            )
        return [formats[choices.index(layout)]]
    for candidate in formats:
        if "c" in candidate.layout and candidate.get_fixed_length("c"):
            return [candidate]
    return formats
