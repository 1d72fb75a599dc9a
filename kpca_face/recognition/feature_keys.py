"""The text under which a model file stores each feature's vectors.

Every key is part of the model format. They are written out here, so that renaming a class or a field cannot change one.
"""

from collections.abc import Iterable

from kpca_face.engine.features.base import Feature, InputFeature
from kpca_face.engine.features.filters import Equalize, Resize, TanTriggs
from kpca_face.engine.features.gabor import Gabor
from kpca_face.engine.features.hog import Hog
from kpca_face.engine.features.lbp import Lbp, LbpHistograms
from kpca_face.engine.features.patches import NormalizedPatches
from kpca_face.plugins.kernels import PluginFeature
from kpca_face.recognition.thumbnail import Thumbnail
from kpca_face.vision.custom_network import Network
from kpca_face.vision.embedding import MAX_VIEWS, Sface, SfaceQuality


def format_feature_key(feature: Feature) -> str:
    """Return the key of `feature` in a model file, such as ``Equalize(source=Stored(name='pixels'))``.

    Raises
    ------
    TypeError
        If the feature's class has no key. Add one here for each new built-in feature.
    """
    if isinstance(feature, SfaceQuality):
        return f"SfaceQuality({format_feature_key(feature.embedding)})"
    if isinstance(feature, Network):
        return repr(feature)  # `Network.__repr__` writes the key out, and omits the settings that are not set.
    if isinstance(feature, PluginFeature):
        plugin_key = f"Plugin(name={feature.plugin.name!r}, arguments={feature.plugin.arguments!r})"
        return f"PluginFeature(source={format_feature_key(feature.source)}, plugin={plugin_key})"
    if isinstance(feature, Sface) and feature.views == 1:
        return _format_call("Sface", sha256=feature.sha256)
    if type(feature) not in _STORED_FIELDS:
        raise TypeError(f"{type(feature).__name__} has no key in the model format")
    stored_name, field_names = _STORED_FIELDS[type(feature)]
    return _format_call(stored_name, **{name: getattr(feature, name) for name in field_names})


def find_stored_embeddings(keys: Iterable[str]) -> list[Feature]:
    """Return the SFace embeddings that `keys` name, in their order."""
    embeddings = {format_feature_key(embedding): embedding for embedding in map(Sface, range(1, MAX_VIEWS + 1))}
    return [embeddings[key] for key in keys if key in embeddings]


# Each class's stored name and stored fields, in their stored order.
_STORED_FIELDS: dict[type[Feature], tuple[str, list[str]]] = {
    InputFeature: ("Stored", ["name"]),
    Resize: ("Working", ["source"]),
    Thumbnail: ("Miniature", ["source"]),
    Equalize: ("Equalize", ["source"]),
    TanTriggs: ("TanTriggs", ["source", "gamma", "inner", "outer"]),
    Lbp: ("Lbp", ["source", "rows", "columns", "radius"]),
    LbpHistograms: ("LbpHistograms", ["source", "rows", "columns", "radius"]),
    Hog: ("Hog", ["source", "rows", "columns", "orientations"]),
    Gabor: ("Gabor", ["source", "rows", "columns", "scales", "orientations"]),
    NormalizedPatches: ("Patches", ["source", "rows", "columns"]),
    Sface: ("Sface", ["sha256", "views"]),
}


def _format_call(stored_name: str, /, **fields: object) -> str:
    """Return ``stored_name(field=value, ...)``, with the key of any value that is a feature."""
    arguments = []
    for name, value in fields.items():
        text = format_feature_key(value) if isinstance(value, Feature) else repr(value)
        arguments.append(f"{name}={text}")
    return f"{stored_name}({', '.join(arguments)})"
