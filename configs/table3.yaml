# Table 3: Gaussian against Gaussian + linear at equal sigma2, on ORL.
dataset: {name: orl}
split: {kind: random, train: 5, repeats: 20, seed: 0}
threshold: 0.9
sweep:
  sigma2: [0.002*auto, 0.02*auto, 0.06*auto, 0.2*auto, 0.6*auto, 2*auto, 6*auto, 20*auto, 200*auto]
methods:
  gaussian:          {kernel: gaussian}
  gaussian + linear: {kernel: a*gaussian + b*linear, a: 1, b: 0.7*auto}
