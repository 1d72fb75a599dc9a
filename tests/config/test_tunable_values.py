"""Ranges, tuned thresholds, booleans and operator names in a config."""

import jsonschema
import pytest

import kpca_face
from kpca_face.config import Config, load_config
from kpca_face.config.method_specs import build_method_spec, build_method_specs
from kpca_face.engine.search_range import SearchRange
from kpca_face.engine.spectrum import ComponentSelection
from kpca_face.errors import UserError


def make_range(low, high, **options):
    """Return the config value that tunes over a range."""
    return {"tune": {"low": low, "high": high, **options}}


def build_spec(method, settings=(), **top_level_keys):
    """Return the spec of a Gaussian method with the keys of `method`."""
    config = load_config({"methods": {"m": {"kernel": "gaussian"} | method}, **top_level_keys}, settings=settings)
    return build_method_spec(config, "m")


@pytest.mark.parametrize(
    ("method", "expected_message"),
    [
        ({"sigma2": make_range(5, 5)}, "low must be below high"),
        ({"sigma2": make_range(1, "9*auto")}, "auto in both, or in neither"),
        ({"sigma2": {"tune": {"low": 1}}}, "has no high"),
        ({"sigma2": make_range(1, 9, trails=3)}, "Did you mean 'trials'"),
        ({"sigma2": make_range(1, 9, trials=1001)}, "from 2 to 1,000, not 1001"),
        ({"sigma2": make_range(1, 9, log="maybe")}, "true or false, not maybe"),
        ({"sigma2": make_range(0, 9, log=True)}, "requires low above 0"),
        ({"sigma2": make_range(-1, 9)}, "above 0, not -1"),
        ({"sigma2": {"low": 1, "high": 9}}, "tune as the only key"),
        ({"sigma2": {"tune": {"low:1": None}}}, "space after the colon"),
        ({"components": "auto"}, "Write a number, or tune"),
        ({"sigma2": True}, "must be a number, not true"),
        ({"whiten": make_range(0, 1)}, "has no range"),
        ({"kernel": "linear(lbp)", "rows": make_range(1, 2.5)}, "whole number"),
        ({"kernel": "linear(lbp)", "radius": make_range(1, 3)}, "cannot be searched over a range"),
        ({"kernel": "a*linear + (1-a)*gaussian", "a": make_range(0, 2)}, "from 0 to 1"),
        ({"threshold": make_range(0.5, 1.5)}, "at most 1"),
        ({"components": {"tune": [0, 5]}}, "whole number from 1"),
        ({"threshold": make_range(0.1, 1, trials=200), "components": {"tune": "1..200"}}, "40,000 combinations"),
        ({"classifier": "rigde", "penalty": 1}, "Did you mean 'ridge'.*--plugin"),
        ({"weights": "mine", "strength": 1}, "not a known weight learner.*--plugin"),
    ],
)
def test_invalid_value_is_rejected_with_its_cause(method, expected_message):
    """The message names the method and the cause."""
    with pytest.raises(UserError, match=f"methods.m.*{expected_message}"):
        build_spec(method)


@pytest.mark.parametrize(
    "settings",
    [
        ["methods.m.sigma2={tune: {LOW: auto/100, high: 100*auto, log: yes, trials: 30}}"],
        ["methods.m.sigma2.tune.low=0.01*auto", "methods.m.sigma2.tune.high=100*auto"],
        {"methods": {"m": {"sigma2": make_range("0.01*auto", "100*auto")}}},
    ],
)
def test_range_can_be_set_as_option(settings):
    """Inline YAML, dotted keys and a mapping give the same range."""
    expected_range = SearchRange(0.01, 100, is_logarithmic=True, trial_count=30, is_auto_multiple=True)
    assert build_spec({}, settings).parameter_ranges == {"sigma2": expected_range}


def test_method_threshold_overrides_default_and_sweep_overrides_both():
    """A swept threshold is not tuned."""
    own_spec = build_spec({"threshold": "99%"}, threshold="tune")
    assert own_spec.selections == (ComponentSelection(0.99),)
    assert not own_spec.tunes_threshold
    assert build_spec({}, threshold={"tune": [90, 80]}).parameter_grid == {"threshold": [0.8, 0.9]}
    swept_spec = build_spec({"threshold": "tune"}, sweep={"threshold": [0.5]})
    assert swept_spec.selections == (ComponentSelection(0.5),)
    assert not swept_spec.tunes_threshold


def test_top_level_whiten_reaches_other_classifiers_but_penalty_does_not():
    """The penalties of crc and ridge have different scales."""
    spec = build_spec({"classifier": "ridge"}, classifier="crc", whiten="true", penalty=7)
    assert spec.settings == {"whiten": 1}


def test_weight_named_penalty_does_not_set_classifier_parameter():
    """A kernel expression may use the names of the secondary classifier parameters."""
    spec = build_spec({"kernel": "gaussian + penalty*linear", "penalty": 3, "classifier": "ridge"})
    assert spec.classifier_parameters == build_spec({"classifier": "ridge"}).classifier_parameters


def test_dumped_config_is_equal_and_matches_json_schema():
    """Model files and manifests store this dump. The schema also accepts the names of plug-ins."""
    methods = {
        "a": {"kernel": "gaussian", "sigma2": make_range("auto/9", "9*auto"), "whiten": "on", "threshold": "tune"},
        "b": {"kernel": "linear", "whiten": {"tune": [True, False]}, "components": make_range(2, 9), "threshold": 1},
    }
    config = load_config({"methods": methods})
    document = config.model_dump(mode="json", exclude_none=True)
    assert document["methods"]["a"]["whiten"] is True
    assert load_config(document) == config
    assert [list(spec.parameter_grid) for spec in build_method_specs(config)] == [
        ["sigma2", "threshold"],
        ["whiten", "components"],
    ]
    document["methods"]["a"] |= {"classifier": "forest", "weights": "mine"}
    jsonschema.validate(document, Config.model_json_schema())


def test_plugin_parameter_with_integer_default_has_integer_range():
    """A count must not receive a fraction. A float default, or a fractional bound, gives real values."""

    @kpca_face.weight_learner
    def powered(gram_matrices, labels, count=1, ratio=1.0, exponent=2):
        return [count, ratio**exponent]

    ranges = {"count": make_range(1, 50), "ratio": make_range(1, 50), "exponent": make_range(0.5, 3)}
    spec = build_spec({"kernel": "gaussian + linear", "weights": "powered"} | ranges)
    assert [name for name, search_range in spec.parameter_ranges.items() if search_range.is_integer] == ["count"]
