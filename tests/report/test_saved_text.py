"""Tests that the text which experiments save in English has a template, and so a translation."""

import ast
from dataclasses import replace

import pytest

import kpca_face
from helpers import write_config
from kpca_face.datasets.sources.named import PUBLIC_DATASETS
from kpca_face.experiment.fit_notices import format_initial_weights_notice, format_tied_parameter_notice
from kpca_face.report.formatting import format_group_name
from kpca_face.report.language import use_language
from kpca_face.report.saved_text import translate_saved_text
from kpca_face.result_store.columns import TIMING_STAGES
from kpca_face.result_store.migrations import PIXEL_DISTANCE_NOTICE
from message_helpers import PACKAGE_DIRECTORY, find_english_words


def translate_to_chinese(text):
    """Return the Chinese translation of the saved `text`."""
    with use_language("zh"):
        return translate_saved_text(text)


def run_and_get_manifest(**config_keys):
    """Run PCA on synthetic faces without a report, and return the manifest."""
    return kpca_face.run(write_config({"pca": "linear"}, threshold=1, **config_keys), report=False).manifest


def iter_missing_rate_reasons():
    """Yield each literal message of an error that a sweep saves in its rows, with "1" for each interpolated value."""
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        if "raise DegenerateKernelError" not in source and "raise UntunableSplitError" not in source:
            continue
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Raise(exc=ast.Call(ast.Name("DegenerateKernelError" | "UntunableSplitError"), [message])):
                    parts = message.values if isinstance(message, ast.JoinedStr) else [message]
                    yield "".join(part.value if isinstance(part, ast.Constant) else "1" for part in parts)


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ({"train": 1, "repeats": 1}, "随机划分 1 次，每人取 1 幅图像作为训练样本（随机种子 0）"),
        (
            {"train": 0.5, "test": 2, "repeats": 2, "seed": 7},
            "随机划分 2 次，每人取 50% 的图像作为训练样本、2 幅作为测试样本（随机种子 7）",
        ),
        ({"kind": "first", "train": 3, "test": 1}, "每人按顺序取前 3 幅图像作为训练样本、1 幅作为测试样本"),
        ({"kind": "k-fold", "folds": 2}, "2 折分层交叉验证（随机种子 0）"),
        ({"kind": "leave-one-out"}, "留一法"),
    ],
)
def test_protocol_description_is_translated_with_its_numbers(split, expected):
    """Each number of the saved description reaches the corresponding position in the translation."""
    assert translate_to_chinese(run_and_get_manifest(split=split).split.description) == expected


def test_every_reason_for_a_missing_rate_has_a_template():
    """A new or reworded error would otherwise stay in English below a Chinese table."""
    reasons = list(iter_missing_rate_reasons())
    assert reasons
    translations = " ".join(map(translate_to_chinese, reasons))
    assert find_english_words(translations) == {"tune", "ridge", "penalty", "dpca"}


def test_notices_and_stage_names_have_templates():
    """Only config keys remain in English."""
    texts = [
        format_initial_weights_notice(),
        format_initial_weights_notice(" at train 1, 2"),
        format_tied_parameter_notice("b"),
        PIXEL_DISTANCE_NOTICE,
        *TIMING_STAGES,
    ]
    assert find_english_words(" ".join(map(translate_to_chinese, texts))) == {"train", "tune"}


@pytest.mark.parametrize("name", PUBLIC_DATASETS)
def test_dataset_credit_keeps_its_citation(name):
    """The terms of use are translated, and the authors' names are not."""
    credit = PUBLIC_DATASETS[name].attribution
    citation = credit[credit.index("(") + 1 : credit.index(")")]
    assert f"（{citation}）。" in translate_to_chinese(credit)


def test_unknown_text_is_unchanged():
    """Text of another version, which matches no template, is shown as it was saved."""
    assert translate_to_chinese("a {new} reason, 100%s") == "a {new} reason, 100%s"


def test_only_the_protocols_group_names_are_translated():
    """In a closed-set experiment, a group named "strangers" is the user's."""
    manifest = run_and_get_manifest()
    open_set_manifest = replace(manifest, split=replace(manifest.split, impostor_count=2))
    with use_language("zh"):
        assert format_group_name(manifest, "strangers") == "strangers"
        assert format_group_name(open_set_manifest, "strangers") == "未注册人员"
        assert format_group_name(open_set_manifest, "threshold") == "threshold"
