"""The JSON Schema that editors use to check configs."""

import json

import jsonschema
import pytest
import yaml

from config_helpers import edit_orl_config
from helpers import PROJECT_ROOT, assert_cli_succeeds
from kpca_face.config import list_preset_names, read_preset_text

INVALID_EDITS = [("train: 5", "trian: 5"), ("train: 5", "train: 0"), ("random", "rand")]


def list_keys_by_section(schema):
    """Return the keys of each section of `schema` in order, with the top level under the empty name."""
    sections = {"": schema, **schema["$defs"]}
    return {name: list(section["properties"]) for name, section in sections.items()}


def test_shipped_schema_is_current_and_accepts_only_valid_configs():
    """configs/schema.json has the generated schema's keys. Both accept every preset and reject three typing errors."""
    generated_schema = json.loads(assert_cli_succeeds("schema").stdout)
    shipped_schema = json.loads((PROJECT_ROOT / "configs/schema.json").read_text(encoding="utf-8"))
    assert list_keys_by_section(shipped_schema) == list_keys_by_section(generated_schema)
    for schema in generated_schema, shipped_schema:
        for name in list_preset_names():
            jsonschema.validate(yaml.safe_load(read_preset_text(name)), schema)
        jsonschema.validate({"dataset": "orl", "methods": {"pca": "linear"}}, schema)
        for old, new in INVALID_EDITS:
            with pytest.raises(jsonschema.ValidationError):
                jsonschema.validate(yaml.safe_load(edit_orl_config(old, new)), schema)
