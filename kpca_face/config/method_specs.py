"""Conversion of a config's methods to the engine's method specs."""

from dataclasses import replace
from typing import Any

from kpca_face.config.schema import Config, Network
from kpca_face.config.swept_parameters import get_axes_by_key, list_swept_parameters
from kpca_face.config.tunable_values import is_tuned
from kpca_face.config.tuning_grids import apply_parameter_values, build_selection_grid
from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.expression.tree import Expression, Parameter
from kpca_face.engine.features.base import make_stored_input_operator
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.registry import REGISTRY, Operator
from kpca_face.engine.spectrum import ComponentSelection
from kpca_face.errors import KernelError
from kpca_face.vision.custom_network import OPTIONAL_KEYS, make_network_operator
from kpca_face.vision.embedding import Embedding

MAX_COMPONENTS_COLUMN = "max_components"  # for a swept `components`, whose own column holds the number retained


def build_method_specs(config: Config) -> list[MethodSpec]:
    """Return the spec of each method in `config`, in order."""
    return [build_method_spec(config, name) for name in config.methods]


def build_method_spec(config: Config, name: str) -> MethodSpec:
    """Return the spec of the method `name`, with the defaults of `config` applied.

    A swept parameter is set to `auto`, and a tuned parameter to the first candidate to evaluate.
    """
    method = config.methods[name]
    if method.method:
        classifier = REGISTRY["method"][method.method]
        landmarks = None
    else:
        classifier = REGISTRY["classifier"][method.classifier or config.classifier]
        landmarks = method.landmarks or config.landmarks
    spec = MethodSpec(
        parse_expression(method.kernel, _list_input_operators(config)) if method.kernel else Expression(()),
        selections=list_component_selections(config, name),
        classifier=classifier,
        balance=method.balance or method.fusion is not None,
        weight_learner=REGISTRY["weight learner"].get(method.weights),
        fusion_rule=REGISTRY["fusion rule"][method.fusion] if method.fusion else None,
        mirror=method.mirror,
        center=method.centre,
        landmarks=landmarks,
        seed=config.split.seed,
        name=name,
    )
    values = _collect_parameter_values(config, spec)
    for key, value in values.items():
        check_boolean_value(spec.parameters[key][0], value)
    spec = apply_parameter_values(spec, values)
    selection_grid = build_selection_grid(config, name)
    spec = spec.copy_with_settings({key: candidates[-1] for key, candidates in selection_grid.items()})
    return replace(spec, parameter_grid={**spec.parameter_grid, **selection_grid})


def list_component_selections(config: Config, name: str) -> tuple[ComponentSelection, ...]:
    """Return each combination of a component limit and a variance threshold that applies to the method `name`.

    A tuned threshold or limit is represented by its largest candidate, which is also its initial value.
    """
    method = config.methods[name]
    sweep = config.sweep or {}
    selection_grid = build_selection_grid(config, name)
    if "threshold" in selection_grid:
        thresholds = tuple(selection_grid["threshold"][-1:])
    elif method.threshold and not sweep.get("threshold") and not is_tuned(method.threshold):
        thresholds = method.threshold
    else:
        thresholds = config.thresholds

    components = method.components or config.components
    component_limits: list[int | None]
    if "components" in selection_grid:
        component_limits = [int(selection_grid["components"][-1])]
    elif sweep.get("components") and not method.method:
        component_limits = [int(limit) for limit in sweep["components"] or ()]
    else:
        component_limits = [None if is_tuned(components) else components]
    return tuple(ComponentSelection(threshold, limit) for limit in component_limits for threshold in thresholds)


def check_boolean_value(parameter: Parameter, value: Any) -> None:
    """Raise `KernelError` if the config `value` is a bool or lists bools to tune, but `parameter` is numeric."""
    match value:
        case bool(flag) | {"tune": [bool(flag), *_]} if not parameter.spec.is_boolean:
            raise KernelError(f"{parameter.name} must be a number, not {str(flag).lower()}")


def needs_color(config: Config) -> bool:
    """Return whether any method of `config` uses a network, which reads color images."""
    return any(isinstance(feature, Embedding) for spec in build_method_specs(config) for feature in spec.features)


def build_network_operator(name: str, network: Network) -> Operator:
    """Return the operator of the config section `network`, which expressions call `name`."""
    options = {key: getattr(network, key) for key in OPTIONAL_KEYS}
    return make_network_operator(name, network.path, network.mean, network.scale, **options)


def _list_input_operators(config: Config) -> list[Operator]:
    """Return the precomputed features and the networks that `config` adds to the registry's operators."""
    operators = [make_stored_input_operator(name) for name in config.dataset.features or ()]
    for name, network in (config.networks or {}).items():
        operators.append(build_network_operator(name, network))
    return operators


def _collect_parameter_values(config: Config, spec: MethodSpec) -> dict[str, Any]:
    """Return the unparsed value of each parameter that `config` sets for `spec`."""
    method = config.methods[spec.name]
    values: dict[str, Any] = {}
    if spec.classifier.name == config.classifier:
        values |= config.parameters
    elif "whiten" in config.parameters and "whiten" in spec.classifier.specs and not method.method:
        values["whiten"] = config.parameters["whiten"]  # Unlike `penalty`, it has one meaning for all classifiers.
    values |= method.parameters
    values |= dict.fromkeys(list_swept_parameters(config, spec), "auto")
    components = method.components or config.components
    is_tuned_and_swept = is_tuned(components) and "components" in get_axes_by_key(config, spec.name)
    if components and "components" in spec.parameters and not is_tuned_and_swept:  # 2DPCA has such a parameter.
        values["components"] = components
    # A sweep may have replaced the classifier or the weight learner that a value was written for.
    return {name: value for name, value in values.items() if name in spec.parameters}
