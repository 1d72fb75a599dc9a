"""Extraction of the translatable messages from the package's source code and templates."""

import ast
import re
from pathlib import Path

from jinja2 import Environment
from jinja2.ext import GETTEXT_FUNCTIONS, extract_from_ast

import kpca_face
from kpca_face.report.language import install_translations

PACKAGE_DIRECTORY = Path(kpca_face.__file__).parent
MESSAGE_COUNT_BY_FUNCTION = {"translate": 1, "translate_plural": 2, "mark_for_translation": 1}
TEMPLATE_FORMAT_FUNCTIONS = ("translate", "mark_for_translation", "mark")


def iter_message_arguments():
    """Yield the syntax node of each message argument of a translation function in the Python source."""
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        if "translat" not in source:
            continue
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                yield from node.args[: MESSAGE_COUNT_BY_FUNCTION.get(node.func.id, 0)]


def extract_template_messages(function_names):
    """Return the literal messages that the templates pass to the functions `function_names`."""
    environment = Environment()
    install_translations(environment)
    messages = []
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.html")):
        tree = environment.parse(path.read_text(encoding="utf-8"))
        for _, _, arguments in extract_from_ast(tree, function_names, babel_style=False):
            messages += arguments
    return messages


def extract_format_messages():
    """Return the messages whose placeholders have the syntax of `str.format`."""
    messages = [node.value for node in iter_message_arguments() if isinstance(node, ast.Constant)]
    return messages + extract_template_messages(TEMPLATE_FORMAT_FUNCTIONS)


def extract_printf_messages():
    """Return the messages of Jinja's i18n extension, whose placeholders have the form `%(name)s`."""
    return extract_template_messages(GETTEXT_FUNCTIONS)


def find_english_words(text, allowed_words=()):
    """Return the words of two or more Latin letters in `text` that are not in `allowed_words`."""
    return set(re.findall(r"[A-Za-zö_]{2,}", text)) - set(allowed_words)
