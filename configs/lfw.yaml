# Verification on LFW's ten folds of pairs: Eigenfaces, hand-crafted descriptors and the SFace network.
dataset: {name: lfw, align: true}
split: {kind: pairs}
threshold: 1
landmarks: 1000    # Nyström approximation, because each fold has about 6,900 training photos.
methods:
  eigenfaces: {kernel: linear, components: 300}
  descriptors:
    kernel: linear(gabor(tan_triggs(pixels), rows=10, columns=10)) + linear(hog(pixels, rows=9, columns=9))
    balance: true
    components: 300
  sface: {kernel: linear(sface)}
