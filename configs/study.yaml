# The paper's four methods, the baselines and best, on ORL and Yale with 2, 3 and 5 training images per person.
datasets:
  orl:  {name: orl}
  yale: {name: yale}
split: {kind: random, train: [2, 3, 5], repeats: 20, seed: 0}
threshold: 0.95
reference: best
methods:
  pca:           {kernel: linear}
  kpca:          {kernel: gaussian, sigma2: auto}
  combination-1: {kernel: a*gaussian + b*polynomial, a: 1, b: 0.3*auto, sigma2: auto, degree: 2}
  combination-2: {kernel: a*gaussian + b*linear, a: 1, b: 0.7*auto, sigma2: auto}
  fisherfaces:        {kernel: linear, classifier: fisher}
  shrinkage lda:      {kernel: linear, classifier: lda}
  kernel fisherfaces: {kernel: gaussian, classifier: lda}
  lbp with chi2:      {kernel: chi2(lbp_histograms)}
  svm:                {kernel: gaussian, classifier: svm}
  crc:                {kernel: linear, classifier: crc}
  src:                {kernel: linear, classifier: src}
  2dpca:              {method: 2dpca, components: 8}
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
    threshold: 1
