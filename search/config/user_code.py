"""The code behind a search space's custom estimators: finding its files, and checking it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from search.config.document import source_name
from search.config.domains import Range
from search.config.sources import folders_for
from search.config.space import Variant
from trainables.contract import Modules
from trainables.errors import InputError
from trainables.registry import CUSTOM


def find_modules(variants: Sequence[Variant], source: Path) -> Modules:
    """Read the user's own modules behind the estimators of a search space. Nothing is run."""
    return CUSTOM.find_modules(_estimators(variants).values(), folders_for(source))


def require_estimators(variants: Sequence[Variant], modules: Modules, source: Path) -> None:
    """Import the custom estimators, and refuse any that cannot be fitted with its arguments."""
    faults = []
    for variant, estimator in _estimators(variants).items():
        arguments = [name for name in (*variant.domains, *variant.ties) if name != CUSTOM.ESTIMATOR]
        whole_ranges = [
            name
            for name, domain in variant.domains.items()
            if isinstance(domain, Range) and isinstance(domain.low, int)
        ]
        found = CUSTOM.faults(estimator, arguments, whole_ranges, modules)
        prefix = f"{source_name(source)}: space.{variant.block}"
        faults += [f"{prefix}.{key} {found[key]}" for key in found]
    if faults:
        raise InputError(*faults)


def _estimators(variants: Iterable[Variant]) -> dict[Variant, str]:
    own = (variant for variant in variants if variant.family.name == CUSTOM.name)
    return {variant: str(variant.values(CUSTOM.ESTIMATOR)[0]) for variant in own}
