name: stored
dataset: {name: synthetic, size: 12x12, people: 5, images: 4}
split: {kind: random, train: 2, repeats: 3, seed: 0, duplicates: drop}
threshold: [0.7, 0.9]
classifier: nearest
timing: 1
methods:
  pca: {kernel: linear, balance: false, weights: fixed, mirror: false}
  both: {kernel: gaussian + 0.1*linear, balance: false, weights: fixed, mirror: false}
