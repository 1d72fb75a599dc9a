"""The released keys and columns in the output of `predict`."""

import json

from kpca_face.cli.prediction_formats import format_csv, format_json
from kpca_face.recognition.recognizer import Answer, Candidate

PREDICTIONS = [Answer("a.jpg", "Ann", 0.75, [Candidate("Bob", 0.25)], (1, 2, 3, 4)), Answer("b.jpg", None, None, [])]


def test_json_has_released_keys():
    """Each record has image, person, score, runners_up and box, with null or [] for an image without a face."""
    assert json.loads(format_json(PREDICTIONS, with_boxes=True)) == [
        {
            "image": "a.jpg",
            "person": "Ann",
            "score": 0.75,
            "runners_up": [{"person": "Bob", "score": 0.25}],
            "box": [1, 2, 3, 4],
        },
        {"image": "b.jpg", "person": None, "score": None, "runners_up": [], "box": None},
    ]


def test_json_omits_box_for_model_without_detector():
    for record in json.loads(format_json(PREDICTIONS, with_boxes=False)):
        assert list(record) == ["image", "person", "score", "runners_up"]


def test_csv_pads_missing_runners_up_and_box():
    """Missing values are empty cells under the released header, and an image without a face reads "no face"."""
    assert format_csv(PREDICTIONS, with_boxes=True).splitlines() == [
        "image,person,score,known,runner_up_1,runner_up_1_score,runner_up_2,runner_up_2_score,left,top,width,height",
        "a.jpg,Ann,0.75,1,Bob,0.25,,,1,2,3,4",
        "b.jpg,no face,,0,,,,,,,,",
    ]
