"""Regular expressions for the common words of file and directory names, which do not identify a person."""

import re
from collections.abc import Iterable

GENERIC_NOUN = r"(?:data(?:base|set)?|db|sets?|images?|imgs?|faces?|photos?|pics?|samples?)"
# A capture condition is a session, date, pose, lighting, accessory or expression.
CAPTURE_CONDITION = (
    r"(?:sess(?:ion)?|day|week|visit|take|batch|fold|part|set|cam(?:era)?|pose|view|morning|evening|(?:in|out)doors?"
    r"|front(?:al)?|profile|side|left|right|up|down|\w*light(?:ing)?|dark|(?:no|sun)?glasses|mask(?:ed)?|normal|neutral"
    r"|happy|sad|angry|smil(?:e|ing)|surprised?|sleepy|wink|fear|disgust|train|test)[ _-]?\d*|\d{4}-?\d\d-?\d\d"
)
CAMERA_PREFIX = (
    rf"(?:{GENERIC_NOUN}|picture|_?dsc[fn]?|pxl|win|frame|shot|capture|scan|screen ?shot|selfie|whatsapp(?: image)?"
    r"|mvimg|fb_img|dji|untitled)"
)
CAMERA_FILENAME = rf"{CAMERA_PREFIX}(?![a-z]).*"
NON_PERSON_NAME = f"{CAMERA_FILENAME}|{CAPTURE_CONDITION}"
CONTAINS_DIGIT = r".*\d.*"


def matches_pattern(pattern: str, name: str) -> bool:
    """Return whether all of `name` matches the regular expression `pattern`, ignoring case."""
    return re.fullmatch(pattern, name, re.IGNORECASE) is not None


def are_all_matching(pattern: str, names: Iterable[str]) -> bool:
    """Return whether each of `names` fully matches the regular expression `pattern`, ignoring case."""
    return all(matches_pattern(pattern, name) for name in names)


def split_camel_case(name: str) -> str:
    """Return `name` in lowercase, with a space at each camel-case boundary: `trainIdx` gives `train idx`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
