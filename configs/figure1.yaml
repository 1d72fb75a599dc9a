# Figure 1: recognition rate against cumulative contribution on ORL. Parameters are tuned on each training set.
dataset: {name: orl}
split: {kind: random, train: 5, repeats: 20, seed: 0}
threshold: [0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99]
methods:
  pca:           {kernel: linear}
  kpca:          {kernel: gaussian, sigma2: tune}
  combination-1: {kernel: a*gaussian + b*polynomial, a: 1, b: tune, sigma2: tune, degree: 2}
  combination-2: {kernel: a*gaussian + b*linear, a: 1, b: tune, sigma2: tune}
