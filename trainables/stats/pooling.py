"""Parameters that a model has for each worker, but that its prior has shrunk to one value."""

from collections.abc import Mapping

import pandas as pd

#: A parameter has pooled if every worker's value is within this share of their median.
TOLERANCE = 0.05
_PARAMETERS = r"^(ability|lapse|weight_\d+)$"


def pooled_values(workers: pd.DataFrame) -> dict[str, float]:
    """Return the common value of each parameter that has pooled, by its column."""
    return {
        str(name): float(values.median())
        for name, values in workers.filter(regex=_PARAMETERS).items()
        if values.count() > 1 and (values / values.median() - 1).abs().max() <= TOLERANCE
    }


def in_words(common: Mapping[str, float]) -> list[str]:
    """Name the parameters among some `pooled_values`, as in "the workers' ability"."""
    axes = [name.removeprefix("weight_") for name in common if name.startswith("weight_")]
    named = ["ability"] if "ability" in common else []
    if "lapse" in common:
        named.append(f"rate of guessing ({common['lapse']:.1%} for all)")
    if axes:
        named.append(
            f"weights on axes {', '.join(axes)}" if axes[1:] else f"weight on axis {axes[0]}"
        )
    return named


def with_pooling_shown(workers: pd.DataFrame) -> pd.DataFrame:
    """Give all workers the common value of each pooled parameter, and name those in `pooled`.

    The remaining differences are noise. The intervals are blanked, as they describe the crowd.
    """
    if not (common := pooled_values(workers)):
        return workers
    values = {
        name: workers[name].where(workers[name].isna(), each) for name, each in common.items()
    }
    ends = (f"{name}_{end}" for name in common for end in ("low", "high"))
    blank = {name: float("nan") for name in ends if name in workers}
    return workers.assign(**values, **blank, pooled=" ".join(common))
