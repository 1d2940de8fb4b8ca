data:
  simulate: {kind: colour_mnist, setting: 1, objects: 200, answers: 2500, test_images: false}
split: {folds: 1}
space:
  crowdste: {dim: 1}
  multiview:
    encoder: table
    views: {choices: [2, 3]}
    dim: 3
    kernel: student_t
    embedding_penalty: {low: 0.01, high: 0.1, log: true}
    preference_penalty: 3
    epochs: 10
search: {trials: 4}
