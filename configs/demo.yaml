# The paper's four methods on synthetic faces. It needs no download, and runs in seconds.
dataset: {name: synthetic}
split: {kind: random, train: 5, repeats: 10, seed: 0}
threshold: [0.8, 0.9, 0.95]
methods:
  pca:           {kernel: linear}
  kpca:          {kernel: gaussian, sigma2: auto}
  combination-1: {kernel: a*gaussian + b*polynomial, a: 1, b: auto, sigma2: auto, degree: 2}
  combination-2: {kernel: a*gaussian + b*linear, a: 1, b: auto, sigma2: auto}
