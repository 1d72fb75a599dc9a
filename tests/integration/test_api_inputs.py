"""The types of input that the Python API accepts and rejects, and the tables that it returns."""

import numpy as np
import pytest

import kpca_face
from helpers import assert_cli_succeeds, read_csv_rows
from kpca_face import UserError


def test_api_accepts_face_sets_arrays_dicts_and_numpy_values(faces, face_directory):
    """In-memory data and settings score like a directory, and the saved config omits the preset's own dataset."""
    expected = kpca_face.run(
        "demo", data=face_directory, settings=["split.train=3", "threshold=[0.5, 0.9]"], out="path"
    )
    settings = {"split": {"train": np.int64(3)}, "threshold": np.array([0.5, 0.9]), "methods.kpca.sigma2": "auto"}
    pixel_rows = faces.images.reshape(len(faces), -1) / 255
    for data_arguments in (
        {"data": faces},
        {"data": (faces.images, faces.labels)},
        {"data": pixel_rows, "labels": faces.owners},
    ):
        results = kpca_face.run("demo", settings=settings, **data_arguments)
        assert [run["correct"] for run in results.runs] == [run["correct"] for run in expected.runs]
        assert "synthetic" not in (results.folder / "config.yaml").read_text(encoding="utf-8")


def test_train_accepts_list_of_images_and_exposes_learned_weights(faces):
    """The model has the given people, and `weights` maps term expressions to values that sum to 1."""
    model = kpca_face.train("best", data=list(faces.images), labels=faces.owners)
    assert model.people == faces.people
    assert sum(model.weights.values()) == pytest.approx(1, abs=0.01)
    assert "linear(lbp(pixels, rows=6, columns=6))" in model.weights


def test_derived_tables_are_readable_before_report_is_written():
    """`Results.rows` returns six tables, its rates equal the later rates.csv, and a misspelled name gets a hint."""
    results = kpca_face.run("demo", settings={"timing": 1, "split.repeats": 2}, out="out")
    tables = {name: results.rows(name) for name in ("rates", "comparisons.csv", "shares", "times", "stages", "people")}
    assert all(tables.values())
    assert_cli_succeeds("report", "out")
    assert [float(row["rate"]) for row in read_csv_rows("out/rates.csv")] == [row["rate"] for row in tables["rates"]]
    with pytest.raises(UserError, match="Did you mean 'rates'"):
        results.rows("rate.csv")


@pytest.mark.parametrize(
    "invalid_call",
    [
        lambda: kpca_face.run(5),
        lambda: kpca_face.run(data=5),
        lambda: kpca_face.run(data=np.zeros((4, 3, 3))),
        lambda: kpca_face.run(data=np.zeros((4, 3, 3)), labels=[1, 2]),
        lambda: kpca_face.run(data=[np.zeros((3, 3)), np.zeros((4, 4))], labels=[1, 2]),
        lambda: kpca_face.run(data="synthetic", labels=[1]),
        lambda: kpca_face.run(settings=5),
        lambda: kpca_face.run(settings=[5]),
        lambda: kpca_face.run(settings={"split.train": object()}),
        lambda: kpca_face.run(jobs="2"),
        lambda: kpca_face.run(jobs=0),
        lambda: kpca_face.run(out=5),
        lambda: kpca_face.train(data=None),
        lambda: kpca_face.train(data="synthetic", false_accept="5%"),
        lambda: kpca_face.load_faces(None),
        lambda: kpca_face.load_model(5),
        lambda: kpca_face.Results(None),
        lambda: kpca_face.kernel(lambda x, y: x),
    ],
)
def test_invalid_argument_raises_user_error(invalid_call):
    with pytest.raises(UserError):
        invalid_call()
