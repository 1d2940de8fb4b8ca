"""The loss and gradient of `trainables.crowdste.model`, derived by hand and compiled for CPUs."""
