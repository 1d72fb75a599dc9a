# The method for unconstrained photos: the SFace network, plus local kernels that are robust to lighting and occlusion.
# With local_degree=4, only close matches affect the result, so that term is safe even if no weights can be learned.
# With views=3, additional views are embedded only for a face on which the network has low confidence.
dataset: {name: orl, align: true}
split: {kind: random, train: 5, repeats: 20, seed: 0}
threshold: 1
methods:
  photos:
    kernel:
      0.125*gaussian(sface(views=3), sigma2=0.5)
      + 0.875*local(tan_triggs(closeup, inner=0, outer=1.5), rows=6, columns=6, patch_sigma2=0.6, local_degree=4)
      + 0*local(tan_triggs(closeup, inner=0, outer=1.5), rows=6, columns=6, patch_sigma2=0.6)
      + 0*local(gabor(tan_triggs(closeup, inner=0.5), rows=24, columns=24, scales=1), rows=6, columns=6, patch_sigma2=0.5)
    balance: true
    weights: margin    # Learned if any person has two photos. Terms with an initial weight of 0 can then grow.
    centre: false      # Centering would assign a face that resembles nobody to the most atypical enrolled person.
    classifier: ridge
