"""Assignment of a method's keys to the parameters of its kernels and features."""

import pytest

from helpers import assert_cli_fails, write_config
from kpca_face.config import load_config
from kpca_face.config.method_specs import build_method_spec


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ({"kernel": "gaussian(tan_triggs(pixels))", "gamma": 0.01}, "1/(2*gamma)"),
        ({"kernel": "gaussian + linear(lbp(tan_triggs))", "gamma": 1e-5}, "tan_triggs(pixels, gamma=gamma)"),
        ({"kernel": "polynomial(tan_triggs)", "gamma": "auto"}, "could be the kernel's or tan_triggs's"),
        ({"kernel": "sigmoid(tan_triggs)", "gamma": "tune"}, "could be the kernel's or tan_triggs's"),
        ({"kernel": "linear + gamma*linear(tan_triggs)", "gamma": 1}, "'gamma' is written for a weight"),
        ({"kernel": "scale*gaussian + polynomial", "scale": 2}, "'scale' is written for a weight"),
        ({"kernel": "gaussian(lbp, sigma2=radius)", "radius": 3}, "'radius' is written for sigma2"),
    ],
)
def test_ambiguous_parameter_name_is_rejected(method, message):
    """A key that could set two different parameters of a method is an error that explains the conflict."""
    assert message in assert_cli_fails("run", write_config({"m": method}))


@pytest.mark.parametrize(
    "kernel", ["gaussian(tan_triggs(pixels, gamma=gamma))", "linear(tan_triggs)", "local(tan_triggs(pixels))"]
)
def test_unambiguous_gamma_is_passed_to_tan_triggs(kernel):
    """The key `gamma` sets the Tan-Triggs exponent if it is bound explicitly, or cannot mean a kernel parameter."""
    config = load_config({"methods": {"m": {"kernel": kernel, "gamma": 0.4}}})
    [feature] = build_method_spec(config, "m").features
    assert "gamma=0.4," in repr(feature)
