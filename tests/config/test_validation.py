"""Checks of a config that involve several keys."""

import pytest

from kpca_face import UserError
from kpca_face.config import load_config


@pytest.mark.parametrize("values", ["2*auto", "5,auto", "auto:8*auto:4", "0", "2.5"])
def test_component_sweep_rejects_values_that_are_not_counts(values):
    with pytest.raises(UserError, match=r"--components: sweep\.components: the values must be whole numbers from 1"):
        load_config("orl", sweep={"components": values})
