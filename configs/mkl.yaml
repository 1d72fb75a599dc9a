# Multiple kernel learning: one bank of 13 terms under each weight learner. docs/learning.md defines the learners.
dataset: {name: orl}
split: {kind: random, train: 5, repeats: 10, seed: 0}
threshold: 1
methods:
  uniform: &uniform
    kernel:
      linear(gabor(pixels, rows=6, columns=3))
      + linear(lbp(pixels, rows=6, columns=6))
      + linear(lbp(pixels, rows=4, columns=3, radius=3))
      + local(gabor(tan_triggs(pixels), rows=12, columns=3), rows=6, columns=1)
      + local(hog(pixels, rows=8, columns=2), rows=7, columns=1)
      + local(tan_triggs(pixels), rows=6, columns=4)
      + local(gabor(tan_triggs(pixels), rows=18, columns=16), rows=6, columns=4)
      + gaussian(sigma2=auto/16)
      + gaussian(sigma2=auto/4)
      + gaussian(sigma2=auto)
      + gaussian(sigma2=4*auto)
      + linear
      + polynomial
    balance: true
    classifier: ridge
  alignment: {<<: *uniform, weights: alignment}
  alignf:    {<<: *uniform, weights: alignf}
  easymkl:   {<<: *uniform, weights: easymkl}
  learn:     {<<: *uniform, weights: learn}
  margin:    {<<: *uniform, weights: margin}
