"""Conversion between a fitted classifier and its arrays and header fields in a model file."""

from collections.abc import Mapping

import numpy as np

from kpca_face.engine.classifier_base import Classifier, ComponentClassifier
from kpca_face.engine.components import Components
from kpca_face.engine.features.base import PIXELS
from kpca_face.engine.fusion import FusedClassifier, Fusion, get_joint_classifier
from kpca_face.engine.registry import REGISTRY, Operator
from kpca_face.engine.ridge import KernelRidge
from kpca_face.engine.spectrum import Spectrum
from kpca_face.recognition.feature_keys import format_feature_key
from kpca_face.recognition.gallery import Gallery
from kpca_face.recognition.model_schema import ArrayKey, FusionHeader, ModelHeader, format_term_prefix
from kpca_face.recognition.shortlist import DeferredClassifier
from kpca_face.utils.arrays import Array


def get_classifier_arrays(classifier: Classifier) -> dict[str, Array]:
    """Return the fitted arrays of `classifier`. A deferred one, or a method without a kernel, has none."""
    if isinstance(classifier, FusedClassifier):
        arrays = get_classifier_arrays(classifier.joint_classifier)
        for index, term_classifier in enumerate(classifier.term_classifiers):
            for key, array in get_classifier_arrays(term_classifier).items():
                arrays[format_term_prefix(index) + key] = array
        return arrays
    if isinstance(classifier, KernelRidge):
        return {
            ArrayKey.KERNEL_MEANS: classifier.kernel_means,
            ArrayKey.DUAL_COEFFICIENTS: classifier.dual_coefficients,
        }
    if not isinstance(classifier, ComponentClassifier):
        return {}
    components = classifier.components
    component_count = components.training_projections.shape[1]
    return {
        ArrayKey.KERNEL_MEANS: components.kernel_means,
        ArrayKey.COMPONENT_COEFFICIENTS: components.coefficients,
        ArrayKey.TRAINING_PROJECTIONS: components.training_projections,
        ArrayKey.EIGENVALUES: components.spectrum.eigenvalues[:component_count],
    }


def get_total_variance(classifier: Classifier) -> float | None:
    """Return the total variance of the components of `classifier`, or None if it has none."""
    joint_classifier = get_joint_classifier(classifier)
    if isinstance(joint_classifier, ComponentClassifier):
        return joint_classifier.components.spectrum.total_variance
    return None


def build_fusion_header(classifier: Classifier) -> FusionHeader | None:
    """Return the score fusion of `classifier` as it is stored, or None if it has none."""
    if not isinstance(classifier, FusedClassifier):
        return None
    return FusionHeader(
        rule_name=classifier.fusion.rule.name,
        parameters=dict(classifier.fusion.parameters),
        weights=classifier.fusion.weights.tolist(),
        total_variances=[get_total_variance(term_classifier) for term_classifier in classifier.term_classifiers],
    )


def restore_classifier(
    operator: Operator, header: ModelHeader, arrays: Mapping[str, Array], gallery: Gallery
) -> Classifier:
    """Return the classifier from its stored `arrays`, or refit a method without a kernel on the images in `gallery`."""
    labels = arrays[ArrayKey.LABELS]
    if header.shortlist:
        return DeferredClassifier(labels)
    if operator.kind == "method":
        width, height = header.size
        images = gallery.vectors[format_feature_key(PIXELS)].reshape(-1, height, width)
        return operator(images, labels, **header.classifier_parameters)

    def restore_kernel_classifier(prefix: str, total_variance: float | None) -> Classifier:
        """Return the classifier whose array names start with `prefix`."""
        kernel_means = arrays[prefix + ArrayKey.KERNEL_MEANS]
        if prefix + ArrayKey.DUAL_COEFFICIENTS in arrays:
            return KernelRidge(kernel_means, arrays[prefix + ArrayKey.DUAL_COEFFICIENTS], labels)
        if total_variance is None:
            raise ValueError("its header has no total_variance")
        spectrum = Spectrum(arrays[prefix + ArrayKey.EIGENVALUES], total_variance)
        coefficients = arrays[prefix + ArrayKey.COMPONENT_COEFFICIENTS]
        components = Components(spectrum, kernel_means, coefficients, arrays[prefix + ArrayKey.TRAINING_PROJECTIONS])
        return operator(components, labels, **header.classifier_parameters)

    classifier = restore_kernel_classifier("", header.total_variance)
    if header.fusion is None:
        return classifier
    term_classifiers = [
        restore_kernel_classifier(format_term_prefix(index), total_variance)
        for index, total_variance in enumerate(header.fusion.total_variances)
    ]
    rule = REGISTRY["fusion rule"][header.fusion.rule_name]
    fusion = Fusion(rule, header.fusion.parameters, np.array(header.fusion.weights))
    return FusedClassifier(classifier, term_classifiers, fusion)
