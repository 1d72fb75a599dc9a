"""Labels that are inferred from paths never merge, split or invent a person."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpca_face import UserError, load_faces
from kpca_face.datasets.inference.path_layout import infer_labels_from_paths


@pytest.mark.parametrize(
    "label_by_path",
    [
        {"Ann Lee.jpg": "Ann Lee", "Ann Wu.jpg": "Ann Wu", "Bo Day.jpg": "Bo Day"},
        {"ann.jpg": "ann", "bo.jpg": "bo", "cy_park.jpg": "cy_park"},
        {"Ann Lee.jpg": "Ann Lee", "Ann Lee (2).jpg": "Ann Lee", "Ann Wu.jpg": "Ann Wu"},
        {"ann_happy.png": "ann", "ann_sad.png": "ann", "bo_1.png": "bo", "bo_sad.png": "bo"},
        {"00001fa010_930831.png": "00001", "00001fb010d_940128.png": "00001", "00002fa010_930831.png": "00002"},
        {"00001_930831_fa.ppm": "00001", "00001_940128_fb_a.ppm": "00001", "00002_930831_fa.ppm": "00002"},
    ],
)
def test_labels_are_inferred_from_file_names(label_by_path):
    assert infer_labels_from_paths(list(label_by_path)) == list(label_by_path.values())


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["ann_lee.png", "ann_wu.png", "bo_chen.png"], ["ann_lee", "ann_wu", "bo_chen"]),
        (["ann_beach.png", "ann_party.png", "bo_home.png"], ["ann", "ann", "bo"]),
        (["Ann 1.png", "Ann 2.png", "Ann Wu.png"], ["Ann", "Ann", "Ann Wu"]),
        (["ann_1.png", "ann_2.png", "Bo Chen.png"], ["ann", "ann", "Bo Chen"]),
        (["ann1.png", "ann2.png", "bo1.png"], ["ann", "ann", "bo"]),
        (["01a_1.png", "01b_1.png", "02a_1.png", "02b_1.png"], ["01", "01", "02", "02"]),
        (["staff/ann.png", "staff/bo.png"], ["ann", "bo"]),
        (["s1/ann.png", "s1/bo.png"], ["s1", "s1"]),
        (
            ["s1/ann_1.png", "s1/bo_1.png", "s1/cy_1.png", "s2/ann_2.png", "s2/bo_2.png"],
            ["ann", "bo", "cy", "ann", "bo"],
        ),
        (["Dana/beach.png", "Dana/party.png"], ["Dana", "Dana"]),
    ],
)
def test_ambiguous_names_are_rejected_with_a_pattern_for_each_interpretation(paths, expected):
    """Inference raises UserError, and one of the label patterns in its message gives the `expected` labels."""
    with pytest.raises(UserError) as error:
        infer_labels_from_paths(paths)
    patterns = re.findall(r"to '(.+?)' for", str(error.value))
    interpretations = []
    for pattern in patterns:
        interpretations.append([re.search(pattern, path)[1] for path in paths])
    assert expected in interpretations


@pytest.mark.parametrize(
    "stem",
    ["DSC_0017", "IMG_20200101_120000", "20200101_120000", "Screen Shot 3", "123e4567-e89b-12d3-a456-426614174000"],
)
def test_generated_file_name_is_never_a_label(stem):
    """A camera, timestamp, screenshot or UUID file name raises "cannot tell who is in" that file."""
    with pytest.raises(UserError, match=f"cannot tell who is in {stem}.png"):
        infer_labels_from_paths([f"{stem}.png", "wedding 2.png"])


@given(
    names=st.lists(
        st.tuples(st.sampled_from(["Ann", "Bo", "Zoë"]), st.sampled_from(["", "Lee", "Wu", "Day", "Ng"])),
        min_size=2,
        unique=True,
    ),
    separator=st.sampled_from(" _-"),
    image_counts=st.lists(st.integers(1, 3), min_size=15, max_size=15),
    omits_first_number=st.booleans(),
)
def test_inference_returns_true_labels_or_rejects(names, separator, image_counts, omits_first_number):
    """For any combination of names, the labels are correct or the error suggests a `dataset.label` pattern."""
    expected = {}
    for words, image_count in zip(names, image_counts, strict=False):
        person = separator.join(filter(None, words))
        for number in range(1, image_count + 1):
            suffix = "" if omits_first_number and number == 1 else f"{separator}{number}"
            expected[f"{person}{suffix}.jpg"] = person
    try:
        labels = infer_labels_from_paths(list(expected))
    except UserError as error:
        labels = None
        message = str(error)
    if labels is None:
        assert "set dataset.label to '" in message
    else:
        assert labels == list(expected.values())


@pytest.mark.parametrize("case", ["feret_names", "full_names", "single_names"])
def test_filename_case_has_six_people(cases, case):
    """Directories with FERET names, full names or single names each load as six people without settings."""
    assert len(load_faces(cases / "reports" / case).people) == 6
