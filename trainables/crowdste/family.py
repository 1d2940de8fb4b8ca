"""Crowd-(t)STE as a family that a search can use."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from trainables.contract import Family, Fit, Folds, Model, Report
from trainables.crowdste.fitted import Fitted
from trainables.crowdste.settings import (
    SETTINGS,
    Settings,
    has_ability,
    has_difficulty,
    variant_name,
)
from trainables.devices import usable_device
from trainables.settings import Configuration, Setting

#: A cautious estimate, not measured on a GPU. At this size a core takes some 20 ms for a pass of 32
#: fits, several times what torch should need to launch one.
FEWEST_FOR_GPU = 200_000
#: Measured at 110 to 150 on fits of 2 to 4 million parameters. Most is the optimiser's history.
_BYTES_PER_PARAMETER = 120


class CrowdSTE(Family):
    """The twelve variants. A fit is a single step, so trials stop between folds."""

    name = "crowdste"
    settings: Sequence[Setting] = SETTINGS
    tables = ("embedding", "workers", "objects")
    has_map = batches = True
    citations: Sequence[str] = (
        "J. Li, L. R. Endo and H. Kashima. Label Aggregation for Crowdsourced Triplet Similarity "
        "Comparisons. ICONIP 2021.",
        "L. van der Maaten and K. Weinberger. Stochastic Triplet Embedding. MLSP 2012.",
    )

    def variant(self, switches: Configuration) -> str:
        return variant_name(switches)

    def models_workers(self, switches: Configuration) -> bool:
        return has_ability(switches)

    def is_baseline(self, switches: Configuration) -> bool:
        return not has_ability(switches) and not has_difficulty(switches)

    def method(self, switches: Configuration) -> str:
        plain = variant_name({**switches, "ability": "none", "difficulty": False})
        return plain if self.is_baseline(switches) else f"crowd-{plain}"

    def parameters(self, configuration: Configuration, objects: int, workers: int) -> int:
        settings = Settings.of(configuration)
        own = {"none": 0, "scalar": 1, "matrix": 1 + settings.dim * (settings.dim + 1) // 2}
        return objects * settings.dim * (1 + settings.difficulty) + workers * own[settings.ability]

    def memory(self, configuration: Configuration, objects: int, workers: int) -> int:
        return _BYTES_PER_PARAMETER * self.parameters(configuration, objects, workers)

    def resolve(self, configuration: Configuration) -> Configuration:
        settings = Settings.of(configuration)
        return {name: getattr(settings, name) for name in configuration}

    def gains_from_gpu(self, answers: int) -> bool:
        return answers >= FEWEST_FOR_GPU

    def fit(
        self, pack: Sequence[Fit], folds: Folds, stopped: Container[int], device: str
    ) -> Iterator[list[Report]]:
        from trainables.crowdste import fitting

        device, warning = usable_device(device)
        queues: dict[int, list[Fit]] = {}
        for fit in pack:
            queues.setdefault(fit.trial, []).append(fit)
        ready: dict[tuple[int, int], Report] = {}
        while going := [queue for trial, queue in queues.items() if queue and trial not in stopped]:
            fits = [queue.pop(0) for queue in going]
            missing = [fit for fit in fits if (fit.trial, fit.fold) not in ready]
            if device == "cpu":
                found = [fitting.alone(fit, folds) for fit in missing]
            else:
                ahead = (fit for each in going for fit in each[: fitting.MOST_PREPARED - 1])
                later = [fit for fit in ahead if (fit.trial, fit.fold) not in ready]
                found = fitting.together(missing, later, folds, device) if missing else []
            ready |= {(each.trial, each.fold): each for each in found}
            reports = [ready.pop((fit.trial, fit.fold)) for fit in fits]
            for report in reports:
                if report.error:
                    del queues[report.trial]
            yield [replace(each, warning=warning) for each in reports] if warning else reports

    def load(self, state: bytes) -> Model:
        return Fitted.from_bytes(state)
