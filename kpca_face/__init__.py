"""Face recognition experiments by kernel PCA with combined kernels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kpca_face.errors import UserError
from kpca_face.version import __version__

if TYPE_CHECKING:
    from kpca_face.api.comparison import ComparisonResults, compare_results
    from kpca_face.api.experiments import run
    from kpca_face.api.face_comparison import extract_embeddings, verify_pair
    from kpca_face.api.inputs import load_faces
    from kpca_face.api.models import inspect_model, load_model, train, update
    from kpca_face.api.results import Results
    from kpca_face.datasets.face_set import FaceSet
    from kpca_face.plugins.registration import classifier, feature, kernel, method, weight_learner
    from kpca_face.recognition.inspection import ModelSummary
    from kpca_face.recognition.pair_verification import Verification
    from kpca_face.recognition.photo_reader import Unreadable
    from kpca_face.recognition.recognizer import Answer, Recognizer

__all__ = [
    "Answer",
    "ComparisonResults",
    "FaceSet",
    "ModelSummary",
    "Recognizer",
    "Results",
    "Unreadable",
    "UserError",
    "Verification",
    "__version__",
    "classifier",
    "compare_results",
    "extract_embeddings",
    "feature",
    "inspect_model",
    "kernel",
    "load_faces",
    "load_model",
    "method",
    "run",
    "train",
    "update",
    "verify_pair",
    "weight_learner",
]
_MODULES_BY_NAME = {
    "Answer": "recognition.recognizer",
    "ComparisonResults": "api.comparison",
    "FaceSet": "datasets.face_set",
    "ModelSummary": "recognition.inspection",
    "Recognizer": "recognition.recognizer",
    "Results": "api.results",
    "Unreadable": "recognition.photo_reader",
    "Verification": "recognition.pair_verification",
    "classifier": "plugins.registration",
    "compare_results": "api.comparison",
    "extract_embeddings": "api.face_comparison",
    "feature": "plugins.registration",
    "inspect_model": "api.models",
    "kernel": "plugins.registration",
    "load_faces": "api.inputs",
    "load_model": "api.models",
    "method": "plugins.registration",
    "run": "api.experiments",
    "train": "api.models",
    "update": "api.models",
    "verify_pair": "api.face_comparison",
    "weight_learner": "plugins.registration",
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that the command line starts without importing NumPy."""
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module 'kpca_face' has no attribute '{name}'")
    return getattr(import_module(f"kpca_face.{_MODULES_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    """Return the public names, including those that are not imported yet."""
    return list(__all__)
