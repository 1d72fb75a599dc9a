"""The embedding of an ONNX network that the user supplies."""

import threading
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from kpca_face.engine.registry import Operator
from kpca_face.errors import KernelError
from kpca_face.utils.arrays import Array
from kpca_face.utils.progress import print_notice
from kpca_face.vision.digest import compute_network_digest
from kpca_face.vision.embedding import Embedding
from kpca_face.vision.network_input import (
    DEFAULT_MEAN,
    DEFAULT_SCALE,
    ChannelValues,
    InputFormat,
    InputSettings,
    NetworkSettingsError,
    has_normalization_nodes,
    list_input_formats,
)
from kpca_face.vision.runtime import open_session

_SESSION_LOCK = threading.Lock()  # Without it, concurrent threads would each open the network.
OPTIONAL_KEYS = ("channels", "layout", "size", "output")  # Their order is part of the cache key and the model format.


@dataclass(frozen=True)
class Network(Embedding):
    """An output of a user's network, whose input is ``(pixels - mean) / scale`` for pixels from 0 to 255.

    The image is converted to the size, channel count, axis order and type that the network's file declares.

    Attributes
    ----------
    path
        The ONNX file. It is not part of the cache key, so the file can be moved.
    sha256
        The result of `compute_network_digest`.
    mean, scale, channels, layout, size, output
        The config keys of these names, which docs/networks.md specifies.
    """

    path: Path
    sha256: str
    mean: ChannelValues
    scale: ChannelValues
    channels: str | None = None
    layout: str | None = None
    size: tuple[int, int] | None = None
    output: str | None = None

    def __repr__(self) -> str:
        """Return the key under which model files and the cache store the embeddings. It must not change."""
        values = {key: getattr(self, key) for key in ("sha256", "mean", "scale", *OPTIONAL_KEYS)}
        arguments = [f"{key}={value!r}" for key, value in values.items() if value is not None]
        return f"Network({', '.join(arguments)})"

    def embed_face(self, rgb: Array) -> Array:
        """Return the network's output for `rgb`, as a flat float32 vector.

        Raises
        ------
        KernelError
            If the network has changed since it was hashed, does not fit its settings, fails to run, or returns a value
            that is not finite.
        """
        try:
            with _SESSION_LOCK:
                runner = _get_runner(self, rgb.shape)
            embedding = runner.embed_image(rgb)
        except KernelError:
            raise
        except NetworkSettingsError as error:
            raise KernelError(f"{self.path} {error}") from None
        except Exception as error:  # onnxruntime's exceptions have no common base class.
            raise KernelError(f"{self.path} cannot be run as a network that takes one image: {error}") from None
        if not np.isfinite(embedding).all():
            raise KernelError(
                f"{self.path} returns NaN or infinity with mean = {self.mean} and scale = {self.scale}. "
                "Set them to the values that the network was trained with."
            )
        return embedding


class _NetworkRunner:
    """The session of `network`, with its input format resolved for RGB images of `image_shape`."""

    def __init__(self, network: Network, image_shape: tuple[int, ...]) -> None:
        self._session = _open_verified_session(network.path, network.sha256)
        self._settings = InputSettings(network.mean, network.scale, network.channels, network.layout, network.size)
        inputs = self._session.get_inputs()  # It omits the weights that old exporters list as inputs.
        if len(inputs) != 1:
            input_names = [input_spec.name for input_spec in inputs]
            raise NetworkSettingsError(f"has the inputs {input_names}. Export it with the image as its only input.")
        self._input_name = inputs[0].name
        self._output_names = [output_spec.name for output_spec in self._session.get_outputs()]
        self._output_name = network.output or self._output_names[0]
        if self._output_name not in self._output_names:
            raise NetworkSettingsError(
                f"has no output '{network.output}'. Set output to one of: {', '.join(self._output_names)}."
            )
        formats = list_input_formats(inputs[0].shape, inputs[0].type, network.layout)
        self._format = formats[0] if len(formats) == 1 else self._probe_formats(formats, image_shape)
        self._format.check_settings(self._settings)
        is_default = network.mean == DEFAULT_MEAN and network.scale == DEFAULT_SCALE
        if is_default and self._format.dtype != np.uint8 and has_normalization_nodes(network.path, self._input_name):
            print_notice(
                f"{network.path} begins by normalizing its input, so mean = {DEFAULT_MEAN} and scale = {DEFAULT_SCALE} "
                "probably normalize it twice. If it takes pixels in 0..255, set mean to 0 and scale to 1."
            )

    def embed_image(self, rgb: Array) -> Array:
        """Return the output for `rgb` as a flat float32 vector, whether or not the output has a batch axis."""
        try:
            output = self._run_session(self._format, rgb)
        except Exception as error:
            if self._format.get_fixed_length("h") and self._format.get_fixed_length("w"):
                raise
            raise NetworkSettingsError(
                f"declares no image size, and fails on this one. Set size to the WIDTHxHEIGHT of its training: {error}"
            ) from None
        embedding = output.reshape(self._format.get_fixed_length("n") or 1, -1)[0]
        if embedding.size == 1:
            raise NetworkSettingsError(
                f"returns one number as '{self._output_name}', which is not an embedding. "
                f"Set output to a vector. Its outputs are: {', '.join(self._output_names)}."
            )
        return embedding.astype(np.float32)

    def _run_session(self, input_format: InputFormat, rgb: Array) -> Array:
        """Return the selected output for `rgb`, which is passed in `input_format`."""
        tensor = input_format.build_tensor(rgb, self._settings)
        [output] = self._session.run([self._output_name], {self._input_name: tensor})
        return output

    def _probe_formats(self, formats: list[InputFormat], image_shape: tuple[int, ...]) -> InputFormat:
        """Return the one of `formats` in which the network runs. The names of the dimensions break a tie."""
        blank_image = np.zeros(image_shape, np.uint8)
        accepted_formats = []
        errors = []
        for candidate in formats:
            try:
                self._run_session(candidate, blank_image)
            except Exception as error:
                errors.append(error)
            else:
                accepted_formats.append(candidate)
        if len(accepted_formats) == 1:
            return accepted_formats[0]
        named_formats = [candidate for candidate in accepted_formats if candidate.matches_dimension_names()]
        if len(named_formats) == 1:
            return named_formats[0]
        choices = ", ".join(candidate.layout for candidate in accepted_formats or formats)
        if accepted_formats:
            raise NetworkSettingsError(
                f"does not declare which axis holds the channels. Set layout to one of: {choices}."
            )
        raise NetworkSettingsError(
            f"fails in each of the layouts {choices}. "
            f"Set layout, and size to the WIDTHxHEIGHT of its training: {errors[0]}"
        )


def make_network_operator(name: str, path: Path, mean: ChannelValues, scale: ChannelValues, **options: Any) -> Operator:
    """Return the operator by which a kernel expression uses the network at `path` as the feature `name`.

    `mean`, `scale` and `options`, whose keys are among `OPTIONAL_KEYS`, are the attributes of `Network`. Its files are
    hashed now, but it is opened on first use.

    Raises
    ------
    KernelError
        If `path` or one of its external weight files does not exist.
    """
    if not path.is_file():
        raise KernelError(f"networks.{name}: there is no file {path}. Set networks.{name}.path to an ONNX file.")
    set_options = {key: value for key, value in options.items() if value is not None}
    return _get_operator(name, path, compute_network_digest(path), mean, scale, **set_options)


@cache
def _get_operator(name: str, *arguments: Any, **options: Any) -> Operator:
    """Return one shared operator per set of `Network` arguments, because `partial` objects compare by identity."""
    return Operator("descriptor", name, partial(Network, *arguments, **options), is_input=True)


@cache
def _get_runner(network: Network, image_shape: tuple[int, ...]) -> _NetworkRunner:
    """Return one shared runner per network and image shape."""
    return _NetworkRunner(network, image_shape)


@cache
def _open_verified_session(path: Path, sha256: str) -> Any:
    """Open the network once, and then check that its files still have the digest `sha256`."""
    session = open_session(str(path))
    if compute_network_digest(path) != sha256:
        raise KernelError(f"{path} changed after it was loaded. Run the command again.")
    return session
