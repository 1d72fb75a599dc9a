"""Expanding `datasets` and lists of training sizes into the configs of single experiments."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kpca_face import UserError
from kpca_face.config import load_config, load_config_or_study

METHODS = {"methods": {"pca": "linear"}}
STUDY = METHODS | {
    "datasets": {"orl": "orl", "v1.2": {"path": "faces", "size": "8x8", "Split": {"Train": 3, "repeats": 5}}},
    "split": {"train": [1, 2], "repeats": 7, "seed": 9},
}


def test_entry_equals_handwritten_single_config():
    """An entry's split keys replace the shared ones for that dataset only, and `data` selects the same config."""
    configs = load_config_or_study(STUDY).configs
    orl = METHODS | {"dataset": "orl", "split": {"repeats": 7, "seed": 9}, "sweep": {"train": [1, 2]}}
    custom_config = METHODS | {
        "dataset": {"path": "faces", "size": "8x8"},
        "split": {"train": 3, "repeats": 5, "seed": 9},
    }
    assert configs == {"orl": load_config(orl), "v1.2": load_config(custom_config)}
    assert load_config(STUDY, data="V1.2") == configs["v1.2"]


def test_setting_datasets_beside_data_is_rejected():
    """`data` has replaced `datasets`, so the setting would have no effect."""
    with pytest.raises(UserError, match="--data replaces this key"):
        load_config(STUDY, data="orl", settings=["datasets.orl.size=8x8"])


def test_unlisted_data_replaces_datasets():
    """A dataset that is not an entry gets the shared split."""
    config = load_config(STUDY, data="yale")
    assert config.dataset.name == "yale"
    assert config.sweep == {"train": (1, 2)}


@pytest.mark.parametrize(
    ("assignments", "expected_repeats"),
    [
        (["split.repeats=2"], [2, 2]),
        (["split={repeats: 2}"], [2, 2]),
        (["split.seed=2"], [7, 5]),
        (["datasets.orl.split.repeats=2"], [2, 5]),
        (["datasets.v1.2.split.repeats=3", "split.repeats=2"], [2, 3]),
    ],
)
def test_set_outranks_file_and_entry_outranks_shared_split(assignments, expected_repeats):
    """The command line outranks the file, and within each, an entry outranks the shared split."""
    configs = load_config_or_study(STUDY, settings=assignments).configs
    assert [config.split.repeats for config in configs.values()] == expected_repeats


def test_paths_are_relative_to_file_or_working_directory():
    """A path in the file starts from its directory, and one in `--set` from the working directory."""
    Path("configs").mkdir()
    Path("configs/s.yaml").write_text("datasets: {a: faces, b: orl}\nmethods: {pca: linear}", encoding="utf-8")
    configs = load_config_or_study("configs/s.yaml", settings=["datasets.b.path=x", "datasets.c=y"]).configs
    expected_paths = [Path(path).absolute() for path in ("configs/faces", "x", "y")]
    assert [config.dataset.path for config in configs.values()] == expected_paths


@pytest.mark.parametrize("text", ["[1, 2, 3]", "1,2,3", "1..3"])
def test_training_size_list_equals_sweep(text):
    """Each notation of a list gives the config of `sweep --train`."""
    assert load_config(METHODS, settings=[f"split.train={text}"]) == load_config(METHODS, sweep={"train": "1,2,3"})


def test_decimal_comma_remains_one_fraction():
    """0,6 is 60%, and not a list."""
    assert load_config(METHODS, settings=["split.train=0,6"]).split.train == 0.6


def test_sweep_option_replaces_training_sizes():
    """`--train` applies to every dataset."""
    configs = load_config_or_study(STUDY, sweep={"train": "4,6"}).configs
    assert [config.sweep for config in configs.values()] == [{"train": (4, 6)}] * 2


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"dataset": "orl"}, "dataset: the config also has datasets"),
        ({"datasets": ["orl"]}, "datasets: expected names"),
        ({"datasets": {"a": None}}, "datasets.a: this dataset has no source"),
        ({"datasets": {"a": {"name": "orl", "sise": 3}}}, "datasets.a.sise: unknown key"),
        ({"datasets": {"a": {"name": "orl", "split": {"train": [0, 1]}}}}, "datasets.a.split.train: the values"),
        ({"datasets": {"a": "orl", "A": "yale"}}, "do not distinguish it from 'a'"),
        ({"datasets": {"\xe9": "orl", "e\u0301": "yale"}}, "do not distinguish"),
        ({"split": {"train": []}}, "split.train: "),
        ({"sweep": {"train": [3]}}, "sweep.train also lists"),
        ({"reference": "pcaa"}, "reference: there is no method 'pcaa'. Did you mean 'pca'"),
    ],
)
def test_invalid_study_names_its_key(overrides, expected_message):
    """The error names the key as the user wrote it."""
    with pytest.raises(UserError, match=expected_message):
        load_config_or_study(STUDY | overrides)


@pytest.mark.parametrize("name", ["", "..", "a/b", "a\\b", "c:d", "NUL", "com1.x", "a.", "a ", "a?", "Study.CSV"])
def test_unsafe_dataset_name_is_rejected(name):
    """The name would leave the study's directory, fail on Windows, or collide with a file of the study."""
    with pytest.raises(UserError, match="this name cannot be a directory's"):
        load_config_or_study(METHODS | {"datasets": {name: "orl"}})


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=4))
def test_entries_do_not_affect_each_other(repeat_counts):
    """Each dataset gets its own value, and a later one without a value gets the shared one."""
    datasets = {f"d{index}": {"name": "orl", "split": {"repeats": count}} for index, count in enumerate(repeat_counts)}
    study = load_config_or_study(STUDY | {"datasets": datasets | {"last": "orl"}})
    assert [config.split.repeats for config in study.configs.values()] == [*repeat_counts, 7]
