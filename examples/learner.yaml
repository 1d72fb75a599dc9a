# Compares the weight learner in learner.py with the built-in ones.
dataset: {name: synthetic}
split: {train: 2, repeats: 5}
threshold: 1
methods:
  uniform: &uniform
    kernel: gaussian + linear(lbp) + linear(hog) + local(tan_triggs)
    balance: true
    classifier: ridge
  alignment:  {<<: *uniform, weights: alignment}
  alignf:     {<<: *uniform, weights: alignf}
  easymkl:    {<<: *uniform, weights: easymkl}
  learn:      {<<: *uniform, weights: learn}
  margin:     {<<: *uniform, weights: margin}
  separation: {<<: *uniform, weights: separation}
