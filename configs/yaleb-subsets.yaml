# The lighting subsets of Yale B: train on frontal lighting, and test on increasing lighting angles.
dataset: {name: yaleb, align: true}
split: {kind: fixed, gallery: 'A.0(00|05|10)E.(00|10)'}    # Subset 1: up to 12° from the camera axis.
groups:
  subset 2: 'A.0((00|10|15)E.20|20E.10|25E)'                    # Up to 25°.
  subset 3: 'A.0(00E.(35|45)|20E.40|35E.(15|20|40)|50E.00)'     # Up to 52°.
  subset 4: 'A.0(35E.65|50E.40|60E|70E)'                        # Up to 77°.
  subset 5: 'A.(000E.90|085|095|1\d\d)'
threshold: 1
methods:
  eigenfaces: {kernel: linear(closeup)}
  two local terms:    # Selected on subsets 1 to 3 by benchmarks/choose_terms.py.
    kernel:
      local(tan_triggs(closeup, inner=0, outer=1.5), rows=6, columns=6)
      + local(gabor(tan_triggs(closeup, inner=0.5), rows=24, columns=24, scales=1), rows=6, columns=6)
    balance: true
    classifier: ridge
  sface: {kernel: linear(sface), classifier: cosine}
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
