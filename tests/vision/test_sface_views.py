"""SFace averages augmented views only for a face whose embedding is uncertain."""

import numpy as np
from sklearn.preprocessing import normalize

import kpca_face
from kpca_face.engine.features.store import FeatureStore
from kpca_face.vision.embedding import Sface
from kpca_face.vision.model_zoo import SFACE
from photo_helpers import FAMILY, LfwPhotos


def run_sface(rgb):
    """Return the network's unnormalized output for one aligned face."""
    batch = rgb.transpose(2, 0, 1)[None].astype(np.float32)
    [outputs] = SFACE.get_session().run(None, {"data": batch})
    return outputs[0]


def list_expected_views(rgb):
    """Return `rgb` and its shifted copies: one if the output norm is below 12, and two if it is below 11."""
    norm = np.linalg.norm(run_sface(rgb))
    padded = np.pad(rgb, [(3, 3), (0, 0), (0, 0)], "edge")
    views = [rgb]
    if norm < 12:
        views.append(padded[:-6, ::-1])
    if norm < 11:
        views.append(padded[6:])
    return views


def test_augmented_views_are_added_only_for_low_output_norm(data, networks):
    """`views=3` averages 1, 2 or 3 views, all of which occur. The default uses only the original."""
    directory = LfwPhotos(data).copy_photos("family", FAMILY, range(1, 11))
    aligned_faces = kpca_face.load_faces(directory, settings={"dataset.align": True}).inputs["colour"]
    brightness = np.median(aligned_faces[:, 36:100, 28:84], axis=(1, 2, 3))
    bright_faces = aligned_faces[brightness > 100]  # Dark faces get other views.
    inputs = {"pixels": bright_faces[..., 0], "colour": bright_faces}
    embeddings = FeatureStore.from_inputs(inputs, [Sface(), Sface(views=3)]).vectors

    view_counts = set()
    for index, rgb in enumerate(bright_faces):
        outputs = [run_sface(view) for view in list_expected_views(rgb)]
        view_counts.add(len(outputs))
        single_view_embedding, multi_view_embedding = normalize([outputs[0], sum(outputs)])
        np.testing.assert_allclose(embeddings[Sface()][index], single_view_embedding, atol=1e-5)
        np.testing.assert_allclose(embeddings[Sface(views=3)][index], multi_view_embedding, atol=1e-5)
    assert view_counts == {1, 2, 3}
