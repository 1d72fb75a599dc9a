# Table 2: run time of combination 1 against combination 2 on Yale.
dataset: {name: yale}
split: {kind: random, train: 5, repeats: 20, seed: 0}
threshold: [0.8, 0.85, 0.9, 0.95, 0.99]
timing: 31
methods:
  combination-1: {kernel: a*gaussian + b*polynomial, a: 1, b: auto, sigma2: auto, degree: 2}
  combination-2: {kernel: a*gaussian + b*linear, a: 1, b: 1.5*auto, sigma2: auto}
