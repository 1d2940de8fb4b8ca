"""The Tune trainable: one Tune trial is a worker process that runs packs of any family."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import ray
from ray import tune

from search.execution.nodes import GPU_TRIALS_ONLY
from search.execution.packs import Pack
from search.execution.ray.local import HOMES
from trainables.contract import Family, Folds, Report


class PackTrainable(tune.Trainable):
    """Each step returns the family's next reports, or None to ask the driver to `load` a pack."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        bundle = {"CPU": config["cpus"], "GPU": config["gpus"]}
        if config["gpus"]:
            return tune.PlacementGroupFactory([bundle])
        # The autoscaler obeys this too. Left alone, it rents a GPU node when CPU nodes run out.
        return tune.PlacementGroupFactory(
            [bundle], bundle_label_selector=[{GPU_TRIALS_ONLY: "!true"}]
        )

    def setup(  # type: ignore[override]
        self,
        config: dict[str, Any],
        families: Mapping[str, Family],
        folds: Folds,
        inputs: Mapping[str, "ray.ObjectRef[Any]"],
        home: str | None,
    ) -> None:
        """Start the worker process. `inputs` are the large fields of `folds`, sent apart."""
        if home:
            os.environ.update(dict.fromkeys(HOMES, home))  # Caches belong in the user's real home.
        self._families, self._device = families, "cuda" if config["gpus"] else "cpu"
        self._folds = replace(folds, **{name: ray.get(each) for name, each in inputs.items()})
        self._node = {
            "node": ray.get_runtime_context().get_node_id(),
            "address": ray.util.get_node_ip_address(),
        }
        self._reports: Iterator[list[Report]] | None = iter(())

    def load(self, pack: Pack | None) -> None:
        """Begin a pack with the next step. None ends the Tune trial."""
        self._stopped: set[int] = set()
        self._reports = None
        if pack:
            family = self._families[pack.family]
            self._reports = family.fit(pack.fits, self._folds, self._stopped, self._device)

    def drop(self, trials: list[int]) -> None:
        """Give these trials of the pack no further work."""
        self._stopped.update(trials)

    def step(self) -> dict[str, Any]:
        if self._reports is None:
            return {"done": True}
        return {"reports": next(self._reports, None), **self._node}
