"""The Jinja environment of the report's templates. It does not import Matplotlib."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined

from kpca_face.report.file_index import FIGURE_SUFFIXES, TABLE_SUFFIXES
from kpca_face.report.formatting import describe_threshold
from kpca_face.report.language import install_translations
from kpca_face.report.table import BestCell


def create_environment() -> Environment:
    """Return the Jinja environment of the report's templates. It escapes every variable."""
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    install_translations(environment)
    environment.filters["describe_threshold"] = describe_threshold
    environment.filters["data_url"] = _encode_data_url
    environment.tests["best_cell"] = lambda cell: isinstance(cell, BestCell)
    environment.globals["table_suffixes"] = TABLE_SUFFIXES
    environment.globals["figure_suffixes"] = FIGURE_SUFFIXES
    return environment


def _encode_data_url(content: bytes, media_type: str) -> str:
    """Return `content` as a base64 data URL."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
