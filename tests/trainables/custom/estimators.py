"""Estimators in cblearn's convention, for tests to name."""

import numpy as np


class Scaling:
    """Classical scaling of how often each pair was passed over."""

    def __init__(self, n_components=2, scale=1.0, random_state=None):
        self.n_components, self.scale = n_components, scale

    def fit(self, X, n_objects=None):
        far, near = np.ones((2, n_objects, n_objects))
        np.add.at(near, (X[:, 0], X[:, 1]), 1)
        np.add.at(far, (X[:, 0], X[:, 2]), 1)
        apart = (far + far.T) / (far + far.T + near + near.T) * (1 - np.eye(n_objects))
        centring = np.eye(n_objects) - 1 / n_objects
        values, vectors = np.linalg.eigh(-centring @ apart**2 @ centring / 2)
        self.embedding_ = self.scale * (vectors * np.abs(values) ** 0.5)[:, -self.n_components :]
        return self


class Faulty:
    def __init__(self, fault):
        self.fault = fault

    def fit(self, X):
        points = np.random.default_rng(0).random((X.max() + 1, 2))
        if self.fault == "raises":
            raise ValueError("as asked")
        if self.fault == "exits":
            raise SystemExit(3)
        if self.fault != "unset":
            self.embedding_ = {
                "flat": points[:, 0],
                "transposed": points.T,
                "long": np.tile(points, (2, 1)),
                "nan": points * np.nan,
                "constant": points * 0,
                "text": [["a"]],
            }[self.fault]
