"""The backends that run fits: on Ray, or in this process."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from search.config.spec import Resources
from search.engine import allowance
from search.engine.gpus import BrokenGpus
from search.engine.interrupts import Interrupts
from search.engine.nodes import Capacity, Node, lent_gpus
from search.engine.packs import Work, run_here
from search.engine.ray.attached import AttachedRay, attach
from search.engine.ray.local import LocalRay
from search.engine.ray.slurm import SlurmRay
from search.engine.slots import Slots
from search.engine.trials import SearchTrials
from trainables.contract import Family, Folds

#: Runs all the work on the given folds. A Ctrl-C stops it between two results.
Runner = Callable[[Work, Folds], None]


class Listener(Protocol):
    """Receives what the user should know about the machines while fits run."""

    def note(self, notices: list[str]) -> None: ...

    def warn(self, warnings: list[str]) -> None: ...

    def slots(self, state: Any) -> None: ...


class Backend:
    """Runs fits. This base class runs one pack after another in this process.

    A `shared` backend is a cluster that was already running, whose nodes may differ from this
    machine. Any other backend has `nodes` machines like this one. `price` is the machines' maximum
    cost in dollars an hour, if it is known.
    """

    shared, is_cluster, nodes = False, False, 1
    price: float | None = None

    def capacity(self) -> Capacity:
        nodes = {"here": Node(allowance.cores())}
        return Capacity(nodes, nodes, {})

    @contextmanager
    def runner(
        self, families: Collection[Family], resources: Resources, log: Path, listener: Listener
    ) -> Iterator[Runner]:
        """Start the worker processes, which end with the context."""
        yield run_here


@contextmanager
def connect(address: str | None, threads: int) -> Iterator[Backend]:
    """Yield the backend at an `--address`, or a local Ray. `threads` is the limit for each fit."""
    if address == "slurm":
        yield OnRay(SlurmRay(threads))
    elif address:
        with attach(address, threads) as cluster:
            yield OnRay(cluster)
    else:
        yield OnRay(LocalRay(threads))


@contextmanager
def in_process(address: str | None = None, threads: int = 1) -> Iterator[Backend]:
    """Yield a backend without Ray. This is a drop-in replacement for `connect`."""
    yield Backend()


class OnRay(Backend):
    """A backend that runs packs on long-lived workers of Ray Tune."""

    def __init__(self, site: LocalRay | AttachedRay) -> None:
        self._site, self.is_cluster = site, isinstance(site, SlurmRay | AttachedRay)
        if isinstance(site, AttachedRay):
            self.shared, self.price = True, site.price
        else:
            self.nodes = site.nodes

    def capacity(self) -> Capacity:
        return self._site.capacity()

    @contextmanager
    def runner(
        self, families: Collection[Family], resources: Resources, log: Path, listener: Listener
    ) -> Iterator[Runner]:
        interrupts = Interrupts()
        if isinstance(self._site, SlurmRay):
            running = self._site.running_on_all(log, resources, listener.warn)
        else:
            running = self._site.running(log, resources)
        with (
            interrupts.deferred(),
            running as cluster,
            interrupts.deferred(),  # Again, because Ray has replaced the SIGTERM handler.
        ):
            from search.engine.ray.tuner import Tuner

            by_name = {family.name: family for family in families}
            tuner = Tuner(by_name, cluster, interrupts.seen)
            on_review = listener.slots if self.is_cluster else lambda state: None
            broken = BrokenGpus(lambda notice: listener.note([notice]))

            def run(work: Work, folds: Folds) -> None:
                interrupts.check()
                # Only a search's trials come in packs that are large enough to gain from a GPU.
                answers = len(folds.answers) if isinstance(work, SearchTrials) else 0
                lent = lent_gpus(families, resources, answers)
                slots = Slots(work, families, resources, cluster, on_review, broken, lent=lent)
                tuner.run(slots, folds)
                interrupts.check()

            yield run
        interrupts.check()
