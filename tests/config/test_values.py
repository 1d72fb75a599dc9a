"""Equivalent notations for config keys and values."""

import pytest

from config_helpers import ORL_CONFIG, edit_orl_config, write_and_load_config
from kpca_face.config import dump_config, load_config
from kpca_face.engine.expression.parser import parse_expression

NOTATIONS_OF_500 = ("5e2", "5E+2", "500.", "0500", "+500", "'500'", "5_00", "5*10^2")
NOTATIONS_OF_ONE_THOUSANDTH = (".001", "1e-3", "'0,001'", "10^-3", "10**-3", "1×10^−3", "0.1%")
NOTATIONS_OF_THRESHOLDS = (
    "[80%, 90 %, 95%]",
    "[80, 90, 95]",
    "0.8, 0.9, 0.95",
    "[.95, .9, .80, .9]",
    "\n\t- 0,8\n\t- 0,9\n\t- 0,95\t",
    "0,8, 0,9, 0,95",
)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *[("sigma2: 500", f"sigma2: {notation}") for notation in NOTATIONS_OF_500],
        *[("b: 0.001", f"b: {notation}") for notation in NOTATIONS_OF_ONE_THOUSANDTH],
        *[("[0.8, 0.9, 0.95]", notation) for notation in NOTATIONS_OF_THRESHOLDS],
        ("train: 5", "Train: 5.0"),
        ("kind: random", "KIND: Random"),
        ("dataset: {name: orl}", "Dataset:\xa0ORL"),
        ("{kernel: linear}", "linear"),
        ("methods:", "landmarks:\nmethods:"),
        ("# The", "---\n# The"),
    ],
)
def test_equivalent_notations_give_equal_configs(old, new):
    """Replacing the text `old` with `new` in the example config does not change the loaded config."""
    assert write_and_load_config(edit_orl_config(old, new)) == write_and_load_config(ORL_CONFIG)


@pytest.mark.parametrize("notation", ["0.5*auto", "auto*0.5", "auto/2", "0.5 × auto", "AUTO / 2", "2*auto/4"])
def test_auto_multiple_parses_equally_in_file_override_and_expression(notation):
    """Each notation means 0.5*auto, also after the config is saved and loaded again."""
    file_config = write_and_load_config(edit_orl_config("sigma2: 500", f"sigma2: {notation}"))
    assert file_config.methods["kpca"].parameters == {"sigma2": "0.5*auto"}
    assert write_and_load_config(dump_config(file_config)) == file_config

    overridden_config = load_config("orl", settings=[f"methods.kpca.sigma2={notation}"])
    assert overridden_config.methods["kpca"] == file_config.methods["kpca"]

    [term] = parse_expression(f"{notation}*gaussian(sigma2={notation})").terms
    assert [parameter.literal.factor for parameter in term.factors + term.kernel_parameters] == [0.5, 0.5]
