"""The Tune trainable: one Tune trial is a worker process that runs packs of any family."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import ray
from ray import tune

from search.engine.gpus import Location
from search.engine.nodes import GPU_TRIALS_ONLY
from search.engine.packs import Delivery, Pack
from search.engine.ray.local import HOME_VARIABLES
from trainables.contract import Family, Folds
from trainables.devices import lacks_memory


class PackTrainable(tune.Trainable):
    """Each step returns a `Delivery`. The driver answers with `stop_trials` or `load`.

    Tune cannot send anything to a running trial, so the first result has this actor's handle.
    """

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
        """Start the worker process. `inputs` are the large fields of `folds`, sent separately."""
        if home:  # Caches belong in the user's real home.
            os.environ.update(dict.fromkeys(HOME_VARIABLES, home))
        self._families, self._device = families, "cuda" if config["gpus"] else "cpu"
        self._folds = replace(folds, **{name: ray.get(ref) for name, ref in inputs.items()})
        fault = None
        if config["gpus"]:
            faults = (family.scheduling.gpu_fault() for family in families.values())
            fault = next(filter(None, faults), None)
        if fault and config["gpus"] < 1 and lacks_memory(fault):  # Our other fits share this GPU.
            fault = None
        self._deliveries: Iterator[Delivery] = iter([Delivery(ends_pack=True, gpu_fault=fault)])

    def load(self, pack: Pack | None) -> None:
        """Set the pack that the next step begins. None ends the Tune trial."""
        self._stopped: set[int] = set()
        self._deliveries = iter(())
        if pack:
            family: Any = self._families.get(pack.family)  # A pause has none.
            self._deliveries = pack.run(family, self._folds, self._device, self._stopped)

    def stop_trials(self, trials: Collection[int]) -> None:
        self._stopped.update(trials)

    def step(self) -> dict[str, Any]:
        if not (delivery := next(self._deliveries, None)):
            return {"done": True}
        if self.iteration > 0:
            return {"delivery": delivery}
        context, gpu = ray.get_runtime_context(), ",".join(map(str, ray.get_gpu_ids()))
        location = Location(context.get_node_id(), ray.util.get_node_ip_address(), gpu)
        return {"delivery": delivery, "actor": context.current_actor, "location": location}
