# Yale by condition: train on the two neutral images, and test on glasses, lighting and expressions.
dataset: {name: yale}
split: {kind: fixed, gallery: '\.(normal|noglasses)'}
groups:
  glasses:     '\.glasses'
  lighting:    '\.(center|left|right)light'
  expressions: '\.(happy|sad|sleepy|surprised|wink)'
threshold: 1
methods:
  pca:           {kernel: linear}
  kpca:          {kernel: gaussian, sigma2: auto}
  combination-1: {kernel: a*gaussian + b*polynomial, a: 1, b: auto, sigma2: auto, degree: 2}
  combination-2: {kernel: a*gaussian + b*linear, a: 1, b: 1.5*auto, sigma2: auto}
  best:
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
