"""Parsers for the config values that may be tuned: parameters, `threshold` and `components`.

The canonical form of a tuned value is `"tune"`, `{"tune": candidates}` or `{"tune": {"low": ..., "high": ...}}`.
"""

from collections.abc import Callable, Iterable
from typing import Any

from kpca_face.config import values
from kpca_face.config.section import normalize_keys
from kpca_face.engine.registry import AutoMultiple
from kpca_face.errors import format_suggestion
from kpca_face.utils import limits

PARAMETER_KEYWORDS = ("auto", "tune", "true", "false")
RANGE_KEYS = ("low", "high", "log", "trials")
RANGE_EXAMPLE = "{tune: {low: 1, high: 100}}"
DEFAULT_TRIAL_COUNT = 30
MIN_TRIAL_COUNT = 2
MIN_LOGARITHMIC_RATIO = 100  # Without `log`, a range is logarithmic if `high` is at least this multiple of `low`.

type CandidateParser = Callable[[Any], Iterable[Any]]


def is_tuned(value: Any) -> bool:
    """Return whether the config `value` requests tuning."""
    return isinstance(value, dict) or values.normalize_word(value) == "tune"


def parse_parameter(value: Any) -> Any:
    """Return a parameter as a number, a bool, `"auto"`, a multiple such as `"0.5*auto"`, or a tuned value."""
    if is_tuned(value):
        return _parse_tuned_value(value, values.parse_parameter_grid)
    if values.is_boolean(value):
        return values.parse_boolean(value)
    word = values.normalize_word(value)
    if _is_word(value) and word != "auto":
        raise ValueError(f"'{value}' is not a number, auto or tune. {format_suggestion(word, PARAMETER_KEYWORDS)}")
    return values.serialize_setting(values.parse_setting(value))


def parse_threshold_value(value: Any) -> Any:
    """Return `threshold` as a tuple of ascending fractions, or as a tuned value."""
    if is_tuned(value):
        return _parse_tuned_value(value, values.parse_thresholds)
    _reject_word(value)
    return values.parse_thresholds(value)


def parse_components_value(value: Any) -> Any:
    """Return `components` as a positive integer, or as a tuned value."""
    if is_tuned(value):
        return _parse_tuned_value(value, _parse_component_counts)
    _reject_word(value)
    return _parse_component_count(value)


def _is_word(value: Any) -> bool:
    """Return whether `value` consists of letters, and is not the name of a non-finite number."""
    return isinstance(value, str) and value.isalpha() and value.lower() not in ("inf", "nan")


def _reject_word(value: Any) -> None:
    """Raise `ValueError` if `value` is a word, for a key whose only keyword is `tune`."""
    if _is_word(value):
        raise ValueError(f"'{value}' is not a number. Write a number, or tune.")


def _parse_component_count(value: Any) -> int:
    """Return `value` as an integer from 1 to `limits.MAX_COUNT`."""
    count = values.parse_integer(value)
    if not 1 <= count <= limits.MAX_COUNT:
        raise ValueError(f"it must be a whole number from 1 to {limits.MAX_COUNT:,}, not {value}")
    return count


def _parse_component_counts(value: Any) -> list[int]:
    """Return the ascending component counts that `value` lists."""
    return [_parse_component_count(number) for number in values.parse_number_list(value)]


def _parse_tuned_value(value: Any, parse_candidates: CandidateParser) -> Any:
    """Return the canonical form of a `value` for which `is_tuned` holds."""
    if not isinstance(value, dict):
        return "tune"
    if [values.normalize_word(key) for key in value] != ["tune"]:
        raise ValueError(f"expected one number, or tune as the only key, as in {{tune: [1, 2]}} or {RANGE_EXAMPLE}")
    [candidates] = value.values()
    if isinstance(candidates, dict):
        return {"tune": _parse_range(normalize_keys(candidates), parse_candidates)}
    return {"tune": list(parse_candidates(candidates))}


def _parse_range(section: dict[str, Any], parse_candidates: CandidateParser) -> dict[str, Any]:
    """Return the range in `section` with all of `RANGE_KEYS`. `parse_candidates` parses each bound."""
    for key, value in section.items():
        if ":" in key:
            raise ValueError(f"'{key}' needs a space after the colon, as in {RANGE_EXAMPLE}")
        if key not in RANGE_KEYS:
            raise ValueError(f"'{key}' is not a key of a range. {format_suggestion(key, RANGE_KEYS)}")
        if value is None:
            raise ValueError(f"the range's key {key} has no value. Set a value, or remove the key.")
    low = _parse_bound(section, "low", parse_candidates)
    high = _parse_bound(section, "high", parse_candidates)
    low_setting = values.parse_setting(low)
    high_setting = values.parse_setting(high)
    if isinstance(low_setting, AutoMultiple) != isinstance(high_setting, AutoMultiple):
        raise ValueError(f"low is {section['low']} and high is {section['high']}. Use auto in both, or in neither.")
    low_number = values.get_scalar(low_setting)
    high_number = values.get_scalar(high_setting)
    if low_number >= high_number:
        raise ValueError(f"low must be below high, but low is {section['low']} and high is {section['high']}")

    is_logarithmic = low_number > 0 and high_number >= MIN_LOGARITHMIC_RATIO * low_number
    if "log" in section:
        if not values.is_boolean(section["log"]):
            raise ValueError(f"log must be true or false, not {section['log']}")
        is_logarithmic = values.parse_boolean(section["log"])
    if is_logarithmic and low_number <= 0:
        raise ValueError(f"log: true requires low above 0, not {section['low']}. Raise low, or set log to false.")
    return {"low": low, "high": high, "log": is_logarithmic, "trials": _parse_trial_count(section)}


def _parse_bound(section: dict[str, Any], key: str, parse_candidates: CandidateParser) -> Any:
    """Return the single value of the bound `key` of the range `section`."""
    if key not in section:
        raise ValueError(f"the range has no {key}. Give both bounds, as in {RANGE_EXAMPLE}")
    bound, *other_values = parse_candidates(section[key])
    if other_values or isinstance(bound, bool):
        raise ValueError(f"{key} must be one number, not {section[key]}")
    return bound


def _parse_trial_count(section: dict[str, Any]) -> int:
    """Return `trials` of the range `section`, or its default."""
    value = section.get("trials", DEFAULT_TRIAL_COUNT)
    message = f"trials must be a whole number from {MIN_TRIAL_COUNT} to {limits.MAX_TRIALS:,}, not {value}"
    try:
        trial_count = values.parse_integer(value)
    except ValueError:
        raise ValueError(message) from None
    if not MIN_TRIAL_COUNT <= trial_count <= limits.MAX_TRIALS:
        raise ValueError(message)
    return trial_count
