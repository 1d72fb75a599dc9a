name: pinned
dataset: {name: synthetic, size: 12x12, align: false, people: 8, images: 5}
split: {kind: random, train: 3, repeats: 2, seed: 0, duplicates: drop, strangers: 2, false_accept: 0.2}
groups: {last: 5$}
roc: false
scores: false
threshold: [0.9]
classifier: nearest
timing: 0
methods:
  pca: {kernel: linear, balance: false, weights: fixed, mirror: false, centre: true}
  both: {kernel: gaussian + b*linear, balance: false, weights: fixed, mirror: false, centre: true, b: auto}
