"""An example config, and functions that edit and load it."""

from pathlib import Path

from kpca_face.config import load_config

ORL_CONFIG = """# The paper's four methods, with fixed parameters.
dataset: {name: orl}
split: {kind: random, train: 5, repeats: 20, seed: 0}
threshold: [0.8, 0.9, 0.95]
methods:
  pca:           {kernel: linear}
  kpca:          {kernel: gaussian, sigma2: 500}
  combination-1: {kernel: a*gaussian + b*polynomial, a: 1, b: 1e-7, sigma2: 500, degree: 2}
  combination-2: {kernel: a*gaussian + b*linear, a: 1, b: 0.001, sigma2: 500}
"""


def write_and_load_config(content):
    """Write the text or bytes `content` to orl.yaml, and return the loaded config."""
    Path("orl.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config("orl.yaml")


def edit_orl_config(old, new):
    """Return `ORL_CONFIG` with the first occurrence of `old` replaced by `new`."""
    assert old in ORL_CONFIG
    return ORL_CONFIG.replace(old, new, 1)
