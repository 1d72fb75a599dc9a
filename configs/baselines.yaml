# The best preset and the classic baselines: Eigenfaces, Fisherfaces, 2DPCA, LBP, SVM, CRC and SRC.
dataset: {name: orl}
split: {kind: random, train: 5, repeats: 20, seed: 0}
threshold: [0.95, 1]
methods:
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
  eigenfaces:         {kernel: linear}
  fisherfaces:        {kernel: linear, classifier: fisher}
  shrinkage lda:      {kernel: linear, classifier: lda}
  kernel fisherfaces: {kernel: gaussian, classifier: lda}
  lbp with chi2:      {kernel: chi2(lbp_histograms)}
  svm:                {kernel: gaussian, classifier: svm}
  crc:                {kernel: linear, classifier: crc}
  src:                {kernel: linear, classifier: src}
  2dpca:              {method: 2dpca, components: 8}
