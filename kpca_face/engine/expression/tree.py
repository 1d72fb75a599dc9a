"""The syntax tree of a kernel expression: a sum of weighted terms whose parameters are not yet bound to values.

Each node has three methods. `bind_parameters` builds its kernel or feature, `format_expression` writes it as text with
a number for each parameter, and `iter_nodes` traverses its parameters and calls.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

from kpca_face.engine.kernels import Constant, Kernel, Product, Sum
from kpca_face.engine.pairwise.quantities import PairwiseQuantity
from kpca_face.engine.registry import AUTO, UNSET, AutoMultiple, Operator, ParameterSpec, Setting
from kpca_face.errors import KernelError

type ParameterSettings = Mapping[str, Setting]  # The config's settings, by name. They may be multiples of auto.
type ParameterValues = Mapping[Parameter, float]  # The number for each occurrence of a parameter.
type Node = Parameter | Call | Operation


@dataclass(frozen=True, eq=False)
class Parameter:
    """One occurrence of a numeric parameter in an expression. Occurrences are compared by identity.

    Attributes
    ----------
    name : str
        The config key that sets it. For a literal, the name of the argument.
    spec : ParameterSpec
        Its default and bounds.
    source : Call, optional
        The feature on which its ``auto`` value is estimated.
    literal : Setting, optional
        The setting, if the expression contains it.
    target_argument : str
        The argument to which the expression passes `name`, if any: "sigma2" for the ``s`` in ``sigma2=s``.
    """

    name: str
    spec: ParameterSpec
    source: Call | None = None
    literal: Setting | None = None
    target_argument: str = ""

    @property
    def is_explicit(self) -> bool:
        """Whether the expression contains its name. An argument that a call omits is implicit."""
        return bool(self.target_argument)

    @property
    def is_data_dependent(self) -> bool:
        """Whether ``auto`` is estimated from the training images. Otherwise ``auto`` means the default."""
        return any(isinstance(candidate, AutoMultiple) for candidate in self.spec.candidates)

    def validate_setting(self, setting: Setting) -> None:
        """Raise a `KernelError` if `setting` is out of bounds, or is a multiple of an ``auto`` that is constant."""
        if not isinstance(setting, AutoMultiple):
            self.spec.validate_value(self.name, setting)
        elif self.is_data_dependent:
            self.spec.validate_value(f"the multiple of auto for {self.name}", setting.factor)
        elif setting != AUTO:
            default = None if self.spec.default == UNSET else self.spec.default
            raise KernelError(
                f"{self.name} is not estimated from the data, so auto is just {default} and takes no "
                f"multiple. Replace {setting.factor:g}*auto with a number."
            )

    def resolve_setting(self, settings: ParameterSettings) -> Setting:
        """Return its literal if it has one, then its entry in `settings`, and otherwise its default."""
        setting = settings.get(self.name, self.spec.default) if self.literal is None else self.literal
        if setting == AUTO and not self.is_data_dependent:
            return self.spec.default
        return setting

    def bind_parameters(self, values: ParameterValues) -> Kernel:
        """Return its value as a constant kernel."""
        return Constant(values[self])

    def format_expression(self, values: ParameterValues) -> str:
        """Return its value as text, at full precision."""
        return repr(values[self])

    def iter_nodes(self) -> Iterator[Node]:
        """Yield this parameter."""
        yield self


@dataclass(frozen=True, eq=False)
class ConvexWeight(Parameter):
    """An occurrence of a weight in 0..1 that the expression also uses as ``(1-a)``.

    Attributes
    ----------
    is_complement : bool
        Whether this occurrence is ``(1-a)``. Its resolved setting and its value are then 1 − a.
    is_nested : bool
        Whether it is inside parentheses, where ``auto`` means the default.
    """

    is_complement: bool = False
    is_nested: bool = False

    @property
    @override
    def is_data_dependent(self) -> bool:
        return not self.is_nested

    @override
    def validate_setting(self, setting: Setting) -> None:
        if not isinstance(setting, AutoMultiple):
            self.spec.validate_value(self.name, setting)
        elif setting != AUTO:
            raise KernelError(
                f"{self.name} is {setting.factor:g}*auto, but (1-{self.name}) requires a value from 0 to 1. "
                "Set it to such a number, auto or tune."
            )

    @override
    def resolve_setting(self, settings: ParameterSettings) -> Setting:
        setting = super().resolve_setting(settings)
        if self.is_complement and not isinstance(setting, AutoMultiple):
            return 1 - setting
        return setting


@dataclass(frozen=True, eq=False)
class Call:
    """A kernel or feature `operator` applied to the feature `source`, which is None for an input such as ``pixels``."""

    operator: Operator
    source: Call | None
    arguments: Mapping[str, Parameter]

    def bind_parameters(self, values: ParameterValues) -> Any:
        """Return the kernel or feature, with its parameters set to `values`."""
        inputs = [self.source.bind_parameters(values)] if self.source else []
        arguments = {name: values[parameter] for name, parameter in self.arguments.items()}
        return self.operator(*inputs, **arguments)

    def format_expression(self, values: ParameterValues) -> str:
        """Return the call as text, with a number from `values` for every argument that is set."""
        arguments = [self.source.format_expression(values)] if self.source else []
        for name, parameter in self.arguments.items():
            if values[parameter] != UNSET:
                arguments.append(f"{name}={parameter.format_expression(values)}")
        if not arguments:
            return self.operator.name
        return f"{self.operator.name}({', '.join(arguments)})"

    def iter_nodes(self) -> Iterator[Node]:
        """Yield the source's nodes, the arguments, and this call. A parameter follows those that its auto requires."""
        if self.source:
            yield from self.source.iter_nodes()
        yield from self.arguments.values()
        yield self


@dataclass(frozen=True, eq=False)
class Operation:
    """The sum or product of two nodes, for the `symbol` "+" or "*"."""

    symbol: str
    left: Node
    right: Node

    def bind_parameters(self, values: ParameterValues) -> Kernel:
        """Return the sum or product kernel, with its parameters set to `values`."""
        combination_class = Sum if self.symbol == "+" else Product
        return combination_class(self.left.bind_parameters(values), self.right.bind_parameters(values))

    def format_expression(self, values: ParameterValues) -> str:
        """Return the operation as text in parentheses, with a number from `values` for every parameter."""
        return f"({self.left.format_expression(values)} {self.symbol} {self.right.format_expression(values)})"

    def iter_nodes(self) -> Iterator[Node]:
        """Yield the parameters and calls of both operands."""
        yield from self.left.iter_nodes()
        yield from self.right.iter_nodes()


@dataclass(frozen=True, eq=False)
class Term:
    """One top-level summand: the scalar `factors` of its weight, its kernel `body`, and the body's text as `label`."""

    factors: tuple[Parameter, ...]
    body: Node
    label: str

    @cached_property
    def kernel_parameters(self) -> tuple[Parameter, ...]:
        """The parameters in `body`, in dependency order."""
        return tuple(node for node in self.body.iter_nodes() if isinstance(node, Parameter))

    def compute_weight(self, values: ParameterValues) -> float:
        """Return the product of the `values` of its factors, which is 1 if it has none."""
        return math.prod(values[factor] for factor in self.factors)


@dataclass(frozen=True, eq=False)
class Expression:
    """A parsed kernel expression: the sum of `terms`."""

    terms: tuple[Term, ...]

    @cached_property
    def parameters(self) -> dict[str, list[Parameter]]:
        """The occurrences of each parameter name that a config can set."""
        occurrences: dict[str, list[Parameter]] = {}
        for term in self.terms:
            for parameter in term.factors + term.kernel_parameters:
                if parameter.literal is None:
                    occurrences.setdefault(parameter.name, []).append(parameter)
        return occurrences

    @cached_property
    def calls(self) -> list[Call]:
        """All calls of kernels and features."""
        calls: list[Call] = []
        for term in self.terms:
            calls += [node for node in term.body.iter_nodes() if isinstance(node, Call)]
        return calls

    def is_weight(self, name: str) -> bool:
        """Return whether the parameter `name` is a factor of any term's weight."""
        occurrences = set(self.parameters.get(name, ()))
        return any(occurrences.intersection(term.factors) for term in self.terms)

    def select_terms_using(self, name: str) -> Expression:
        """Return the sum of only those terms whose kernel has the parameter `name`."""
        occurrences = set(self.parameters[name])
        terms = tuple(term for term in self.terms if occurrences.intersection(term.kernel_parameters))
        return replace(self, terms=terms)

    def list_pairwise_quantities(self, settings: ParameterSettings) -> list[PairwiseQuantity]:
        """Return the distinct pairwise quantities that its kernels require under `settings`."""
        values = self._make_placeholder_values(settings)
        kernels = [call.bind_parameters(values) for call in self.calls if call.operator.kind == "kernel"]
        return list(dict.fromkeys(kernel.pairwise_quantity for kernel in kernels))

    def is_mercer(self, settings: ParameterSettings) -> bool:
        """Return whether every term is guaranteed to be positive semi-definite under `settings`."""
        values = self._make_placeholder_values(settings)
        return all(term.body.bind_parameters(values).is_mercer for term in self.terms)

    def has_data_dependent_parameters(self, settings: ParameterSettings) -> bool:
        """Return whether, under `settings`, any kernel parameter is estimated from the training images."""
        return any(
            isinstance(parameter.resolve_setting(settings), AutoMultiple)
            for parameter in self._iter_kernel_parameters()
        )

    def _iter_kernel_parameters(self) -> Iterator[Parameter]:
        """Yield the parameters of all terms, except their weights."""
        for term in self.terms:
            yield from term.kernel_parameters

    def _make_placeholder_values(self, settings: ParameterSettings) -> ParameterValues:
        """Return the kernel parameters' values with 1 for each multiple of auto, for queries that ignore those."""
        values = {}
        for parameter in self._iter_kernel_parameters():
            setting = parameter.resolve_setting(settings)
            values[parameter] = 1.0 if isinstance(setting, AutoMultiple) else setting
        return values
