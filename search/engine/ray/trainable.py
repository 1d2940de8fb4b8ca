"""The Tune trainable: one Tune trial is a worker process that runs packs of any family."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import ray
from ray import tune

from search.engine.gpus import Place
from search.engine.nodes import GPU_TRIALS_ONLY
from search.engine.packs import Delivery, Pack
from search.engine.ray.local import HOMES
from search.study.pruning import Limits
from trainables.contract import Family, Folds
from trainables.devices import lacks_memory


class PackTrainable(tune.Trainable):
    """Each step returns a `Delivery`. One that ends a pack, as the first does, awaits a `load`."""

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
        node, card = ray.get_runtime_context().get_node_id(), ",".join(map(str, ray.get_gpu_ids()))
        self._place = Place(node, ray.util.get_node_ip_address(), card)
        faults = (each.scheduling.gpu_fault() for each in families.values() if config["gpus"])
        fault = next(filter(None, faults), None)
        if fault and config["gpus"] < 1 and lacks_memory(fault):  # Filled by the search's own fits.
            fault = None
        self._deliveries: Iterator[Delivery] = iter([Delivery(ends_pack=True, gpu_fault=fault)])

    def load(self, pack: Pack | None) -> None:
        """Begin a pack with the next step. None ends the Tune trial."""
        self._pack, self._deliveries = pack, iter(())
        if pack:
            family: Any = self._families.get(pack.family)
            self._deliveries = pack.run(family, self._folds, self._device)

    def revise(self, limits: Mapping[int, Limits]) -> None:
        if self._pack:
            self._pack.revise(limits)

    def step(self) -> dict[str, Any]:
        delivery = next(self._deliveries, None)
        return {"delivery": delivery, "place": self._place} if delivery else {"done": True}
