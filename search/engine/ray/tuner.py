"""Running a search's slots on Ray Tune. Import this only once Ray has started."""

import logging
import pickle
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.exceptions import RayActorError, RayTaskError
from ray.tune.execution.class_cache import _ActorClassCache
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from search.engine.ray.local import environment
from search.engine.ray.trainable import PackTrainable
from search.engine.slots import MOST_WAITING, Slots
from search.errors import RunError, last_line
from trainables.contract import Family, Folds

_TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # The study is the record.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # And a run resumes from the study.
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output has no silent level.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_RESULT_BUFFER_LENGTH": "1",  # A pack must arrive before the next step.
    "RAY_TRAIN_COUNT_PREEMPTION_AS_FAILURE": "1",  # Or Tune restarts the slot behind our back.
    "TUNE_MAX_PENDING_TRIALS_PG": str(MOST_WAITING),
}
_LESS_MEMORY = "Raise resources.cpus, so that fewer trials share a node, or fit smaller models"


class Tuner:
    """A runner of slots on Tune. `home` is the home folder for worker processes, if given."""

    def __init__(
        self,
        families: Mapping[str, Family],
        scratch: Path,
        home: str | None,
        interrupted: Callable[[], bool],
    ) -> None:
        self._families, self._scratch, self._home = families, scratch, home
        self._interrupted = interrupted
        self._inputs: dict[str, ray.ObjectRef[Any]] = {}

    def run(self, slots: Slots, folds: Folds) -> None:
        """Run until the work is done or interrupted, and raise whatever the work raised."""
        # One object for the search and the final fits, so that a node fetches the images once.
        self._inputs = self._inputs or {
            name: ray.put(getattr(folds, name)) for name in ("images", "files")
        }
        trainable = tune.with_parameters(
            PackTrainable,
            families=self._families,
            folds=replace(folds, images=None, files={}),
            inputs=self._inputs,
            home=self._home,
        )
        relay = _Relay(slots, self._interrupted)
        # It would warn, slot by slot, that the loggers which are turned off wrote nothing.
        logging.getLogger("ray.tune.analysis").setLevel(logging.ERROR)
        try:
            with environment(_TUNE_SETTINGS), _any_loss_costs_one_actor(), _plain_workers():
                self._tuner(trainable, relay).fit()
        except (tune.TuneError, ray.exceptions.RayError) as error:
            logging.getLogger("ray").exception("Tune failed")
            raise relay.failure or RunError(
                f"Ray Tune failed: {last_line(error)}. Finished trials are saved, and the same "
                "command resumes. state/ray.log in the run folder has more."
            ) from None
        if relay.failure:
            raise relay.failure

    def _tuner(self, trainable: Any, relay: "_Relay") -> tune.Tuner:
        return tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                search_alg=_Opener(relay),
                scheduler=_Closer(relay),
                num_samples=-1,
                reuse_actors=False,  # A slot that ends is meant to free its resources.
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name=f"slots-{secrets.token_hex(4)}",
                storage_path=str(self._scratch / "tune"),
                callbacks=[_Reports(relay)],
                stop=_Halt(relay),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        )


@contextmanager
def _any_loss_costs_one_actor() -> Iterator[None]:
    """Keep Tune from ending the run when Ray kills an actor or a node loses a result."""
    original = RayActorManager._actor_task_failed

    def failed(manager: RayActorManager, tracked_actor_task: Any, exception: Exception) -> None:
        if not isinstance(exception, RayActorError | RayTaskError):
            exception = RayActorError(error_msg=f"{type(exception).__name__}: {exception}")
        original(manager, tracked_actor_task, exception)

    with patch.object(RayActorManager, "_actor_task_failed", failed):
        yield


def _plain_workers() -> AbstractContextManager[object]:
    """Keep Tune from setting variables for its actors, which are of no use here.

    An actor with variables of its own cannot take a worker process that Ray has started ahead, and
    its new one starts Python twice.
    """
    return patch.object(_ActorClassCache, "get", staticmethod(cache(ray.remote)))


def _reason(trial: Trial) -> str:
    """Say why a slot ended, from the files that Tune has just written on this machine."""
    pickled = trial.pickled_error_file
    error = (
        pickle.loads(Path(pickled).read_bytes()) if pickled else Path(trial.error_file).read_text()
    )
    if "OutOfMemoryError" in str(error) or "low on memory" in str(error):
        return f"out of memory: Ray ended its worker process. {_LESS_MEMORY}"
    if isinstance(error, RayActorError) and not error.actor_init_failed:
        return f"its worker process died, perhaps for lack of memory. {_LESS_MEMORY}"
    return last_line(error)


class _Relay:
    """What Tune's hooks share: the slots, and the first exception from them."""

    def __init__(self, slots: Slots, interrupted: Callable[[], bool]) -> None:
        self.slots, self._interrupted = slots, interrupted
        self.failure: Exception | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # Tune pickles its hooks for `Tuner.restore`, which no run uses.
        return object, ()

    def halted(self) -> bool:
        return self.failure is not None or self._interrupted() or self.slots.done

    def guarded(self, call: Callable[..., Any], *arguments: Any) -> Any:
        """Make a call and keep its exception, which Tune would bury in one of its own."""
        try:
            return None if self.failure or self._interrupted() else call(*arguments)
        except Exception as error:
            self.failure = error
            return None


class _Opener(Searcher):
    def __init__(self, relay: _Relay) -> None:
        super().__init__()
        self._relay = relay

    def suggest(self, trial_id: str) -> Any:
        if request := self._relay.guarded(self._relay.slots.open, trial_id):
            return asdict(request)
        return Searcher.FINISHED if self._relay.halted() else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Do nothing, as the slots already know that this one has ended."""

    def save(self, checkpoint_path: str) -> None:
        """Do nothing, as a run resumes from its study and not from Tune's state."""


class _Closer(FIFOScheduler):
    """The one hook that Tune calls at every turn with the means to stop a waiting trial."""

    def __init__(self, relay: _Relay) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._relay = relay

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        if surplus := self._relay.guarded(self._relay.slots.close_surplus):
            for trial in [*tune_controller.get_live_trials()]:
                if trial.trial_id in surplus:
                    tune_controller.stop_trial(trial)


class _Reports(tune.Callback):
    def __init__(self, relay: _Relay) -> None:
        self._relay = relay

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        relay, actor = self._relay, trial.temporary_state.ray_actor
        if result["done"] or not actor:
            return
        # Taken out of the result, or Tune would hold every slot's last predictions for good.
        delivery, place = result.pop("delivery"), result["place"]
        limits = delivery.results and relay.guarded(relay.slots.receive, delivery.results, place)
        # Calls to an actor run in order, so these arrive before Tune asks for the next step.
        if delivery.ends_pack:
            fault = delivery.gpu_fault
            actor.load.remote(relay.guarded(relay.slots.next_pack, trial.trial_id, place, fault))
        elif limits:
            actor.revise.remote(limits)

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._relay.guarded(lambda: self._relay.slots.died(trial.trial_id, _reason(trial)))


class _Halt(tune.Stopper):
    def __init__(self, relay: _Relay) -> None:
        self._relay = relay

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._relay.halted()
