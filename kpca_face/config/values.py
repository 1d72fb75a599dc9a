"""Parsers for config values: numbers, parameter grids, sizes, patterns and paths.

Each parser accepts YAML text or a Python value, and raises `ValueError` for invalid input. The caller adds the key
and the line number to the message.
"""

import codecs
import math
import re
import unicodedata
import warnings
from decimal import Decimal
from pathlib import Path
from typing import Any

from kpca_face.engine.registry import AUTO, AutoMultiple, Setting
from kpca_face.utils import limits

POWER_OF_TEN_PATTERN = re.compile(
    r"(?:(?P<mantissa>[-+]?[\d.]+)\s*[x×*·]\s*)?10\s*(?:\^|\*\*)\s*\(?(?P<exponent>[-+]?\d+)\)?"
)
DECIMAL_COMMA_PATTERN = re.compile(r"-?0,\d+(e[-+]?\d+)?")  # After a lone 0, a comma cannot separate thousands.
DIGIT_SEPARATOR_PATTERN = re.compile(r"\d[, ']\d")
AUTO_MULTIPLE_PATTERN = re.compile(r"(?:(?P<left>[^a]+?)\s*[x×*·]?\s*)?auto(?:\s*(?P<operator>[x×*·/])(?P<right>.+))?")
RANGE_PATTERN = re.compile(r"(?P<low>[^:]+?)(?P<separator>:|\.\.)(?P<high>[^:]+)(?::(?P<count>[^:]+))?")
SIZE_PATTERN = re.compile(r"\s*(?P<width>\d{1,9})\s*[xX×*,]\s*(?P<height>\d{1,9})\s*")
CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x1f\x85\u2028\u2029]")

DECIMAL_POINT_HINT = "Use a dot for decimals, and no thousands separator."
BOOLEANS_BY_WORD = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
MAX_RANGE_SPAN = 1e18  # HIGH - LOW can overflow to infinity, which `round` rejects.
RANGE_SIGNIFICANT_DIGITS = 6
MIN_BARE_PERCENTAGE = 10  # A threshold between 1 and this, without a % sign, is more likely a typing error.


def normalize_word(value: Any) -> Any:
    """Return a string in lowercase with hyphens (`Leave one_out` is `leave-one-out`), and any other `value` as is."""
    if not isinstance(value, str):
        return value
    return re.sub(r"[\s_]+", "-", value.strip().lower())


def parse_number(value: Any) -> float:
    """Return `value` as a finite float. Besides Python's syntax, `0,5`, `50%` and `5*10^-1` are accepted."""
    if isinstance(value, bool | list | dict) or value is None:
        raise ValueError("expected one number")
    text = str(value).strip().lower().replace("−", "-")
    if DECIMAL_COMMA_PATTERN.fullmatch(text):
        text = text.replace(",", ".")
    power_match = POWER_OF_TEN_PATTERN.fullmatch(text)
    if power_match:
        text = f"{power_match['mantissa'] or 1}e{power_match['exponent']}"
    try:
        number = _convert_percentage(text[:-1]) if text.endswith("%") else float(text)
    except ValueError, ArithmeticError:
        hint = f" {DECIMAL_POINT_HINT}" if DIGIT_SEPARATOR_PATTERN.search(text) else ""
        raise ValueError(f"'{value}' is not a number.{hint}") from None
    if not math.isfinite(number):
        raise ValueError(f"'{value}' is not a finite number")
    return number


def parse_integer(value: Any) -> int:
    """Return `value` as an integer. Any notation of `parse_number` is accepted, such as `5.0` or `1e3`."""
    if str(value).isdecimal():
        return int(value)  # A conversion through float would round a long seed.
    number = parse_number(value)
    if not number.is_integer():
        raise ValueError(f"'{value}' is not a whole number")
    return int(number)


def is_boolean(value: Any) -> bool:
    """Return whether `value` is a bool, or a word for one such as `true` or `off`."""
    return normalize_word(str(value)) in BOOLEANS_BY_WORD


def parse_boolean(value: Any) -> bool:
    """Return the bool for a `value` for which `is_boolean` holds."""
    return BOOLEANS_BY_WORD[normalize_word(str(value))]


def parse_count_or_fraction(value: Any) -> int | float:
    """Return `value` as a positive integer, or as a float strictly between 0 and 1."""
    number = parse_number(value)
    if 0 < number < 1:
        return number
    is_percentage = str(value).strip().endswith("%")
    if number < 1 or not number.is_integer() or is_percentage:
        raise ValueError(f"'{value}' is neither a whole number from 1 nor a share below 100%")
    return int(number)


def parse_setting(value: Any) -> Setting:
    """Return `value` as a number, or as an `AutoMultiple` for `auto`, `0.5*auto`, `auto*0.5` or `auto/2`.

    A bool is returned as 0 or 1.
    """
    if isinstance(value, bool):
        return float(value)
    match = AUTO_MULTIPLE_PATTERN.fullmatch(value.strip().lower()) if isinstance(value, str) else None
    if not match:
        return parse_number(value)
    left_operand = parse_number(match["left"] or 1)
    right_operand = parse_number(match["right"] or 1)
    if match["operator"] != "/":
        factor = left_operand * right_operand
    elif right_operand == 0:
        factor = math.nan
    else:
        factor = left_operand / right_operand
    if not math.isfinite(factor):
        raise ValueError(f"'{value}' is not a finite multiple of auto")
    return AutoMultiple(factor)


def parse_parameter_grid(value: Any) -> tuple[float | str, ...]:
    """Return the distinct values that `value` lists: numbers in ascending order, then multiples of auto.

    Parameters
    ----------
    value
        One item, a list of items, or comma-separated text such as `1,2,5`. An item is a number, a multiple of auto,
        a logarithmic range `LOW:HIGH[:COUNT]` or a linear range `LOW..HIGH[:COUNT]`. Without a count, a logarithmic
        range has about one value per decade, and a linear range has a step of about 1. If all items are `true` or
        `false`, they are returned as bools.
    """
    items = _split_list(value)
    if items and all(map(is_boolean, items)):
        return tuple(sorted(set(map(parse_boolean, items))))
    settings: set[Setting] = set()
    for item in items:
        if is_boolean(item):
            raise ValueError(f"'{item}' is not a number. List either numbers, or true and false.")
        settings.update(_expand_grid_item(item))
        limits.enforce_limit("values", len(settings), limits.MAX_GRID_POINTS, "Use fewer.")
    if not settings:
        raise ValueError("the list is empty. Give at least one value.")
    sorted_settings = sorted(settings, key=lambda setting: (isinstance(setting, AutoMultiple), get_scalar(setting)))
    return tuple(map(serialize_setting, sorted_settings))


def parse_number_list(value: Any) -> tuple[float, ...]:
    """Return the numbers that `value` lists, in the syntax of `parse_parameter_grid` without multiples of auto."""
    return tuple(map(parse_number, parse_parameter_grid(value)))


def parse_thresholds(value: Any) -> tuple[float, ...]:
    """Return the distinct variance thresholds in `value` as ascending fractions in (0, 1]. 90 and 90% are 0.9."""
    if isinstance(value, list | tuple):
        normalized = [_replace_decimal_commas(item) for item in value]
    else:
        normalized = _replace_decimal_commas(value)
    fractions = set()
    for number in parse_number_list(normalized):
        if MIN_BARE_PERCENTAGE <= number <= 100:
            fractions.add(_convert_percentage(repr(number)))
        else:
            fractions.add(number)
    for fraction in fractions:
        if not 0 < fraction <= 1:
            raise ValueError(f"{fraction:g} is not above 0 and at most 1. Write 0.9 or 90%.")
    return tuple(sorted(fractions))


def parse_size(value: Any) -> tuple[int, int]:
    """Return the width and height in `value`, which is `WIDTHxHEIGHT` or a list of two integers."""
    text = "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    match = SIZE_PATTERN.fullmatch(text)
    if not match or int(match["width"]) == 0 or int(match["height"]) == 0:
        raise ValueError(f"'{value}' is not a size. Write WIDTHxHEIGHT, such as 92x112.")
    width = int(match["width"])
    height = int(match["height"])
    limits.enforce_limit("pixels per image", width * height, limits.MAX_PIXELS_PER_IMAGE, "Choose a smaller size.")
    return width, height


def parse_box(value: Any) -> tuple[int, int, int, int]:
    """Return the left, top, width and height in `value`, which is a list or comma- or space-separated text."""
    items = value if isinstance(value, list | tuple) else str(value).replace(",", " ").split()
    if len(items) == 4:
        left, top, width, height = map(parse_integer, items)
        if left >= 0 and top >= 0 and width > 0 and height > 0:
            return left, top, width, height
    raise ValueError(f"'{value}' is not a box. Write [left, top, width, height], in pixels.")


def parse_pattern(value: Any) -> str:
    """Return the regular expression `value` in Unicode normal form C, after checking that it compiles."""
    try:
        with warnings.catch_warnings(action="ignore"):  # `re` emits a FutureWarning for a nested set such as [[a].
            return re.compile(unicodedata.normalize("NFC", value)).pattern
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"'{value}' is not a regular expression: {error}") from None


def parse_encoding(value: Any) -> str:
    """Return Python's canonical name of the text encoding `value`."""
    try:
        name = codecs.lookup(str(value).strip()).name
        "".encode(name)  # This rejects codecs that are not text encodings, such as base64.
    except LookupError, ValueError:
        raise ValueError(f"'{value}' is not an encoding. Write one such as gbk, cp932 or cp850.") from None
    return name


def parse_path(value: Any, base_directory: Path) -> Path:
    """Return the absolute path for `value`, which may be relative to `base_directory`.

    A backslash is a directory separator on every platform, unless the path exists as written.
    """
    if not isinstance(value, str | Path) or not str(value).strip():
        raise ValueError("expected a path")
    text = str(value)
    if CONTROL_CHARACTER_PATTERN.search(text):
        raise ValueError("a backslash within double quotes is an escape. Use single quotes, or none.")
    literal_path = base_directory / Path(text).expanduser()
    forward_slash_path = base_directory / Path(text.replace("\\", "/")).expanduser()
    if literal_path.exists():
        return literal_path.resolve()
    return forward_slash_path.resolve()


def _convert_percentage(text: str) -> float:
    """Return the number in `text` divided by 100, in decimal arithmetic so that 99.9 gives exactly `0.999`."""
    return float(Decimal(text) / 100)


def serialize_setting(setting: Setting) -> float | str:
    """Return the config value that `parse_setting` converts back to `setting`."""
    if not isinstance(setting, AutoMultiple):
        return setting
    if setting == AUTO:
        return "auto"
    return f"{repr(setting.factor).removesuffix('.0')}*auto"


def get_scalar(setting: Setting) -> float:
    """Return the factor of a multiple of auto, or the number itself."""
    return setting.factor if isinstance(setting, AutoMultiple) else setting


def _split_list(value: Any) -> list[Any]:
    """Return the items of a list or of comma-separated text, and reject a comma inside a number, as in 1,000."""
    if isinstance(value, str):
        value = value.strip("[] ").split(",")
    items = list(value) if isinstance(value, list | tuple) else [value]
    for index, item in enumerate(items):
        if not isinstance(item, str):
            continue
        if "," in item:
            ambiguous_text = item
        elif index > 0 and re.match(r"0\d", item):
            ambiguous_text = f"{items[index - 1]},{item}"
        else:
            continue
        raise ValueError(
            f"'{ambiguous_text}' is ambiguous, since a comma separates the values of a list. {DECIMAL_POINT_HINT}"
        )
    return items


def _expand_grid_item(item: Any) -> list[Setting]:
    """Return the settings in the range `item`, or its single setting if it is not a range."""
    match = RANGE_PATTERN.fullmatch(item.strip()) if isinstance(item, str) else None
    if not match:
        return [parse_setting(item)]
    low = parse_setting(match["low"])
    high = parse_setting(match["high"])
    if isinstance(low, AutoMultiple) != isinstance(high, AutoMultiple):
        raise ValueError(f"in the range '{item}', both ends or neither must be multiples of auto")
    points = _compute_range_points(get_scalar(low), get_scalar(high), match)
    if isinstance(low, AutoMultiple):
        return [AutoMultiple(point) for point in points]
    return list(points)


def _compute_range_points(low: float, high: float, match: re.Match[str]) -> list[float]:
    """Return the points from `low` to `high` inclusive, with the scale and count of the `RANGE_PATTERN` match."""
    text = match[0]
    is_logarithmic = match["separator"] == ":"
    if is_logarithmic:
        if not 0 < low < high:
            raise ValueError(f"the range '{text}' must rise, from above 0")
        low = math.log10(low)
        high = math.log10(high)
    elif low >= high:
        raise ValueError(f"the range '{text}' must rise")
    count = parse_integer(match["count"]) if match["count"] else round(min(high - low, MAX_RANGE_SPAN)) + 1
    if count < 2:
        raise ValueError(f"the range '{text}' needs a count of 2 or more, as in LOW{match['separator']}HIGH:5")
    limits.enforce_limit(f"values in '{text}'", count, limits.MAX_GRID_POINTS, "Use fewer.")
    points = [low + (high - low) * index / (count - 1) for index in range(count)]
    if is_logarithmic:
        points = [10**exponent for exponent in points]
    return [float(f"{point:.{RANGE_SIGNIFICANT_DIGITS}g}") for point in points]


def _replace_decimal_commas(thresholds: Any) -> Any:
    """Return `thresholds` with 0,9 as 0.9, since 0 is not a valid threshold. Reject 99,5%, which is ambiguous."""
    if not isinstance(thresholds, str):
        return thresholds
    ambiguous_match = re.search(r"\d+,\d\s*%", thresholds)
    if ambiguous_match:
        raise ValueError(
            f"'{ambiguous_match[0]}' could be one value or two. Use a dot for decimals, or a % after each."
        )
    return re.sub(r"(?<![\d.])0,(?=\d+(?![\d.%]))", "0.", thresholds)
