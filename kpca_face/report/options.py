"""The options of a report that do not affect the saved rows."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT_LANGUAGE = "en"


@dataclass(frozen=True)
class ReportOptions:
    """How results are presented.

    Attributes
    ----------
    reference : str, optional
        The method that all others are tested against. The default is the config's `reference`, if it has one.
    style : Path, optional
        A Matplotlib style file for the figures.
    language : str
        The language of captions, headings and axis labels.
    jobs : int, optional
        The number of cores that render the figures. The default is all of them.
    """

    reference: str | None = None
    style: Path | None = None
    language: str = DEFAULT_LANGUAGE
    jobs: int | None = None
