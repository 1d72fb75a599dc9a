"""Which method, and which of its parameters, each axis of a sweep varies.

An axis `KEY` applies to every method that has the key. An axis `METHOD.KEY` applies to that method only, and takes
precedence there.
"""

from collections.abc import Collection

from kpca_face.config.schema import Config, Degrade
from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.features.base import make_stored_input_operator
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.registry import REGISTRY


def split_axis(config: Config, axis: str) -> tuple[str | None, str]:
    """Return the method that `axis` is restricted to, or None, and the key that it varies.

    The method's name may have any letter case, and the prefix `methods.` of `--set`. A name that matches no method, or
    several, is returned as written.
    """
    method_name, separator, key = axis.rpartition(".")
    if not separator:
        return None, key
    for candidate in method_name, method_name.removeprefix("methods."):
        if candidate in config.methods:
            return candidate, key
        matching_names = [name for name in config.methods if name.lower() == candidate.lower()]
        if len(matching_names) == 1:
            return matching_names[0], key
    return method_name, key


def get_axes_by_key(config: Config, method_name: str) -> dict[str, str]:
    """Return the axis that sets each swept key for the method `method_name`, whether or not the method has that key."""
    axes_by_key: dict[str, str] = {}
    for axis in config.sweep or ():
        axis_method, key = split_axis(config, axis)
        if axis_method == method_name:
            axes_by_key[key] = axis
        elif axis_method is None:
            axes_by_key.setdefault(key, axis)
    return axes_by_key


def get_parameters_by_axis(config: Config, spec: MethodSpec) -> dict[str, str]:
    """Return the parameter of `spec` that each axis of `config.sweep` sets. Learned weights are not swept."""
    parameters_by_axis = {}
    for name, axis in get_axes_by_key(config, spec.name).items():
        if name not in spec.parameters:
            continue
        if spec.learns_weights and spec.expression.is_weight(name):
            continue
        is_secondary = all(parameter.spec.is_secondary for parameter in spec.parameters[name])
        if is_secondary and axis == name and _has_primary_parameter(config, name):
            continue
        parameters_by_axis[axis] = name
    return parameters_by_axis


def list_swept_parameters(config: Config, spec: MethodSpec) -> list[str]:
    """Return the names of the parameters of `spec` that `config.sweep` sets."""
    return list(get_parameters_by_axis(config, spec).values())


def list_degradation_axes(config: Config, specs: Collection[MethodSpec]) -> list[str]:
    """Return the axes of `config.sweep` that degrade test images. A parameter of the same name takes precedence."""
    parameter_axes = {axis for spec in specs for axis in get_parameters_by_axis(config, spec)}
    return [axis for axis in config.sweep or () if axis in Degrade.model_fields and axis not in parameter_axes]


def _has_primary_parameter(config: Config, name: str) -> bool:
    """Return whether any method has a parameter `name` that is not secondary. A swept classifier does not count.

    It reads the config, because building a method's spec requires the result.
    """
    input_operators = [
        make_stored_input_operator(key) for key in (*(config.dataset.features or ()), *(config.networks or ()))
    ]
    for method_name, method in config.methods.items():
        operators = [REGISTRY["method"].get(method.method or ""), REGISTRY["weight learner"].get(method.weights)]
        if method.kernel:
            if name in parse_expression(method.kernel, input_operators).parameters:
                return True
            if "classifier" not in get_axes_by_key(config, method_name):
                operators.append(REGISTRY["classifier"][method.classifier or config.classifier])
        if any(operator and name in operator.specs and not operator.specs[name].is_secondary for operator in operators):
            return True
    return False
