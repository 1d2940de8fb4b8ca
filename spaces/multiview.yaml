# The multiview ResNet18. docs/spaces.md explains every key.

# 10-colour MNIST with four simulated workers, and test images of its own.
# `--data FILE --images DIR` replaces it.
data:
  simulate: {kind: colour_mnist, setting: 3}

split: {by: triplet}

space:
  multiview:
    encoder: resnet18                                  # or table, which needs no images
    views: {low: 1, high: 3}
    dim: {choices: [4, 10, 32]}
    epochs: 30

search: {sampler: tpe, pruner: hyperband, trials: 12, metric: log_loss, seed: 0}

resources: {cpus: 1, gpus: auto}
