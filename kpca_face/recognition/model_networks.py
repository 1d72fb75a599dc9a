"""Locating and verifying the networks that a saved model depends on, which its file does not contain."""

from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from kpca_face.config import schema
from kpca_face.config.method_specs import build_network_operator
from kpca_face.engine.registry import Operator
from kpca_face.errors import UserError
from kpca_face.recognition.model_schema import FACE_DETECTOR_KEY
from kpca_face.recognition.recognizer import Recognizer
from kpca_face.vision.custom_network import Network
from kpca_face.vision.embedding import Sface
from kpca_face.vision.model_zoo import YUNET


def locate_custom_networks(config: dict[str, Any], model_path: Path) -> list[Operator]:
    """Return an operator for each network in a model's stored `config`.

    A network that is missing from its stored path is looked for beside `model_path`, and its path in `config` is
    updated in place.

    Raises
    ------
    UserError
        If a network is in neither location.
    """
    operators = []
    for name, network in config.get("networks", {}).items():
        if not Path(network["path"]).is_file():
            filename = PureWindowsPath(network["path"]).name  # This class accepts both path separators.
            sibling_path = model_path.absolute().with_name(filename)
            if not sibling_path.is_file():
                raise UserError(f"{model_path} needs the network {network['path']}. Put it there, or beside the model.")
            network["path"] = str(sibling_path)
        operators.append(build_network_operator(name, schema.Network.model_validate(network)))
    return operators


def get_network_digests(recognizer: Recognizer) -> dict[str, str]:
    """Return the SHA-256 of each network that `recognizer` runs, by name."""
    digests = {}
    for call in recognizer.model.kernel.expression.calls:
        if not call.operator.is_input:
            continue
        feature = call.operator()
        if isinstance(feature, Sface | Network):
            digests[call.operator.name] = feature.sha256
    if recognizer.preprocessor.align:
        digests[FACE_DETECTOR_KEY] = YUNET.sha256
    return digests


def require_same_networks(recognizer: Recognizer, stored_digests: Mapping[str, str], model_path: Path) -> None:
    """Raise `UserError` if a network of `recognizer` differs from the one that it was trained with."""
    for name, digest in get_network_digests(recognizer).items():
        if stored_digests[name] != digest:
            raise UserError(f"{model_path} was made with another network as {name}. Use that network, or train again.")
