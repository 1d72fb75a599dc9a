# The best preset and the classic baselines on ORL, Yale and Yale B: the table in the README.
datasets:
  orl:   {name: orl, split: {train: [1, 2, 5]}}
  yale:  {name: yale, split: {train: 5}}
  yaleb: {name: yaleb, split: {train: [5, 32], repeats: 5}}
split: {kind: random, repeats: 50, seed: 2027}    # This seed was not used in the design of the best preset.
threshold: [0.95, 1]
reference: best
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
