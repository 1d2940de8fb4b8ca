"""The names of Optuna's samplers and pruners, and the packages that they need."""

import re
from importlib.util import find_spec

from trainables.errors import listing

#: Optuna's classes by their short names, under the key of `search` that takes them.
CLASSES = {
    "sampler": {
        "tpe": "TPESampler",
        "random": "RandomSampler",
        "grid": "GridSampler",
        "gp": "GPSampler",
        "cmaes": "CmaEsSampler",
        "qmc": "QMCSampler",
        "nsgaii": "NSGAIISampler",
        "nsgaiii": "NSGAIIISampler",
    },
    "pruner": {
        "none": "NopPruner",
        "median": "MedianPruner",
        "hyperband": "HyperbandPruner",
        "successive_halving": "SuccessiveHalvingPruner",
        "percentile": "PercentilePruner",
        "patient": "PatientPruner",
        "wilcoxon": "WilcoxonPruner",
    },
}
#: A sampler or pruner that was passed as an object is recorded as its class name plus this suffix.
OBJECT = " object"
#: These classes cannot be used without arguments.
_WITH_ARGUMENTS = {"sampler": "PartialFixedSampler", "pruner": "ThresholdPruner"}
_EXTRA_PACKAGES = {"CmaEsSampler": "cmaes"}


def short_name(key: str, given: str) -> str:
    """Return the short name of a sampler or a pruner, which may be given as its class's name.

    A ValueError's text completes "search.<key> ...".
    """
    if given.endswith(OBJECT) and given.removesuffix(OBJECT).isidentifier():
        return given
    known = {
        _stem(spelling): name for name, own in CLASSES[key].items() for spelling in (name, own)
    }
    known |= {"bruteforce": "grid"} if key == "sampler" else {}
    if _stem(given) in known:
        return known[_stem(given)]
    if _stem(given) == _stem(_WITH_ARGUMENTS[key]):
        call = f"{_WITH_ARGUMENTS[key]}(...)"
        raise ValueError(
            f"is {given}, which needs arguments. In Python, pass {key}={call} to tripletune.search"
        )
    raise ValueError(f"must be one of {listing(CLASSES[key])}, got {given}")


def class_name(key: str, name: str) -> str:
    return CLASSES[key].get(name) or name.removesuffix(OBJECT)


def missing_packages(sampler: str) -> list[str]:
    """Return an error message if the sampler needs a package that is not installed."""
    package = _EXTRA_PACKAGES.get(class_name("sampler", sampler))
    if not package or find_spec(package):
        return []
    return [
        f"search.sampler is {sampler}, which needs the package {package}. "
        f"Install it with: pip install {package}"
    ]


def _stem(name: str) -> str:
    return re.sub(r"[-_]|sampler$|pruner$", "", name.lower())
