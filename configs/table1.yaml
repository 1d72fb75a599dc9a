# Table 1: run time of combination 1 against combination 2 on ORL.
dataset: {name: orl}
split: {kind: random, train: 5, repeats: 20, seed: 0}
threshold: [0.8, 0.85, 0.9, 0.95, 0.99]
timing: 31
methods:
  combination-1: {kernel: a*gaussian + b*polynomial, a: 1, b: 0.3*auto, sigma2: auto, degree: 2}
  combination-2: {kernel: a*gaussian + b*linear, a: 1, b: 0.7*auto, sigma2: auto}
