"""The GPUs that a search has found not to work. Ray counts them all the same."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    """Where a worker process runs: its node's id and address, and its GPU's id if it has one."""

    node: str
    address: str
    card: str = ""


class BrokenCards:
    """The places whose GPU has failed. `on_notice` gets a sentence for each."""

    def __init__(self, on_notice: Callable[[str], None]) -> None:
        self._on_notice, self._places, self._gave_up = on_notice, set[Place](), False

    def __contains__(self, place: Place) -> bool:
        return place in self._places

    def add(self, place: Place, fault: str) -> None:
        if place not in self._places:
            self._places.add(place)
            self._on_notice(
                f"GPU {place.card} of {place.address} does not work, and gets no more fits: "
                f"{fault.splitlines()[0].rstrip('.')}."
            )

    def by_node(self) -> Counter[str]:
        return Counter(each.node for each in self._places)

    def none_works(self) -> None:
        """Note that the search has no use of any GPU, and say so once if that is for faults."""
        if self._places and not self._gave_up:
            self._gave_up = True
            self._on_notice(
                "No GPU is left, so all fits run on CPUs. docs/search.md names the cards and "
                "drivers that torch needs. Stop and resume the search to try them again."
            )
