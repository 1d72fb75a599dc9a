"""Overriding config keys with arbitrary values."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from config_helpers import write_and_load_config
from expression_strategies import arbitrary_expressions, well_formed_expressions
from kpca_face import UserError
from kpca_face.config import dump_config, load_config

DOTTED_KEYS = [
    *("threshold", "timing", "classifier", "components", "landmarks", "name"),
    *(f"sweep{key}" for key in ("", ".sigma2", ".train", ".threshold")),
    *(f"dataset{key}" for key in ("", ".name", ".path", ".size", ".label", ".people")),
    *(f"split{key}" for key in ("", ".kind", ".train", ".seed", ".file")),
    *(f"methods{key}" for key in ("", ".kpca", ".kpca.kernel", ".kpca.sigma2", ".kpca.weights", ".kpca.mirror")),
]
SPECIAL_STRINGS = [
    *("auto/3", "2*auto,1", "auto:9*auto", "auto", "tune", "learn"),
    *("90%", "1:9", "1..1e300", "4x4", "~nobody/x", "x" * 5000, "9" * 5000),
]

scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    arbitrary_expressions,
    well_formed_expressions,
    st.sampled_from(SPECIAL_STRINGS),
)
nested_values = st.recursive(
    scalars, lambda items: st.lists(items, max_size=3) | st.dictionaries(arbitrary_expressions, items, max_size=2)
)


@settings(max_examples=400)
@given(st.sampled_from(DOTTED_KEYS), nested_values)
def test_arbitrary_override_round_trips_or_raises_error_with_key(dotted_key, value):
    """Any --set value gives a config that saves and reloads unchanged, or a `UserError` naming the key or --set."""
    text = value if isinstance(value, str) else json.dumps(value)
    try:
        config = load_config("orl", settings=[f"{dotted_key}={text}"])
    except UserError as error:
        top_level_key = dotted_key.split(".")[0]
        assert top_level_key in str(error) or "--set" in str(error)
    else:
        assert write_and_load_config(dump_config(config)) == config
