"""Running a search's slots on Ray Tune. Import this only once Ray has started."""

import logging
import pickle
import secrets
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.exceptions import RayActorError
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from search.engine.gpus import Location
from search.engine.ray import private
from search.engine.ray.local import RunningRay, environment
from search.engine.ray.trainable import PackTrainable
from search.engine.slots import MOST_WAITING, Slots
from search.errors import RunError, last_line
from trainables.contract import Family, Folds

_TUNE_VARIABLES = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # The Optuna study records the results.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # A run resumes from the study, not from Tune.
    "RAY_AIR_NEW_OUTPUT": "0",  # The new output has no silent level.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_RESULT_BUFFER_LENGTH": "1",  # The driver answers each delivery before the next step.
    "RAY_TRAIN_COUNT_PREEMPTION_AS_FAILURE": "1",  # Otherwise Tune silently restarts a slot.
    "TUNE_MAX_PENDING_TRIALS_PG": str(MOST_WAITING),
}
_LESS_MEMORY = "Raise resources.cpus, so that fewer trials share a node, or fit smaller models"


class Tuner:
    """Runs slots as Tune trials."""

    def __init__(
        self, families: Mapping[str, Family], cluster: RunningRay, interrupted: Callable[[], bool]
    ) -> None:
        self._families, self._cluster, self._interrupted = families, cluster, interrupted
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
            home=self._cluster.home,
        )
        driver = _Driver(slots, self._interrupted)
        # Tune would warn for every slot that the disabled loggers wrote nothing.
        logging.getLogger("ray.tune.analysis").setLevel(logging.ERROR)
        try:
            with environment(_TUNE_VARIABLES), private.tune_survives_lost_tasks():
                self._tuner(trainable, driver).fit()
        except (tune.TuneError, ray.exceptions.RayError) as error:
            logging.getLogger("ray").exception("Tune failed")
            raise driver.failure or RunError(
                f"Ray Tune failed: {last_line(error)}. Finished trials are saved, and the same "
                "command resumes. See state/ray.log in the run folder for details."
            ) from None
        if driver.failure:
            raise driver.failure

    def _tuner(self, trainable: Any, driver: "_Driver") -> tune.Tuner:
        return tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                search_alg=_OpenSlots(driver),
                scheduler=_CloseSurplusSlots(driver),
                num_samples=-1,
                reuse_actors=False,  # A slot that ends is meant to free its resources.
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name=f"slots-{secrets.token_hex(4)}",
                storage_path=str(self._cluster.scratch / "tune"),
                callbacks=[driver],
                stop=_StopWhenHalted(driver),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        )


class _Driver(tune.Callback):
    """Passes the workers' deliveries to the slots, and their answers back.

    `failure` is the first exception from the slots, which Tune would bury in one of its own.
    """

    def __init__(self, slots: Slots, interrupted: Callable[[], bool]) -> None:
        self.slots, self._interrupted = slots, interrupted
        self.failure: Exception | None = None
        self._workers: dict[str, tuple[Any, Location]] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # Tune pickles its hooks for `Tuner.restore`, which no run uses.
        return tune.Callback, ()

    def halted(self) -> bool:
        return self.failure is not None or self._interrupted() or self.slots.done

    def attempt(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function unless the search is ending, and keep its exception as the `failure`."""
        try:
            return None if self.failure or self._interrupted() else function(*arguments)
        except Exception as error:
            self.failure = error
            return None

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        if result["done"]:
            return
        # These are removed from the result, or Tune would keep them in memory indefinitely.
        if "actor" in result:
            self._workers[trial.trial_id] = result.pop("actor"), result.pop("location")
        delivery, (actor, location) = result.pop("delivery"), self._workers[trial.trial_id]
        pruned = self.attempt(self.slots.receive, delivery.results, location)
        # Calls to an actor run in order, so these arrive before Tune asks for the next step.
        if delivery.ends_pack:
            pack = self.attempt(self.slots.next_pack, trial.trial_id, location, delivery.gpu_fault)
            actor.load.remote(pack)
        elif pruned:
            actor.stop_trials.remote(pruned)

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._workers.pop(trial.trial_id, None)

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._workers.pop(trial.trial_id, None)
        self.attempt(lambda: self.slots.died(trial.trial_id, _cause_of_death(trial)))


def _cause_of_death(trial: Trial) -> str:
    """Say why a slot ended, from the files that Tune has just written on this machine."""
    pickled = trial.pickled_error_file
    error = (
        pickle.loads(Path(pickled).read_bytes()) if pickled else Path(trial.error_file).read_text()
    )
    if "OutOfMemoryError" in str(error) or "low on memory" in str(error):
        return f"out of memory: Ray ended its worker process. {_LESS_MEMORY}"
    if isinstance(error, RayActorError) and not error.actor_init_failed:
        return f"its worker process died, by a crash or for lack of memory. {_LESS_MEMORY}"
    return last_line(error)


class _OpenSlots(Searcher):
    """Suggests a Tune trial for each slot that is wanted. Its configuration is a `Request`."""

    def __init__(self, driver: _Driver) -> None:
        super().__init__()
        self._driver = driver

    def suggest(self, trial_id: str) -> Any:
        if request := self._driver.attempt(self._driver.slots.open, trial_id):
            return asdict(request)
        return Searcher.FINISHED if self._driver.halted() else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Do nothing, as the slots already know that this one has ended."""

    def save(self, checkpoint_path: str) -> None:
        """Do nothing, as a run resumes from its study and not from Tune's state."""


class _CloseSurplusSlots(FIFOScheduler):
    """Stops surplus slots. Only a scheduler is called on every turn and can also stop a trial."""

    def __init__(self, driver: _Driver) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._driver = driver

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        if surplus := self._driver.attempt(self._driver.slots.close_surplus):
            for trial in list(tune_controller.get_live_trials()):
                if trial.trial_id in surplus:
                    tune_controller.stop_trial(trial)


class _StopWhenHalted(tune.Stopper):
    def __init__(self, driver: _Driver) -> None:
        self._driver = driver

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._driver.halted()
