"""Learn embeddings from triplet comparisons, and search for the best model.

The names in `__all__` are public, and docs/python.md shows how to use them. The command line is in
`__main__`.

>>> import tripletune as tt
>>> answers = tt.simulate(objects=12, answers=2000).answers
>>> tt.TripletEmbedding("crowd-tste-s", dim=2).fit(answers).embedding_.shape
(12, 2)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from search.errors import RunError
    from trainables.errors import InputError
    from tripletune._aligning import align
    from tripletune._answers import read_answers
    from tripletune._crowds import Crowd, simulate
    from tripletune._designing import design
    from tripletune._estimator import TripletEmbedding
    from tripletune._notices import Notice
    from tripletune._runs import Run, load
    from tripletune._searching import search
    from tripletune._splitting import TripletKFold
    from tripletune._tuning import trainable

    __version__: str

__all__ = [
    "Crowd",
    "InputError",
    "Notice",
    "Run",
    "RunError",
    "TripletEmbedding",
    "TripletKFold",
    "align",
    "design",
    "load",
    "read_answers",
    "search",
    "simulate",
    "trainable",
]

#: Each name is imported when it is first used, so that `tripletune --help` answers at once.
_MODULES = {
    "Crowd": "tripletune._crowds",
    "InputError": "trainables.errors",
    "Notice": "tripletune._notices",
    "Run": "tripletune._runs",
    "RunError": "search.errors",
    "TripletEmbedding": "tripletune._estimator",
    "TripletKFold": "tripletune._splitting",
    "align": "tripletune._aligning",
    "design": "tripletune._designing",
    "load": "tripletune._runs",
    "read_answers": "tripletune._answers",
    "search": "tripletune._searching",
    "simulate": "tripletune._crowds",
    "trainable": "tripletune._tuning",
}

if not TYPE_CHECKING:  # With __getattr__, a type checker would accept any name.

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("tripletune")
        if name not in _MODULES:
            raise AttributeError(f"module 'tripletune' has no attribute '{name}'")
        import_module("tripletune._shadowing").require_own_packages()
        return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
