# The multiview ResNet18. docs/spaces.md explains every key.

# 10-colour MNIST with four simulated workers, and test images of its own.
# `--data FILE --images DIR` replaces it.
data:
  simulate: {kind: colour_mnist, setting: 3}

split: {by: triplet}

space:
  multiview:
    encoder: resnet18    # or table, which needs no images
    weights: none        # or imagenet, which is downloaded once
    views: {low: 1, high: 3}
    dim: {choices: [10, 32]}
    learning_rate: {low: 1e-3, high: 3e-3, log: true}
    embedding_penalty: {low: 1e-3, high: 1, log: true}
    preference_penalty: {low: 0.3, high: 5, log: true}
    augment: {low: 0, high: 1}
    # Sized for a quarter of an hour on two cores. With more time, raise epochs and trials, and
    # give these choices too.
    epochs: 30
    distance: plain      # squared
    kernel: gaussian     # student_t
    entropy: true
    weight_decay: 1e-4

search: {sampler: tpe, pruner: hyperband, trials: 14, metric: log_loss, seed: 0}

resources: {cpus: 1, gpus: auto}
