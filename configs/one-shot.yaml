# The method for one training image per person, without a neural network. No weights can be learned from one image,
# so each term has its own classifier, and each test image is decided by the terms that single out one person.
dataset: {name: orl}
split: {kind: random, train: 1, repeats: 20, seed: 0}
threshold: 1
methods:
  one-shot:
    # The first five terms tolerate changes of pose and expression, and the last two tolerate harsh lighting.
    kernel:
      linear(gabor(pixels, rows=6, columns=3))
      + linear(gabor(pixels, rows=12, columns=2))
      + linear(lbp(pixels, rows=4, columns=3, radius=3))
      + linear(gabor(tan_triggs(pixels), rows=8, columns=4))
      + local(gabor(tan_triggs(pixels), rows=16, columns=3), rows=16, columns=3)
      + local(tan_triggs(pixels, inner=0, outer=1.5), rows=6, columns=6, patch_sigma2=0.6)
      + local(gabor(tan_triggs(pixels, inner=0.5), rows=32, columns=32, scales=1), rows=16, columns=16, patch_sigma2=0.5)
    fusion: softmax
    mirror: true
    classifier: ridge
