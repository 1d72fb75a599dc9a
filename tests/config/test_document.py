"""Decoding and parsing of YAML config files."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from config_helpers import ORL_CONFIG, write_and_load_config
from kpca_face import UserError
from kpca_face.config import dump_config, load_config


def make_alias_chain(level_count):
    """Return short YAML text whose aliases expand to 9**level_count values."""
    lines = ["k0: &k0 [x]\n"]
    for level in range(level_count):
        aliases = f"*k{level}," * 9
        lines.append(f"k{level + 1}: &k{level + 1} [{aliases}]\n")
    return "".join(lines)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252", "gbk"])
def test_encoding_and_line_ending_do_not_change_config(encoding, newline):
    content = f"# café\n{ORL_CONFIG}".replace("\n", newline).encode(encoding)
    assert write_and_load_config(content) == write_and_load_config(ORL_CONFIG)


def test_method_names_are_preserved_verbatim():
    """Names that YAML would convert to booleans or numbers survive loading, overriding and saving."""
    text = "methods: {no: linear, 010: linear, 1e3: linear, Null-Space: linear, 人脸.2: gaussian}"
    assert list(write_and_load_config(text).methods) == ["no", "010", "1e3", "Null-Space", "人脸.2"]
    config = load_config("orl.yaml", settings=["methods.人脸.2.sigma2=4"])
    assert config.methods["人脸.2"].parameters == {"sigma2": 4}
    assert write_and_load_config(dump_config(config)) == config


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param("", "contains no keys", id="empty"),
        pytest.param("dataset: orl", "methods: this key is missing", id="no methods"),
        pytest.param("methods: {café: linear}".encode("cp1252"), "line 1: this text is not UTF-8", id="cp1252 key"),
        pytest.param(b"\x89PNG\r\n\x1a\n", "not YAML text", id="binary"),
        pytest.param("#" * 2_000_000, "past the limit", id="too large"),
        pytest.param("a: " + "[" * 5000, "levels of nesting", id="deep nesting"),
        pytest.param("a: &a [*a]", "levels of nesting", id="cyclic alias"),
        pytest.param(make_alias_chain(12), "past the limit", id="exponential aliases"),
        pytest.param("methods: {m: " + "linear+" * 300 + "linear}", "more than 100 levels", id="deep expression"),
    ],
)
def test_invalid_file_raises_user_error(content, message):
    with pytest.raises(UserError, match=message):
        write_and_load_config(content)


@settings(max_examples=300)
@given(
    start=st.integers(0, len(ORL_CONFIG)),
    deleted_length=st.integers(0, 4),
    inserted_bytes=st.binary(max_size=3) | st.sampled_from([b"&a ", b"*a", b"<<: ", b"!x "]),
)
def test_randomly_edited_file_loads_or_raises_error_with_file_name(start, deleted_length, inserted_bytes):
    original = ORL_CONFIG.encode()
    edited = original[:start] + inserted_bytes + original[start + deleted_length :]
    try:
        assert write_and_load_config(edited).methods
    except UserError as error:
        assert "orl.yaml" in str(error)
