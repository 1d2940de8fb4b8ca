# The space multiview of earlier releases, by which the runs that they began go on.
split: {by: triplet}
space:
  multiview:
    encoder: resnet18
    weights: none
    views: {low: 1, high: 3}
    dim: {choices: [10, 32]}
    learning_rate: {low: 1e-3, high: 3e-3, log: true}
    embedding_penalty: {low: 1e-3, high: 1, log: true}
    preference_penalty: {low: 0.3, high: 5, log: true}
    augment: {low: 0, high: 1}
    epochs: 30
    distance: plain
    kernel: gaussian
    entropy: true
    weight_decay: 1e-4
search: {sampler: tpe, pruner: hyperband, trials: 14, metric: log_loss, seed: 0}
resources: {gpus: auto}
