"""Tests of the message catalogs and of the functions that translate messages."""

import ast
import re
from string import Formatter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from jinja2 import Environment
from markupsafe import escape

from kpca_face.report.language import (
    LANGUAGES,
    SOURCE_LANGUAGE,
    install_translations,
    join_names,
    join_sentences,
    load_catalog,
    translate,
    translate_plural,
    use_language,
)
from message_helpers import extract_format_messages, extract_printf_messages, iter_message_arguments

TRANSLATED_LANGUAGES = [language for language in LANGUAGES if language != SOURCE_LANGUAGE]


def get_format_placeholders(message):
    """Return the name, format specification and conversion of each placeholder of a `str.format` template."""
    return {tuple(field) for _, *field in Formatter().parse(message) if field[0] is not None}


def list_printf_markup(message):
    """Return the sorted placeholders, percent signs and HTML tags of a message of Jinja's i18n extension."""
    return sorted(re.findall(r"%\(\w+\)s|%%?|<[^>]*>", message))


@pytest.mark.parametrize("language", TRANSLATED_LANGUAGES)
def test_catalog_has_exactly_the_messages_in_use(language):
    """No message lacks a translation, and no translation is unused."""
    assert set(load_catalog(language)) == {*extract_format_messages(), *extract_printf_messages()}


@pytest.mark.parametrize("language", TRANSLATED_LANGUAGES)
def test_translations_keep_placeholders_and_markup(language):
    """A translation has the placeholders, number formats and HTML tags of its message."""
    catalog = load_catalog(language)
    for message in catalog.keys() & extract_format_messages():
        assert get_format_placeholders(catalog[message]) == get_format_placeholders(message), message
    for message in catalog.keys() & extract_printf_messages():
        assert list_printf_markup(catalog[message]) == list_printf_markup(message), message


def test_no_message_is_built_at_run_time():
    """An f-string or a concatenation would have no catalog entry, and could make a user's text a template."""
    computed_messages = [node for node in iter_message_arguments() if isinstance(node, ast.JoinedStr | ast.BinOp)]
    assert [ast.unparse(node) for node in computed_messages] == []


def test_language_is_restored_after_an_exception():
    """The language applies only within its `with` block."""
    with pytest.raises(KeyError), use_language("zh"):
        assert translate("Recognition rate") == "识别率"
        raise KeyError
    assert translate("Recognition rate") == "Recognition rate"


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("en", ["a, b and c", "A. B.", "1 image", "1,200 images"]),
        ("zh", ["a、b 和 c", "A.B.", "1 幅图像", "1,200 幅图像"]),
    ],
)
def test_separators_and_plurals_follow_the_language(language, expected):
    """Chinese has its own enumeration comma, no space between sentences and no plural."""
    with use_language(language):
        texts = [join_names(["a", "b", "c"]), join_sentences(["A.", "", "B."])]
        texts += [translate_plural("{count:,} image", "{count:,} images", count) for count in (1, 1200)]
    assert texts == expected


def test_spaces_separate_only_latin_values_from_chinese_text():
    """A space within a value is kept."""
    with use_language("zh"):
        assert join_names(["pca", "组合 一"]) == "pca 和组合 一"
        assert join_names(["组合一", "pca"]) == "组合一和 pca"


@settings(derandomize=True, max_examples=30, deadline=None)
@given(name=st.text("{}%()s<>&0x"))
@example(name="threshold")
def test_values_are_not_formatted_or_translated(name):
    """Braces, percent signs and markup in a value stay text, in Python and in a template."""
    environment = Environment(autoescape=True)
    install_translations(environment)
    template = environment.from_string("{% trans %}The plug-in <code>{{ name }}</code>{% endtrans %}")
    with use_language("zh"):
        assert translate("{method} at {setting}", method=name, setting=name) == f"{name}（{name}）"
        assert template.render(name=name) == f"插件 <code>{escape(name)}</code>"
