# The paper's four methods on Yale, with fixed parameters near the data's scale.
dataset: {name: yale}
split: {kind: random, train: 5, repeats: 20, seed: 0}
threshold: [0.8, 0.9, 0.95]
methods:
  pca:           {kernel: linear}
  kpca:          {kernel: gaussian, sigma2: 10000}
  combination-1: {kernel: a*gaussian + b*polynomial, a: 1, b: 1e-9, sigma2: 10000, degree: 2}
  combination-2: {kernel: a*gaussian + b*linear, a: 1, b: 0.0001, sigma2: 10000}
