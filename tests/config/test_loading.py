"""The errors that loading reports for invalid keys and values."""

from pathlib import Path

import pytest

from config_helpers import edit_orl_config
from helpers import assert_cli_fails


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("methods:", "threshold: 0.5\nmethods:", "line 5: the key 'threshold' appears twice"),
        ("train: 5", "train: 5, Train: 4", "line 3: split.Train: this key appears twice"),
        ("threshold:", "treshold:", "line 4: treshold: unknown key. Did you mean 'threshold'?"),
        ("sigma2: 500", "sigma: 500", "line 7: methods.kpca.sigma: unknown key, or a parameter that"),
        ("kernel: linear", "kernal: linear", "Did you mean 'kernel'?"),
        ("kernel: gaussian", "kernel: gausian", "Did you mean 'gaussian'?"),
        ("b*linear", "b*liner", "Did you mean 'linear'?"),
        ("b*linear", "b*lbp", "Put it inside a kernel"),
        ("b*linear", "b*linear(lbp(hog))", "'hog' is not a picture that lbp can work on"),
        ("+ b*linear", "- b*linear", "is not allowed"),
        ("b*linear", "__import__('os').getcwd()", "is not allowed"),
        ("a: 1, ", "", "uses 'a', which has no value"),
        ("a: 1", "a: -1", "a must be a finite number, 0 or more"),
        ("sigma2: 500", "sigma2: 0", "sigma2 must be a finite number above 0"),
        ("sigma2: 500", "sigma2: nan", "not a finite number"),
        ("sigma2: 500", "sigma2: '1,000'", "no thousands separator"),
        ("sigma2: 500", "sigma2: 1,000", "decimal comma or a thousands separator"),
        ("sigma2: 500", "sigma2: atuo", "Did you mean 'auto'?"),
        ("sigma2: 500", "sigma2: [1, 2]", "expected one number"),
        ("sigma2: 500", "sigma2: ", "methods.kpca.sigma2: this key has no value"),
        ("sigma2: 500", "sigma2: 0*auto", "the multiple of auto for sigma2 must be a finite number above 0"),
        ("sigma2: 500", "sigma2: auto/0", "not a finite multiple of auto"),
        ("sigma2: 500", "sigma2: auto+1", "'auto+1' is not a number"),
        ("sigma2: 500", "gamma: 0.01", "sigma2 to 1/(2*gamma)"),
        ("degree: 2", "degree: 2*auto", "auto is just 2 and takes no multiple"),
        ("b*linear", "b*linear(lbp(rows=auto/2))", "auto is just 6 and takes no multiple"),
        ("b*linear", "b*auto*linear", "a weight must be a number, a multiple of auto or a parameter name"),
        ("b*linear", "b*gaussian(sigma2=auto/0)", "sigma2 must be a number, a multiple of auto"),
        ("b*linear", "b*gaussian(sigma2=2/auto)", "sigma2 must be a number, a multiple of auto"),
        ("b*linear", "b*gaussian(gamma=2)", "sigma2 to 1/(2*gamma)"),
        ("[0.8, 0.9, 0.95]", "99,5%", "could be one value or two"),
        ("[0.8, 0.9, 0.95]", "0.9*auto", "is not a number"),
        ("degree: 2", "degree: 0", "degree must be a number from 0.01"),
        ("0.95]", "1.5]", "threshold: 1.5 is not above 0 and at most 1"),
        ("[0.8, 0.9, 0.95]", "[0,8]", "threshold: 0 is not above 0"),
        ("[0.8, 0.9, 0.95]", "[]", "threshold: the list is empty"),
        ("train: 5", "train: ", "split.train: this key has no value"),
        ("train: 5", "train: 0", "split.train: '0' is neither a whole number from 1"),
        ("train: 5", "train: yes", "split.train: 'yes' is not a number"),
        ("kind: random", "kind: randon", "Did you mean 'random'?"),
        ("name: orl", "name: orl, path: x", "either a name or a path"),
        ("name: orl", "name: orl, size: 0x20", "dataset.size: '0x20' is not a size"),
        ("name: orl", "name: orl, label: '('", "not a regular expression"),
        pytest.param(
            "name: orl", "name: orl, label: '[[a]('", "not a regular", marks=pytest.mark.filterwarnings("error")
        ),
        ("name: orl", 'path: "faces\\new"', "Use single quotes"),
        ("name: orl", 'path: "C:\\Users"', "single quotes"),
        ("0.95]", "0.95", "not valid YAML"),
    ],
)
def test_invalid_config_error_names_file_line_and_cause(old, new, message):
    """Replacing the text `old` with `new` makes `run` fail with the file name, a line number and `message`."""
    Path("orl.yaml").write_text(edit_orl_config(old, new), encoding="utf-8")
    error_message = assert_cli_fails("run", "orl.yaml")
    assert error_message.startswith("Error: orl.yaml, line ")
    assert message in error_message
