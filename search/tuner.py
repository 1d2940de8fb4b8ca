"""Runs a source of packs on Ray Tune. Import it only once the guarded Ray has started."""

import itertools
import logging
from collections.abc import Callable, Mapping
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from search.cluster import Cluster, environment
from search.packs import Pack, Work
from search.spec import Resources
from search.trainable import PackTrainable
from trainables.contract import Family, Folds

_TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # The study is the record.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # And a run resumes from the study.
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output has no silent level.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_RESULT_BUFFER_LENGTH": "1",  # A stop decision must arrive before the next step.
}
_runs = itertools.count()


def run_packs(
    work: Work,
    folds: Folds,
    families: Mapping[str, Family],
    resources: Resources,
    cluster: Cluster,
    interrupted: Callable[[], bool],
) -> None:
    """Run until the work is done or `interrupted`. An exception in `work` is raised from here."""
    requests = {name: _request(family, resources, cluster) for name, family in families.items()}
    slots = max(_slots(request, cluster) for request in requests.values())
    relay = _Relay(work, requests, min(slots, resources.slots or slots), interrupted)
    trainable = tune.with_parameters(
        PackTrainable, families=families, folds=folds, home=cluster.home
    )
    # It would warn, pack by pack, that the loggers which are turned off wrote nothing.
    logging.getLogger("ray.tune.analysis").setLevel(logging.ERROR)
    with environment(_TUNE_SETTINGS | {"TUNE_MAX_PENDING_TRIALS_PG": str(relay.slots)}):
        tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                search_alg=_PackSearcher(relay),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name=f"packs-{next(_runs)}",
                storage_path=str(cluster.scratch / "tune"),
                callbacks=[_Reports(relay)],
                stop=_Halt(relay),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        ).fit()
    if relay.failure:
        raise relay.failure


def _request(family: Family, resources: Resources, cluster: Cluster) -> dict[str, float]:
    gpus = resources.gpus
    if gpus == "auto":
        gpus = float(family.wants_gpu and cluster.gpus > 0)
    return {"CPU": resources.cpus} | ({"GPU": gpus} if gpus else {})


def _slots(request: Mapping[str, float], cluster: Cluster) -> int:
    present = {"CPU": cluster.cpus, "GPU": cluster.gpus}
    return min(int(present[kind] / amount + 1e-9) for kind, amount in request.items())


class _Relay:
    """Stands between Tune's hooks and the work."""

    def __init__(
        self,
        work: Work,
        requests: Mapping[str, Mapping[str, float]],
        slots: int,
        interrupted: Callable[[], bool],
    ) -> None:
        self.slots = slots
        self.failure: Exception | None = None
        self._work, self._requests, self._interrupted = work, requests, interrupted
        self._running: dict[str, Pack] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # Tune pickles its hooks for `Tuner.restore`, which no run uses.
        return object, ()

    def halted(self) -> bool:
        return self.failure is not None or self._interrupted()

    def start(self, tune_trial: str) -> dict[str, Any] | str | None:
        if len(self._running) >= self.slots:
            return None
        pack = self._guarded(self._work.next_pack, self.slots)
        if pack is None:  # A running pack may yet be lost, and have to go out again.
            return None if self._running else Searcher.FINISHED
        self._running[tune_trial] = pack
        return {"pack": pack, "resources": self._requests[pack.family]}

    def report(self, trial: Trial, result: dict[str, Any]) -> None:
        # Taken out of the result, or Tune would hold every pack's last predictions for good.
        stopped = self._guarded(self._work.receive, result.pop("reports"), result["node"])
        if stopped and trial.temporary_state.ray_actor:
            # Calls to an actor run in order, so this arrives before Tune asks for the next step.
            trial.temporary_state.ray_actor.drop.remote(stopped)

    def end(self, trial: Trial, reason: str) -> None:
        if pack := self._running.pop(trial.trial_id, None):
            self._guarded(self._work.lost, pack, reason)

    def _guarded(self, call: Callable[..., Any], *arguments: Any) -> Any:
        """Tune would bury an exception from a hook in one of its own."""
        try:
            return None if self.halted() else call(*arguments)
        except Exception as error:
            self.failure = error
            return None


class _PackSearcher(Searcher):
    def __init__(self, relay: _Relay) -> None:
        super().__init__()
        self._relay = relay

    def suggest(self, trial_id: str) -> Any:
        return self._relay.start(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """`_Reports` hears of it too, with the trial's error."""

    def save(self, checkpoint_path: str) -> None:
        """The study is the record."""


class _Reports(tune.Callback):
    def __init__(self, relay: _Relay) -> None:
        self._relay = relay

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        self._relay.report(trial, result)

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._relay.end(trial, "its family ended the pack without a result for it")

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        cause = getattr(trial.get_pickled_error(), "cause", None)
        died = "its worker process died, time after time. It may need more memory than there is"
        self._relay.end(trial, f"{type(cause).__name__}: {cause}" if cause else died)


class _Halt(tune.Stopper):
    def __init__(self, relay: _Relay) -> None:
        self._relay = relay

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._relay.halted()
