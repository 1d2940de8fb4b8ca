data:
  simulate: {objects: 8, workers: 12, answers: 480, repeats: 3, categories: 2}
split: {folds: 2}
space:
  crowdste:
    ability: {choices: [scalar, matrix]}
    dim: {low: 1, high: 4}
search: {trials: 4, metric: accuracy, select: one_se}
