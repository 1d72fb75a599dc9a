# Ablation of the best preset. Each other method differs from best in one or two settings.
dataset: {name: orl}
split: {kind: random, train: 5, repeats: 20, seed: 0}
threshold: 1
methods:
  best: &best
    kernel:
      linear(gabor(pixels, rows=6, columns=3))
      + linear(lbp(pixels, rows=6, columns=6))
      + linear(lbp(pixels, rows=4, columns=3, radius=3))
      + local(gabor(tan_triggs(pixels), rows=12, columns=3), rows=6, columns=1)
      + 0.5*local(hog(pixels, rows=8, columns=2), rows=7, columns=1)
      + 0.5*local(tan_triggs(pixels), rows=6, columns=4)
      + 2*local(gabor(tan_triggs(pixels), rows=18, columns=16), rows=6, columns=4)
    balance: true
    weights: learn    # The weights in the kernel are the initial values.
    mirror: true
    classifier: ridge
  starting weights: {<<: *best, weights: fixed}
  equal weights:
    <<: *best
    weights: fixed
    kernel:
      linear(gabor(pixels, rows=6, columns=3))
      + linear(lbp(pixels, rows=6, columns=6))
      + linear(lbp(pixels, rows=4, columns=3, radius=3))
      + local(gabor(tan_triggs(pixels), rows=12, columns=3), rows=6, columns=1)
      + local(hog(pixels, rows=8, columns=2), rows=7, columns=1)
      + local(tan_triggs(pixels), rows=6, columns=4)
      + local(gabor(tan_triggs(pixels), rows=18, columns=16), rows=6, columns=4)
  no mirror: {<<: *best, mirror: false}
  no ridge: {<<: *best, classifier: nearest}
  no mirror or ridge: {<<: *best, mirror: false, classifier: nearest}
  gabor alone:
    {<<: *best, kernel: "linear(gabor(pixels, rows=6, columns=3))"}
  lbp alone:
    {<<: *best, kernel: "linear(lbp(pixels, rows=6, columns=6))"}
  coarse lbp alone:
    {<<: *best, kernel: "linear(lbp(pixels, rows=4, columns=3, radius=3))"}
  gabor of tan_triggs in bands alone:
    {<<: *best, kernel: "local(gabor(tan_triggs(pixels), rows=12, columns=3), rows=6, columns=1)"}
  hog in bands alone:
    {<<: *best, kernel: "local(hog(pixels, rows=8, columns=2), rows=7, columns=1)"}
  tan_triggs in patches alone:
    {<<: *best, kernel: "local(tan_triggs(pixels), rows=6, columns=4)"}
  gabor of tan_triggs in patches alone:
    {<<: *best, kernel: "local(gabor(tan_triggs(pixels), rows=18, columns=16), rows=6, columns=4)"}
  pixels alone:
    {<<: *best, kernel: "linear"}
