data:
  simulate: {objects: 6, workers: 3, answers: 150}
split: {folds: 2}
space:
  crowdste:
    kernel: student_t
    ability: {choices: [scalar, matrix]}
    difficulty: true
    dim: 2
    lambda0: {low: 0.1, high: 1, log: true}
    lambda1: {same_as: lambda0}
search: {trials: 4}
