# Table 3: Gaussian against Gaussian + linear at equal sigma2, on Yale.
dataset: {name: yale}
split: {kind: random, train: 5, repeats: 20, seed: 0}
threshold: 0.9
sweep:
  sigma2: [0.001*auto, 0.01*auto, 0.03*auto, 0.1*auto, 0.3*auto, auto, 3*auto, 10*auto, 100*auto]
methods:
  gaussian:          {kernel: gaussian}
  gaussian + linear: {kernel: a*gaussian + b*linear, a: 1, b: 1.5*auto}
