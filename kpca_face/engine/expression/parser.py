"""The parser of kernel expressions. It converts an allowed subset of Python's syntax tree, and evaluates nothing."""

import ast
import math
import unicodedata
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import lru_cache, partial, reduce
from itertools import chain

from kpca_face.engine.expression.tree import Call, ConvexWeight, Expression, Node, Operation, Parameter, Term
from kpca_face.engine.registry import (
    PLUGIN_HINT,
    REGISTRY,
    AutoMultiple,
    Operator,
    ParameterSpec,
    format_name_hint,
    make_auto_multiples,
)
from kpca_face.errors import KernelError
from kpca_face.utils.warning_filters import ignore_warnings

MAX_DEPTH = 100
UNICODE_OPERATORS = str.maketrans("×·⋅−", "***-")
GRAMMAR_HINT = "Use kernels, +, *, brackets, non-negative numbers, parameter names and weights such as (1-a)."
WEIGHT_ARGUMENT = "a weight"  # The argument name of a scalar factor, as error messages show it.
# For the weight of a term, auto is the value that gives the term the variance of the first term with a fixed weight.
TERM_WEIGHT_SPEC = ParameterSpec(default=1, candidates=make_auto_multiples(0.01, 0.1, 0.3, 1, 3, 10, 100), low=0)
# A weight inside parentheses is not estimated from the data.
NESTED_WEIGHT_SPEC = ParameterSpec(default=1, candidates=(1e-8, 1e-6, 1e-4, 0.01, 0.1, 1, 10, 100), low=0)
CONVEX_WEIGHT_SPEC = ParameterSpec(default=0.5, candidates=tuple(tenths / 10 for tenths in range(11)), low=0, high=1)


def parse_expression(text: str, inputs: Iterable[Operator] = ()) -> Expression:
    """Return the syntax tree of a kernel expression such as ``a*gaussian(lbp, sigma2=s) + linear``.

    Parameters
    ----------
    text : str
        The expression. Case and whitespace are ignored.
    inputs : iterable of Operator
        Features that one config defines in addition to the registered ones.

    Raises
    ------
    KernelError
        If `text` has invalid syntax, an unknown name, a literal that is out of bounds, or no kernel.
    """
    operators: list[Operator] = []
    for kind in ("kernel", "image", "descriptor"):
        operators += REGISTRY[kind].values()
    return _parse_with_operators(text, (*operators, *inputs))


@lru_cache(maxsize=256)
def _parse_with_operators(text: str, operators: tuple[Operator, ...]) -> Expression:
    """Parse `text`. The `operators` are part of the cache key, because plug-ins change the registry."""
    root = _parse_python_syntax(text)
    complemented_operands = map(_parse_complement, ast.walk(root))
    convex_names = {operand.id for operand in complemented_operands if isinstance(operand, ast.Name)}
    builder = _TreeBuilder({operator.name: operator for operator in operators}, convex_names)
    summands = _flatten_operands(root, ast.Add)
    factors_by_term = [_flatten_operands(summand, ast.Mult) for summand in summands]
    expression = Expression(tuple(builder.build_term(factors) for factors in factors_by_term))
    if not expression.calls:
        names = [factor.id for factor in chain.from_iterable(factors_by_term) if isinstance(factor, ast.Name)]
        hint = format_name_hint(names[-1] if names else "", builder.list_names("kernel"))
        raise KernelError(f"'{text}' names no kernel. {hint} {PLUGIN_HINT}")
    return expression


class _TreeBuilder:
    """Converts Python syntax nodes to expression nodes, and resolves names against `operators`.

    `convex_names` are the parameters that occur as ``(1-a)`` anywhere in the expression.
    """

    def __init__(self, operators: Mapping[str, Operator], convex_names: set[str]) -> None:
        self.operators = operators
        self.convex_names = convex_names

    def list_names(self, *kinds: str) -> list[str]:
        """Return the names of the operators of these `kinds`."""
        return [name for name, operator in self.operators.items() if operator.kind in kinds]

    def build_term(self, factors: list[ast.expr]) -> Term:
        """Return the product of `factors` as a term whose weight is the scalar factors."""
        body_factors = [factor for factor in factors if not self._is_scalar(factor)]
        weight_factors = [factor for factor in factors if self._is_scalar(factor)]
        if not body_factors:  # Scalars alone form a constant kernel.
            self._reject_misspelled_kernels(factors)
            body_factors = factors
            weight_factors = []

        auto_factors = [factor for factor in weight_factors if _parse_auto_multiple(factor) is not None]
        if auto_factors:
            # Merge 2*auto into one setting. As a separate factor, auto would compensate for the 2.
            other_factors = [factor for factor in weight_factors if factor not in auto_factors]
            weight_factors = [_build_product(auto_factors + other_factors)]

        body = reduce(partial(Operation, "*"), [self._build_node(factor) for factor in body_factors])
        weights = tuple(self._build_weight(factor, is_nested=False) for factor in weight_factors)
        return Term(weights, body, label=ast.unparse(_build_product(body_factors)))

    def _reject_misspelled_kernels(self, factors: list[ast.expr]) -> None:
        """Raise a `KernelError` if any of `factors` is a name that resembles a kernel's."""
        kernel_names = self.list_names("kernel")
        for factor in factors:
            if isinstance(factor, ast.Name) and get_close_matches(factor.id, kernel_names):
                hint = format_name_hint(factor.id, kernel_names)
                raise KernelError(f"unknown kernel '{factor.id}'. {hint} {PLUGIN_HINT}")

    def _is_scalar(self, node: ast.expr) -> bool:
        """Return whether `node` is a parameter name, a constant, 1 minus either of those, or a multiple of auto."""
        node = _parse_complement(node) or node
        is_parameter_name = isinstance(node, ast.Name) and node.id not in self.operators
        return is_parameter_name or isinstance(node, ast.Constant) or _parse_auto_multiple(node) is not None

    def _build_weight(self, node: ast.expr, is_nested: bool) -> Parameter:
        """Convert a scalar that is a factor of a term's weight, or else `is_nested` in its kernel."""
        operand = _parse_complement(node)
        is_convex_name = isinstance(node, ast.Name) and node.id in self.convex_names
        if operand is None and not is_convex_name:
            return self._build_parameter(WEIGHT_ARGUMENT, node, NESTED_WEIGHT_SPEC if is_nested else TERM_WEIGHT_SPEC)
        parameter = self._build_parameter(WEIGHT_ARGUMENT, operand or node, CONVEX_WEIGHT_SPEC)
        return ConvexWeight(
            parameter.name,
            parameter.spec,
            literal=parameter.literal,
            target_argument=parameter.target_argument,
            is_complement=operand is not None,
            is_nested=is_nested,
        )

    def _build_node(self, node: ast.expr) -> Node:
        """Convert a scalar, a sum, a product or a kernel call."""
        if self._is_scalar(node):
            return self._build_weight(node, is_nested=True)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Mult):
            symbol = "+" if isinstance(node.op, ast.Add) else "*"
            return Operation(symbol, self._build_node(node.left), self._build_node(node.right))
        return self._build_call(node, "kernel", self.list_names("kernel"))

    def _build_call(self, node: ast.expr, expected_role: str, allowed_names: list[str]) -> Call:
        """Convert a call of one of `allowed_names`, which errors describe as `expected_role`."""
        call = node if isinstance(node, ast.Call) else ast.Call(node, args=[], keywords=[])
        if not isinstance(call.func, ast.Name):
            raise KernelError(f"'{ast.unparse(node)}' is not allowed as a {expected_role}. {GRAMMAR_HINT}")
        name = call.func.id
        if name not in allowed_names:
            hint = self._format_operator_hint(name, expected_role, allowed_names)
            raise KernelError(f"'{name}' is not a {expected_role}. {hint}")
        operator = self.operators[name]
        max_input_count = 0 if operator.is_input else 1
        if len(call.args) > max_input_count:
            raise KernelError(f"too many inputs in '{ast.unparse(node)}'. Write parameters as name=value.")
        source = None if operator.is_input else self._build_source(operator, call.args)
        return Call(operator, source, self._build_arguments(operator, call.keywords, source))

    def _format_operator_hint(self, name: str, expected_role: str, allowed_names: list[str]) -> str:
        """Return the remedy for using `name` where one of `allowed_names` is required."""
        if name not in self.operators:
            return f"{format_name_hint(name, allowed_names)} {PLUGIN_HINT}"
        if expected_role == "kernel":
            return f"Put it inside a kernel, as in gaussian({name})."
        return format_name_hint(name, allowed_names)

    def _build_source(self, operator: Operator, positional_arguments: list[ast.expr]) -> Call:
        """Convert the source feature of `operator`, which defaults to pixels."""
        node = positional_arguments[0] if positional_arguments else ast.Name("pixels")
        if operator.kind == "kernel":
            return self._build_call(node, "feature", self.list_names("image", "descriptor"))
        return self._build_call(node, f"picture that {operator.name} can work on", self.list_names("image"))

    def _build_arguments(
        self, operator: Operator, keywords: list[ast.keyword], source: Call | None
    ) -> dict[str, Parameter]:
        """Return a parameter for each argument of `operator`. Those that `keywords` omits are implicit."""
        nodes_by_name: dict[str, ast.expr] = {}
        for keyword in keywords:
            name = str(keyword.arg)
            if name in nodes_by_name:
                raise KernelError(f"{operator.name} is given the same parameter twice: '{name}'. Remove one.")
            if name not in operator.specs:
                hint = format_name_hint(name, operator.specs)
                raise KernelError(f"{operator.name} has no parameter '{name}'. {hint}")
            nodes_by_name[name] = keyword.value

        arguments = {}
        for name, spec in operator.specs.items():
            if name in nodes_by_name:
                arguments[name] = self._build_parameter(name, nodes_by_name[name], spec, source)
            else:
                arguments[name] = Parameter(name, spec, source)
        return arguments

    def _build_parameter(
        self, argument_name: str, node: ast.expr, spec: ParameterSpec, source: Call | None = None
    ) -> Parameter:
        """Convert the value of an argument: a parameter name, a number or a multiple of auto."""
        if isinstance(node, ast.Name) and node.id == "tune":
            raise KernelError("tune needs a named parameter: write a name such as s there, and add s: tune.")
        if isinstance(node, ast.Name) and node.id != "auto" and node.id not in self.operators:
            return Parameter(node.id, spec, source, target_argument=argument_name)
        auto_factor = _parse_auto_multiple(node)
        number = _parse_number(node) if auto_factor is None else auto_factor
        if math.isnan(number):
            raise KernelError(
                f"{argument_name} must be a number, a multiple of auto or a parameter name, not {ast.unparse(node)}"
            )
        literal = number if auto_factor is None else AutoMultiple(number)
        parameter = Parameter(argument_name, spec, source, literal)
        parameter.validate_setting(literal)
        return parameter


def _parse_python_syntax(text: str) -> ast.expr:
    """Return Python's syntax tree of the normalized `text`, which may have at most `MAX_DEPTH` levels."""
    normalized = unicodedata.normalize("NFKC", text).translate(UNICODE_OPERATORS).lower()
    single_line = " ".join(normalized.split())
    try:
        with ignore_warnings(SyntaxWarning):
            root = ast.parse(single_line, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", "it is nested too deeply")
        raise KernelError(f"cannot read '{text}': {reason}. {GRAMMAR_HINT}") from None
    nodes_at_depth: list[ast.AST] = [root]
    for _ in range(MAX_DEPTH):
        nodes_at_depth = list(chain.from_iterable(map(ast.iter_child_nodes, nodes_at_depth)))
    if nodes_at_depth:
        raise KernelError(f"the expression has more than {MAX_DEPTH} levels or terms. Shorten it.")
    return root


def _flatten_operands(node: ast.expr, operator: type[ast.operator]) -> list[ast.expr]:
    """Return the operands of a chain of one binary `operator`: [a, b, c] for a + b + c."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, operator):
        return _flatten_operands(node.left, operator) + _flatten_operands(node.right, operator)
    return [node]


def _build_product(factors: list[ast.expr]) -> ast.expr:
    """Return the syntax node of the product of `factors`."""
    return reduce(lambda left, right: ast.BinOp(left, ast.Mult(), right), factors)


def _parse_complement(node: ast.AST) -> ast.expr | None:
    """Return the operand of 1-a or 1-0.3, or None for other syntax."""
    match node:
        case ast.BinOp(ast.Constant(1), ast.Sub(), ast.Name() | ast.Constant() as operand):
            return operand if _parse_auto_multiple(operand) is None else None
        case _:
            return None


def _parse_auto_multiple(node: ast.expr) -> float | None:
    """Return the factor in auto, 0.5*auto, auto*0.5 or auto/2. It is NaN if invalid, and None for other syntax."""
    match node:
        case ast.Name("auto"):
            return 1.0
        case ast.BinOp(operand, ast.Mult(), ast.Constant() as constant):
            scale = _parse_number(constant)
        case ast.BinOp(ast.Constant() as constant, ast.Mult(), operand):
            scale = _parse_number(constant)
        case ast.BinOp(operand, ast.Div(), ast.Constant() as constant):
            divisor = _parse_number(constant)
            scale = math.nan if divisor == 0 else 1 / divisor
        case _:
            return None
    factor = _parse_auto_multiple(operand)
    return None if factor is None else factor * scale


def _parse_number(node: ast.expr) -> float:
    """Return the value of a signed numeric literal, or NaN if `node` is not one."""
    try:
        return float(ast.unparse(node))
    except ValueError:
        return math.nan
