"""The specification of a method: everything that defines it before it is fitted to images."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import cast

from kpca_face.engine.expression.parser import WEIGHT_ARGUMENT
from kpca_face.engine.expression.tree import Expression, Parameter, ParameterSettings
from kpca_face.engine.features.base import PIXELS, Feature
from kpca_face.engine.pairwise.quantities import PairwiseQuantity
from kpca_face.engine.registry import (
    GAMMA_HINT,
    PLUGIN_HINT,
    REGISTRY,
    UNSET,
    AutoMultiple,
    Operator,
    ParameterSpec,
    Setting,
)
from kpca_face.engine.search_range import SearchRange
from kpca_face.engine.spectrum import ComponentSelection
from kpca_face.errors import KernelError

KERNELS_WITH_SKLEARN_GAMMA = ("gaussian", "polynomial", "sigmoid")
MAX_FEATURE_VARIANTS = 10_000
MIN_PLUGIN_NAME_LENGTH = 3  # An undefined factor with a shorter name, such as a or w1, is assumed to be a weight.


@dataclass(frozen=True)
class MethodSpec:
    """A kernel expression, a classifier and their settings.

    Attributes
    ----------
    expression : Expression
        The kernel. It has no terms for an external estimator.
    settings : mapping of str to Setting
        The parameters of the kernel and of `operators`, by name.
    selections : tuple of ComponentSelection
        The selections to evaluate. Each keeps the leading components, so one fit serves all of them.
    classifier : Operator
        The classifier, or the external estimator.
    parameter_grid : mapping of str to sequence of Setting
        The candidates of each parameter that is tuned. "threshold" and "components" may be among them, in which
        case `selections` hold only upper bounds until tuning replaces them.
    parameter_ranges : mapping of str to SearchRange
        The range of each parameter in `parameter_grid` that an optimizer searches. Its candidates there are a sample.
    balance : bool
        Whether each term is scaled to unit variance before it is weighted.
    weight_learner : Operator, optional
        The operator that learns the terms' weights from the training images. By default they are used as written.
    fusion_rule : Operator, optional
        The operator that combines the scores of one classifier per term. By default one classifier is fitted to the
        sum of the terms.
    mirror : bool
        Whether the mirror image of each training image is added to the training set.
    center : bool
        Whether the kernel is centered in feature space.
    landmarks : int, optional
        The number of landmarks for Nyström's approximation. By default the decomposition is exact.
    seed : int
        The seed for sampling the landmarks and the images for weight learning.
    name : str
        The method's name in the results.
    sweep_point : mapping of str to float
        Its value on each axis of a sweep.
    tied_parameters : tuple of str
        The parameters that tuning left unchanged, because all their candidates had equal errors.
    requested_selections : tuple of ComponentSelection
        After tuning, the selection of the untuned spec that each of `selections` replaces.
    """

    expression: Expression
    settings: ParameterSettings = field(default_factory=dict)
    selections: tuple[ComponentSelection, ...] = (ComponentSelection(),)
    classifier: Operator = REGISTRY["classifier"]["nearest"]
    parameter_grid: Mapping[str, Sequence[Setting]] = field(default_factory=dict)
    balance: bool = False
    weight_learner: Operator | None = None
    mirror: bool = False
    center: bool = True
    landmarks: int | None = None
    seed: int = 0
    name: str = ""
    sweep_point: Mapping[str, float] = field(default_factory=dict)
    tied_parameters: tuple[str, ...] = ()
    fusion_rule: Operator | None = None
    parameter_ranges: Mapping[str, SearchRange] = field(default_factory=dict)
    requested_selections: tuple[ComponentSelection, ...] = ()

    def copy_with_settings(self, settings: ParameterSettings) -> MethodSpec:
        """Return a copy in which `settings` override the current ones."""
        return replace(self, settings={**self.settings, **settings})

    def copy_with_component_classifier(self, classifier: str) -> MethodSpec:
        """Return a copy with a centered kernel and the named `classifier`, which must keep principal components."""
        return replace(self, classifier=REGISTRY["classifier"][classifier], center=True, fusion_rule=None)

    @property
    def operators(self) -> list[Operator]:
        """The operators outside the kernel expression: any weight learner, the classifier and any fusion rule."""
        return [operator for operator in (self.weight_learner, self.classifier, self.fusion_rule) if operator]

    @cached_property
    def parameters(self) -> dict[str, list[Parameter]]:
        """The occurrences of each parameter name that a config can set: first the kernel's, then the `operators`'."""
        occurrences = dict(self.expression.parameters)
        for operator in self.operators:
            for name, spec in self.get_configurable_specs(operator).items():
                occurrences[name] = [*occurrences.get(name, ()), Parameter(name, spec)]
        return occurrences

    def get_operator_parameters(self, operator: Operator) -> dict[str, float]:
        """Return the value of each parameter of `operator`, which is one of `operators`, unless it is unset."""
        configurable_specs = self.get_configurable_specs(operator)
        values = {}
        for name, spec in operator.specs.items():
            settings = self.settings if name in configurable_specs else {}
            values[name] = cast(float, Parameter(name, spec).resolve_setting(settings))
        return {name: value for name, value in values.items() if value != UNSET}

    def get_configurable_specs(self, operator: Operator) -> dict[str, ParameterSpec]:
        """Return the specs of `operator`, except the secondary ones whose names the kernel expression uses."""
        return {
            name: spec
            for name, spec in operator.specs.items()
            if not (spec.is_secondary and name in self.expression.parameters)
        }

    @property
    def classifier_parameters(self) -> dict[str, float]:
        """The value of each of the classifier's parameters."""
        return self.get_operator_parameters(self.classifier)

    @property
    def recorded_operator_parameters(self) -> dict[str, float]:
        """The values of the `operators`' parameters that results record: those that are set, or always recorded."""
        recorded_values = {}
        for operator in self.operators:
            values = self.get_operator_parameters(operator)
            for name, spec in self.get_configurable_specs(operator).items():
                if name in values and (name in self.settings or spec.is_recorded):
                    recorded_values[name] = values[name]
        return recorded_values

    @property
    def learns_weights(self) -> bool:
        """Whether the terms' weights are learned from the training images."""
        return self.weight_learner is not None

    @property
    def tunes_threshold(self) -> bool:
        """Whether the variance threshold is chosen on each split."""
        return "threshold" in self.parameter_grid

    @property
    def tunes_components(self) -> bool:
        """Whether the component limit is chosen on each split."""
        return "components" in self.parameter_grid

    @property
    def selection_grid(self) -> dict[str, Sequence[Setting]]:
        """The entries of `parameter_grid` that only select components, so that one fit serves all their candidates."""
        return {name: candidates for name, candidates in self.parameter_grid.items() if name not in self.parameters}

    @property
    def is_external_estimator(self) -> bool:
        """Whether `classifier` is a complete method, such as 2DPCA or a user's estimator, which has no kernel."""
        return not self.expression.terms

    @property
    def needs_within_class_variation(self) -> bool:
        """Whether it reduces to a simpler model if each class has only one training image."""
        if self.learns_weights and len(self.expression.terms) > 1:
            return True
        return self.classifier.kind == "classifier" and self.classifier.name in ("lda", "fisher") and not self.mirror

    @property
    def plugins(self) -> list[Operator]:
        """The distinct plug-in operators that it uses."""
        operators = [call.operator for call in self.expression.calls] + self.operators
        return [operator for operator in dict.fromkeys(operators) if operator.plugin_function]

    @property
    def widest_selection(self) -> ComponentSelection:
        """A selection that keeps at least the components of each of `selections`."""
        variance_threshold = max(selection.variance_threshold for selection in self.selections)
        limits = [selection.max_components for selection in self.selections if selection.max_components]
        if len(limits) < len(self.selections):
            return ComponentSelection(variance_threshold)
        return ComponentSelection(variance_threshold, max(limits))

    @cached_property
    def pairwise_quantities(self) -> list[PairwiseQuantity]:
        """Every pairwise quantity that fitting or tuning may request, so that the cache can be filled in advance."""
        grid = self._feature_parameter_grid
        quantities = []
        for candidates in product(*grid.values()):
            settings = {**self.settings, **dict(zip(grid, candidates, strict=True))}
            quantities += self.expression.list_pairwise_quantities(settings)
        return list(dict.fromkeys(quantities))

    @property
    def features(self) -> list[Feature]:
        """The distinct features of `pairwise_quantities`, or the pixels for an external estimator."""
        return list(dict.fromkeys(quantity.feature for quantity in self.pairwise_quantities)) or [PIXELS]

    @cached_property
    def _feature_parameter_grid(self) -> dict[str, Sequence[Setting]]:
        """The entries of `parameter_grid` whose candidates change the required pairwise quantities."""
        return {
            name: candidates
            for name, candidates in self.parameter_grid.items()
            if self._changes_pairwise_quantities(name, candidates)
        }

    def _changes_pairwise_quantities(self, name: str, candidates: Sequence[Setting]) -> bool:
        """Return whether any of `candidates` for `name` requires other pairwise quantities than its current setting."""
        if name not in self.expression.parameters:
            return False
        initial_quantities = self.expression.list_pairwise_quantities(self.settings)
        variants = ({**self.settings, name: candidate} for candidate in candidates)
        return any(self.expression.list_pairwise_quantities(variant) != initial_quantities for variant in variants)

    def get_default_candidates(self, name: str) -> list[Setting]:
        """Return the candidates for ``name: tune``: those that all occurrences of the parameter have in common.

        Raises
        ------
        KernelError
            If there are none.
        """
        first, *others = self.parameters[name]
        candidates = list(first.spec.candidates)
        if not candidates:
            raise KernelError(
                f"{name} is a plug-in's parameter, so it has no default candidates. "
                f"List them, as in {name}: {{tune: [1, 2, 4]}}"
            )
        for other in others:
            candidates = [candidate for candidate in candidates if candidate in other.spec.candidates]
        if not candidates:
            raise KernelError(f"{name} stands for different kinds of parameter, so it cannot be tuned. Use two names.")
        return candidates

    def validate_parameters(self) -> None:
        """Raise a `KernelError` if a parameter is missing, ambiguous or out of bounds, or if the grid is too large."""
        for name, occurrences in self.parameters.items():
            if name in self.settings:
                require_unambiguous_parameter(name, [self])
                settings = [self.settings[name], *self.parameter_grid.get(name, ())]
                for parameter, setting in product(occurrences, settings):
                    parameter.validate_setting(setting)
                continue
            is_learned = self.learns_weights and self.expression.is_weight(name)
            if not is_learned and any(_requires_setting(parameter) for parameter in occurrences):
                message = f"the method uses '{name}', which has no value. Give it a number."
                if len(name) >= MIN_PLUGIN_NAME_LENGTH and occurrences[0].target_argument == WEIGHT_ARGUMENT:
                    message += f" {PLUGIN_HINT}"  # The name of a plug-in kernel that is not loaded parses as a weight.
                raise KernelError(message)

        for name in self._feature_parameter_grid:
            if name in self.parameter_ranges:
                raise KernelError(
                    f"{name} changes a feature or a pairwise table, which is computed in advance for each candidate, "
                    f"so it cannot be searched over a range. List its candidates, as in {name}: {{tune: [1, 2, 4]}}"
                )
        variant_count = math.prod(len(candidates) for candidates in self._feature_parameter_grid.values())
        if variant_count > MAX_FEATURE_VARIANTS:
            raise KernelError(
                f"tuning {', '.join(self._feature_parameter_grid)} requires {variant_count:,} variants of features, "
                f"past the limit of {MAX_FEATURE_VARIANTS:,}. Tune fewer parameters or candidates."
            )


def _requires_setting(parameter: Parameter) -> bool:
    """Return whether the config must set `parameter`: it is explicit or has no default, and is not auto by default."""
    default = parameter.spec.default
    if isinstance(default, AutoMultiple):
        return False
    return parameter.is_explicit or math.isnan(default)


def require_unambiguous_parameter(name: str, method_specs: Sequence[MethodSpec]) -> None:
    """Raise a `KernelError` if the config key `name` would set parameters of different meanings in `method_specs`.

    A key also sets every argument of that name that a call omits, which the user may not intend.
    """
    occurrences: list[Parameter] = []
    operator_names: set[str] = set()
    for method_spec in method_specs:
        consumers = [
            f"the {operator.kind}"
            for operator in method_spec.operators
            if name in method_spec.get_configurable_specs(operator)
        ]
        if name in method_spec.expression.parameters:
            consumers.insert(0, "the kernel")
        if len(consumers) > 1:
            raise KernelError(
                f"'{name}' is a parameter of both {consumers[0]} and {consumers[1]}. Rename {consumers[0]}'s."
            )
        occurrences += method_spec.parameters.get(name, ())
        operator_names.update(call.operator.name for call in method_spec.expression.calls)
    if all(parameter.is_explicit for parameter in occurrences):
        return

    for parameter in occurrences:
        argument = parameter.target_argument
        if parameter.is_explicit and argument != name:
            raise KernelError(
                f"'{name}' is written for {argument}, and would also set the {name} that a call leaves out. "
                f"Choose another name for {argument}, or write {name}={name} in that call."
            )
    if name == "gamma" and "tan_triggs" in operator_names and operator_names.intersection(KERNELS_WITH_SKLEARN_GAMMA):
        raise KernelError(
            f"gamma could be the kernel's or tan_triggs's. {GAMMA_HINT} "
            "For the other, write tan_triggs(pixels, gamma=gamma)."
        )
