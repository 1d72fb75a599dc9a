"""The keys under which model files store the vectors of networks."""

from pathlib import Path

import pytest

from kpca_face.recognition.feature_keys import format_feature_key
from kpca_face.vision.custom_network import Network
from kpca_face.vision.embedding import Sface

SFACE_DIGEST = "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee"


@pytest.mark.parametrize(
    ("feature", "expected_key"),
    [
        (Sface(), f"Sface(sha256='{SFACE_DIGEST}')"),
        (Sface(3), f"Sface(sha256='{SFACE_DIGEST}', views=3)"),
        (Network(Path("net.onnx"), "abc", 127.5, 128.0), "Network(sha256='abc', mean=127.5, scale=128.0)"),
    ],
)
def test_network_feature_keys_match_released_text(feature, expected_key):
    assert format_feature_key(feature) == expected_key
