# The space both of earlier releases, by which the runs that they began go on.
split: {by: triplet, test: 0.2, folds: 1}
space:
  crowdste:
    kernel: {choices: [gaussian, student_t]}
    ability: {choices: [none, scalar, matrix]}
    difficulty: {choices: [false, true]}
    dim: {low: 1, high: 16, log: true}
    lambda0: {low: 1e-3, high: 100, log: true}
    lambda1: {low: 0.1, high: 100, log: true}
    lambda2: {low: 0.3, high: 1000, log: true}
    alpha: {low: 0.3, high: 100, log: true}
  multiview:
    views: {low: 1, high: 3}
    embedding_penalty: {choices: [0.02, 0.5]}
    epochs: 15
search: {sampler: tpe, pruner: hyperband, trials: 480, metric: log_loss, seed: 0}
resources: {gpus: auto}
