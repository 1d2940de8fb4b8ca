"""An outside model as a similarity for each pair of a study's objects."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from search.findings.alignment.transform import dot_products
from trainables.data.answers import Floats, Indices
from trainables.data.features import Features

#: Similarities are rounded to so many digits, so that equal ones tie despite rounding errors.
_DECIMALS = 12
_POOLING = {
    "images": "An image's vector was the mean of a network's features over all positions, "
    "concatenated with any class token, or else the network's own projection.",
    "names": "A name's vector was the mean of a network's features over its tokens, or else the "
    "network's own projection.",
}


@dataclass(frozen=True, eq=False)
class Candidate:
    """`similarities` takes (pairs, 2) indices of objects. Only vectors have `features`.

    `method` is a sentence for a paper on how all candidates of this kind were treated.
    """

    description: str
    similarities: Callable[[Indices], Floats]
    features: Features | None = None
    method: str | None = None

    @classmethod
    def of_vectors(cls, description: str, features: Features) -> Self:
        def cosines(ends: Indices) -> Floats:
            vectors = unit_vectors(features)
            return dot_products(vectors, vectors, ends).round(_DECIMALS)

        return cls(
            description,
            cosines,
            features,
            _POOLING[str(features.reads)] if features.revision else None,
        )

    @classmethod
    def of_similarities(cls, description: str, matrix: Floats) -> Self:
        def similarities(ends: Indices) -> Floats:
            fractions, exponents = np.frexp(matrix[ends[:, 0], ends[:, 1]])
            return np.asarray(np.ldexp(fractions.round(_DECIMALS), exponents))

        return cls(description, similarities)

    @classmethod
    def of_attributes(cls, description: str, attributes: pd.DataFrame) -> Self:
        """Compare objects by Gower's distance: the mean of each attribute's, from 0 to 1."""

        def similarities(ends: Indices) -> Floats:
            distances = [_distances(column, ends) for _, column in attributes.items()]
            return np.asarray(-np.mean(distances, axis=0).round(_DECIMALS))

        return cls(description, similarities, None, "Attributes were compared by Gower's distance.")


def unit_vectors(features: Features) -> Floats:
    """Scale each vector to length 1. A zero vector is unchanged, so its cosines are all 0."""
    return np.asarray(normalize(np.asarray(features.vectors, float)))


def _distances(column: "pd.Series[Any]", ends: Indices) -> Floats:
    if not pd.api.types.is_numeric_dtype(column):
        first, second = pd.factorize(column)[0][ends.T]
        return np.asarray(first != second, float)
    first, second = (values := column.to_numpy(float))[ends.T]
    return np.asarray(np.abs(first - second) / (np.ptp(values) or 1))
