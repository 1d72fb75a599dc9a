"""An interval of values within which a parameter is tuned."""

import math
from dataclasses import dataclass

from kpca_face.engine.registry import AutoMultiple, Setting

SIGNIFICANT_DIGITS = 6  # Rounding keeps the recorded values short, and independent of the platform's `pow`.


@dataclass(frozen=True)
class SearchRange:
    """The settings from `low` to `high` inclusive. A position from 0 to 1 identifies each of them.

    Attributes
    ----------
    low, high : float
        The bounds. With `is_auto_multiple` they are factors of ``auto``.
    is_logarithmic : bool
        Whether equal steps of the position are equal ratios. Otherwise they are equal differences.
    trial_count : int
        The largest number of settings that a search evaluates.
    is_auto_multiple : bool
        Whether the settings are multiples of ``auto``.
    is_integer : bool
        Whether the settings are rounded to integers.
    """

    low: float
    high: float
    is_logarithmic: bool
    trial_count: int
    is_auto_multiple: bool = False
    is_integer: bool = False

    @property
    def setting_count(self) -> float:
        """The number of distinct settings, which is infinite unless they are integers."""
        return self.high - self.low + 1 if self.is_integer else math.inf

    def compute_setting(self, position: float) -> Setting:
        """Return the setting at `position`, where 0 gives `low` and 1 gives `high`."""
        if self.is_logarithmic:
            value = self.low ** (1 - position) * self.high**position
        else:
            value = self.low * (1 - position) + self.high * position
        rounded = float(round(value)) if self.is_integer else float(f"{value:.{SIGNIFICANT_DIGITS}g}")
        clipped = min(max(rounded, self.low), self.high)
        return AutoMultiple(clipped) if self.is_auto_multiple else clipped

    def list_settings(self, count: int) -> list[Setting]:
        """Return at most `count` evenly spaced settings in ascending order: every integer, if there are so few."""
        if self.setting_count <= count:
            positions = self.list_integer_positions()
        else:
            positions = [index / (count - 1) for index in range(count)]
        return list(dict.fromkeys(map(self.compute_setting, positions)))

    def list_integer_positions(self) -> list[float]:
        """Return the position of each integer from `low` to `high`, which must be integers."""
        integers = range(int(self.low), int(self.high) + 1)
        if self.is_logarithmic:
            return [math.log(value / self.low, self.high / self.low) for value in integers]
        return [(value - self.low) / (self.high - self.low) for value in integers]

    def __contains__(self, setting: Setting) -> bool:
        """Return whether `setting` is within the bounds, and is a multiple of ``auto`` exactly if they are."""
        if isinstance(setting, AutoMultiple):
            return self.is_auto_multiple and self.low <= setting.factor <= self.high
        return not self.is_auto_multiple and self.low <= setting <= self.high
