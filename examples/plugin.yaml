# Compares the plug-ins in plugin.py with the Gaussian kernel.
dataset: {name: synthetic}
split: {train: 5, repeats: 10}
threshold: 0.95
methods:
  gaussian: {kernel: gaussian}
  tuned:    {kernel: exponential(dct(pixels)), width: tune, keep: 12}
  combined: {kernel: "exponential(dct(pixels), width=w) + gaussian(hog)", w: 3, balance: true, weights: learn}
  baseline: {method: lpp, neighbours: {tune: [2, 4, 8]}}
