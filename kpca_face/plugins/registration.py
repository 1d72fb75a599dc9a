"""The decorators that register a user's function as an operator, beside the built-in ones."""

import inspect
import math
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

from kpca_face.engine.classifier_base import WHITEN_SPEC
from kpca_face.engine.registry import REGISTRY, UNSET, Operator, ParameterSpec
from kpca_face.engine.weight_learning.learner import OPTIONAL_INPUTS
from kpca_face.errors import UserError
from kpca_face.plugins.estimators import PluginMethod, create_plugin_classifier
from kpca_face.plugins.kernels import PluginFeature, PluginKernel
from kpca_face.plugins.plugin import Function, Plugin
from kpca_face.plugins.weight_learners import PluginWeightLearner

type ParameterGrid = Mapping[str, Sequence[float]]

INPUT_NAMES_BY_KIND = {
    "kernel": ["x", "y"],
    "image": ["image"],
    "weight learner": ["gram_matrices", "labels"],
    "classifier": [],
    "method": [],
}
EXPRESSION_KINDS = ("kernel", "image", "descriptor")  # These share one namespace in kernel expressions.
# `kpca_face.vision.embedding` registers these built-ins. It may be imported after a plug-in file is executed, and the
# import layers do not allow this module to import it.
VISION_FEATURE_NAMES = ("closeup", "sface")
MIN_PARAMETER_VALUE = -1e300  # A plug-in's parameter may be any finite number.


def kernel(function: Function | None = None, *, tune: ParameterGrid | None = None) -> Any:
    """Register a kernel under the name of `function`. Use it as `@kernel` or as `@kernel(tune=...)`.

    Parameters
    ----------
    function : callable
        `function(x, y, ...)` takes float arrays of shapes (n_x, n_features) and (n_y, n_features), and returns the
        kernel matrix of shape (n_x, n_y). A config can set each further parameter whose default is a number or None,
        or that has no default.
    tune : mapping of str to sequence of float, optional
        The candidate values of each parameter that a config may set to `tune`.

    Returns
    -------
    callable
        `function` itself, or a decorator if `function` is None.

    Raises
    ------
    UserError
        If `function` is anonymous, has the name of a built-in, or lacks an input or a parameter named in `tune`.
    """
    return _register_plugin("kernel", partial(_create_adapter, PluginKernel), tune or {}, function)


def feature(function: Function | None = None, *, tune: ParameterGrid | None = None) -> Any:
    """Register a feature under the name of `function`. Use it as `@feature` or as `@feature(tune=...)`.

    Parameters
    ----------
    function : callable
        `function(image, ...)` takes a gray image of shape (height, width) with values in [0, 1], and returns an
        array whose shape is the same for every image.
    tune : mapping of str to sequence of float, optional
        As for `kernel`, which also describes the return value and the errors.
    """
    return _register_plugin("image", partial(_create_adapter, PluginFeature), tune or {}, function)


def weight_learner(function: Function | None = None, *, tune: ParameterGrid | None = None) -> Any:
    """Register a weight learner under the name of `function`, for a method's key `weights`.

    Use it as `@weight_learner` or as `@weight_learner(tune=...)`.

    Parameters
    ----------
    function : callable
        `function(gram_matrices, labels, ...)` returns one non-negative weight per term, at any scale.
        `gram_matrices` has shape (n_terms, n_images, n_images) and covers training images only. Each matrix is
        centered and has a mean diagonal of 1. `labels` has the class index of each image. A parameter named
        `initial_weights` receives the weights in the expression, and one named `variance_ratios` receives each
        term's variance on these images relative to the whole training set.
    tune : mapping of str to sequence of float, optional
        As for `kernel`, which also describes the return value and the errors.
    """
    return _register_plugin("weight learner", partial(_create_adapter, PluginWeightLearner), tune or {}, function)


def classifier(function: Function | None = None, *, tune: ParameterGrid | None = None) -> Any:
    """Register a classifier under the name of `function`. Use it as `@classifier` or as `@classifier(tune=...)`.

    Parameters
    ----------
    function : callable
        `function(...)` returns an estimator as for `method`. X holds the projections, with shape
        (n_images, n_components).
    tune : mapping of str to sequence of float, optional
        As for `kernel`, which also describes the return value and the errors.
    """
    return _register_plugin("classifier", create_plugin_classifier, tune or {}, function)


def method(function: Function | None = None, *, tune: ParameterGrid | None = None) -> Any:
    """Register a complete method under the name of `function`. Use it as `@method` or as `@method(tune=...)`.

    Parameters
    ----------
    function : callable
        `function(...)` returns an estimator with `fit(X, y)` and `predict(X)`, and optionally `decision_function(X)`
        or `predict_proba(X)`. X has shape (n_images, n_pixels) and values in [0, 1].
    tune : mapping of str to sequence of float, optional
        As for `kernel`, which also describes the return value and the errors.
    """
    return _register_plugin("method", partial(_create_adapter, PluginMethod), tune or {}, function)


def _register_plugin(kind: str, create_adapter: Function, tune: ParameterGrid, function: Function | None) -> Any:
    """Add `function` to the registry and return it, or return a decorator that does so if `function` is None.

    `create_adapter` takes the `Plugin`, the operator's inputs and its parameter values.
    """
    if function is None:
        return partial(_register_plugin, kind, create_adapter, tune)
    if not inspect.isfunction(inspect.unwrap(function)) or not function.__name__.isidentifier():
        raise UserError(f"a plug-in must be a named function that is defined with def, not {function!r}")
    plugin = Plugin(function.__name__.lower(), function)
    namespace_kinds = EXPRESSION_KINDS if kind in EXPRESSION_KINDS else (kind,)
    if any(_is_builtin(namespace_kind, plugin.name) for namespace_kind in namespace_kinds):
        description = "kernel or feature" if kind in EXPRESSION_KINDS else kind
        raise plugin.make_error(f"has the name of a built-in {description}. Rename it.")
    for namespace_kind in namespace_kinds:  # Running a notebook cell again replaces the earlier definition.
        REGISTRY[namespace_kind].pop(plugin.name, None)
    factory = partial(create_adapter, plugin)
    specs = _build_parameter_specs(plugin, kind, tune)
    REGISTRY[kind][plugin.name] = Operator(kind, plugin.name, factory, specs, plugin_function=function)
    return function


def _is_builtin(kind: str, name: str) -> bool:
    """Return whether a built-in operator, registered yet or not, has `name` in the namespace of `kind`."""
    if kind in EXPRESSION_KINDS and name in VISION_FEATURE_NAMES:
        return True
    if kind == "weight learner" and name == "fixed":  # This value of `weights` selects no learner.
        return True
    operator = REGISTRY[kind].get(name)
    return operator is not None and operator.plugin_function is None


def _create_adapter(adapter_class: Any, plugin: Plugin, /, *inputs: Any, **values: float) -> Any:
    """Return the engine's kernel, feature, weight learner or estimator for `plugin` with the parameter `values`."""
    return adapter_class(*inputs, plugin.bind_arguments(values))


def _read_parameter_defaults(plugin: Plugin, kind: str) -> dict[str, float]:
    """Return the `ParameterSpec.default` of each further parameter whose default is a number, None or absent."""
    input_names = INPUT_NAMES_BY_KIND[kind]
    signature = inspect.signature(plugin.function)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
    if len(parameters) < len(input_names):
        raise plugin.make_error(f"must take {' and '.join(input_names)} first")
    defaults = {}
    for parameter in parameters[len(input_names) :]:
        if kind == "weight learner" and parameter.name in OPTIONAL_INPUTS:
            continue
        if parameter.default is parameter.empty:
            defaults[parameter.name] = math.nan
        elif parameter.default is None:
            defaults[parameter.name] = UNSET
        elif isinstance(parameter.default, Real):
            defaults[parameter.name] = float(parameter.default)
    return defaults


def _build_parameter_specs(plugin: Plugin, kind: str, tune: ParameterGrid) -> dict[str, ParameterSpec]:
    """Return a spec for each parameter of `plugin` that a config can set, with its candidates in `tune`."""
    defaults = _read_parameter_defaults(plugin, kind)
    unknown_names = tune.keys() - defaults
    if unknown_names:
        raise plugin.make_error(f"has no numeric parameter {min(unknown_names)} to tune. Remove it from tune.")
    specs = {}
    for name, default in defaults.items():
        candidates = _parse_candidates(plugin, name, list(tune.get(name, ())))
        specs[name.lower()] = ParameterSpec(default, candidates, low=MIN_PARAMETER_VALUE, is_recorded=default != UNSET)
    if kind == "classifier":
        if "whiten" in specs:
            raise plugin.make_error("has a parameter whiten, which every classifier already has. Rename it.")
        specs["whiten"] = WHITEN_SPEC
    return specs


def _parse_candidates(plugin: Plugin, name: str, values: list[Any]) -> tuple[float, ...]:
    """Return the sorted `values` that the decorator's `tune` lists for the parameter `name`."""
    if any(value is None for value in values):
        raise plugin.make_error(
            f"has None among the candidates of {name}. List only numbers, or write auto for None in a config's list."
        )
    return tuple(sorted(map(float, values)))
