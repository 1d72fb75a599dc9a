"""Translation of a report's text into the language that `use_language` selects.

Messages are written in English where they are used. `catalogs/LANGUAGE.toml` maps each one to its translation.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, reduce
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment

SOURCE_LANGUAGE = "en"
CATALOG_DIRECTORY = Path(__file__).with_name("catalogs")
LANGUAGES = (SOURCE_LANGUAGE, *sorted(path.stem for path in CATALOG_DIRECTORY.glob("*.toml")))
CJK_CHARACTER = re.compile("[\u3000-\u9fff\uff00-\uff60]")  # Ideographs, kana and full-width punctuation.

_current_language = ContextVar("language", default=SOURCE_LANGUAGE)


@contextmanager
def use_language(language: str) -> Iterator[None]:
    """Translate messages into `language`, which is one of `LANGUAGES`, within a `with` block."""
    with _current_language.set(language):
        yield


def get_language() -> str:
    """Return the code of the current language, such as "en"."""
    return _current_language.get()


def translate(message: str, /, **values: object) -> str:
    """Return `message` in the current language, with its placeholders replaced by `values`.

    Parameters
    ----------
    message : str
        An English `str.format` template with named placeholders. It is a string literal, or a value that
        `mark_for_translation` returned, so that the tests find it. It is never a user's text.
    **values
        The value of each placeholder. Values are not translated.
    """
    return _format_message(_look_up_message(message), values)


def translate_plural(singular: str, plural: str, count: int, /, **values: object) -> str:
    """Translate `singular` if `count` is 1, and `plural` otherwise. Both can use the placeholder `{count}`."""
    return _format_message(_look_up_plural_message(singular, plural, count), {"count": count, **values})


def mark_for_translation(message: str) -> str:
    """Return `message` unchanged. This marks a constant that is passed to `translate` later."""
    return message


def join_items(items: Sequence[str]) -> str:
    """Return an enumeration such as "a, b, c"."""
    return translate(", ").join(items)


def join_phrases(phrases: Sequence[str]) -> str:
    """Return `phrases` of different kinds, such as a method and its threshold. Chinese has another comma for these."""
    if not phrases:
        return ""
    return reduce(lambda first, second: translate("{first}, {second}", first=first, second=second), phrases)


def join_names(names: Sequence[str]) -> str:
    """Return an enumeration with a conjunction, such as "a, b and c"."""
    if len(names) == 1:
        return names[0]
    return translate("{names} and {last_name}", names=join_items(names[:-1]), last_name=names[-1])


def join_clauses(clauses: Sequence[str]) -> str:
    """Return `clauses` separated by semicolons."""
    return translate("; ").join(clauses)


def join_sentences(sentences: Sequence[str]) -> str:
    """Return the non-empty `sentences` as one paragraph."""
    return translate(" ").join(sentence for sentence in sentences if sentence)


def install_translations(environment: Environment) -> None:
    """Enable `{% trans %}` blocks and `_()` in `environment`. Their variables are escaped as any others are."""
    environment.add_extension("jinja2.ext.i18n")
    environment.policies["ext.i18n.trimmed"] = True
    # The extension adds this method to the environment.
    environment.install_gettext_callables(_look_up_message, _look_up_plural_message, newstyle=True)  # type: ignore[attr-defined]
    environment.globals.update(
        get_language=get_language, mark_for_translation=mark_for_translation, translate=translate
    )
    environment.filters["join_items"] = join_items


@cache
def load_catalog(language: str) -> dict[str, str]:
    """Return the translation of each English message into `language`."""
    return tomllib.loads((CATALOG_DIRECTORY / f"{language}.toml").read_text(encoding="utf-8"))


def _look_up_message(message: str) -> str:
    """Return the translation of `message`, or `message` itself if the current language's catalog has none."""
    language = get_language()
    if language == SOURCE_LANGUAGE:
        return message
    return load_catalog(language).get(message, message)


def _look_up_plural_message(singular: str, plural: str, count: int) -> str:
    """Return the translation of `singular` if `count` is 1, and of `plural` otherwise."""
    return _look_up_message(singular if count == 1 else plural)


def _format_message(template: str, values: Mapping[str, object]) -> str:
    """Return `template` with its placeholders replaced by `values`.

    A Chinese template has spaces around a placeholder whose value is usually Latin text. Such a space is omitted if
    it would separate two CJK characters.
    """
    for name, value in values.items():
        text = str(value)
        placeholder = re.escape(f"{{{name}}}")
        if CJK_CHARACTER.match(text[:1]):
            template = re.sub(f"(?<={CJK_CHARACTER.pattern}) (?={placeholder})", "", template)
        if CJK_CHARACTER.match(text[-1:]):
            template = re.sub(f"(?<={placeholder}) (?={CJK_CHARACTER.pattern})", "", template)
    return template.format(**values)
