"""The checks of a config that involve several keys, or that require its parsed methods."""

from kpca_face.config.method_specs import MAX_COMPONENTS_COLUMN
from kpca_face.config.schema import Config, Method
from kpca_face.config.section import ConfigKeyError
from kpca_face.config.sweep_validation import SHARED_AXES, check_component_limits, check_sweep_axes
from kpca_face.config.sweep_variants import build_sweep_variants
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.errors import KernelError, format_suggestion

MAX_METHOD_NAME_LENGTH = 100
RESERVED_PARAMETER_NAMES = frozenset(
    [
        *Method.model_fields,
        *SHARED_AXES,
        *("method", "split", "correct", "total", "note", "seconds"),
        MAX_COMPONENTS_COLUMN,
        *("tuned_threshold", "tuned_components"),
    ]
)


def check_config(config: Config) -> None:
    """Raise `ConfigKeyError` for the first method, group or sweep axis that is inconsistent with the other keys."""
    if config.split.is_verification:
        _check_verification(config)
    check_component_limits(config)  # This comes first, because building a method spec converts them to integers.
    specs = []
    for name in config.methods:
        try:
            _check_method_name(name)
            for spec in build_sweep_variants(config, name):
                _check_method_spec(spec)
                specs.append(spec)
        except KernelError as error:
            raise ConfigKeyError(["methods", name], str(error)) from None
    check_sweep_axes(config, specs)
    if config.reference is not None and config.reference not in config.methods:
        suggestion = format_suggestion(config.reference, config.methods)
        raise ConfigKeyError(["reference"], f"there is no method '{config.reference}'. {suggestion}")


def _check_verification(config: Config) -> None:
    """Reject groups, complete methods and fusion, which apply to identification only."""
    if config.groups:
        raise ConfigKeyError(["groups"], "a pair belongs to no one group. Use a file of pairs for each condition.")
    for name, method in config.methods.items():
        if method.method:
            message = f"the method {method.method} only names people, so it cannot score pairs"
            raise ConfigKeyError(["methods", name], message)
        if method.fusion:
            raise ConfigKeyError(
                ["methods", name, "fusion"],
                "it combines the scores of enrolled people, but split.kind = pairs compares two images with no "
                "classifier. Remove fusion.",
            )


def _check_method_name(name: str) -> None:
    """Reject a `name` that does not fit in a table cell."""
    if not name.strip() or len(name) > MAX_METHOD_NAME_LENGTH or not name.isprintable():
        raise KernelError(f"a method's name must be one line of 1 to {MAX_METHOD_NAME_LENGTH} characters")


def _check_method_spec(spec: MethodSpec) -> None:
    """Reject reserved parameter names, invalid values and conflicting options in `spec`."""
    for name in spec.parameters:
        is_estimator_parameter = name == "components" and spec.is_external_estimator
        if name in RESERVED_PARAMETER_NAMES and not is_estimator_parameter:
            raise KernelError(f"'{name}' already has a meaning. Give the parameter another name.")
    spec.validate_parameters()
    if not spec.center and spec.classifier.name != "ridge":
        raise KernelError(f"{spec.classifier.name} needs centered components. Set centre to true, or use ridge.")
    for name in spec.parameter_grid:
        if spec.weight_learner and spec.expression.is_weight(name):
            raise KernelError(
                f"{name} cannot be both tuned and learned. Remove tune, or weights: {spec.weight_learner.name}."
            )
