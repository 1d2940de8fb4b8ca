"""The Tune trainable: one Tune trial runs one pack, for any family."""

import os
from collections.abc import Mapping
from typing import Any

import ray
from ray import tune

from trainables.contract import Family, Folds


class PackTrainable(tune.Trainable):
    """Each step returns the family's next reports. The process is reused from pack to pack."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([dict(config["resources"])])

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], families: Mapping[str, Family], folds: Folds, home: str
    ) -> None:
        os.environ["HOME"] = home  # Caches belong in the user's real home folder.
        self._families, self._folds = families, folds
        self.reset_config(self.config)  # `config` is a copy.

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        # Tune sends the config back with every result, and a pack may hold a large checkpoint.
        pack = new_config.pop("pack")
        device = "cuda" if "GPU" in new_config["resources"] else "cpu"
        self._stopped: set[int] = set()
        self._reports = self._families[pack.family].fit(
            pack.fits, self._folds, self._stopped, device
        )
        return True

    def drop(self, trials: list[int]) -> None:
        """Give these trials of the pack no further work."""
        self._stopped.update(trials)

    def step(self) -> dict[str, Any]:
        reports = next(self._reports, None)
        return {
            "reports": reports or [],
            "node": ray.util.get_node_ip_address(),
            "done": reports is None,
        }
