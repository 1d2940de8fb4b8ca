"""The GPUs that have failed during a search. Ray still counts them as available."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Location:
    """Where a worker process runs: its node's id and address, and its GPU's id if it has one."""

    node: str
    address: str
    gpu: str = ""


class BrokenGpus:
    """The locations whose GPU has failed. `on_notice` gets a message for each."""

    def __init__(self, on_notice: Callable[[str], None]) -> None:
        self._on_notice, self._locations, self._said_none_left = on_notice, set[Location](), False

    def __contains__(self, location: Location) -> bool:
        return location in self._locations

    def add(self, location: Location, fault: str) -> None:
        if location not in self._locations:
            self._locations.add(location)
            self._on_notice(
                f"GPU {location.gpu} of {location.address} does not work, and gets no more fits: "
                f"{fault.splitlines()[0].rstrip('.')}."
            )

    def by_node(self) -> Counter[str]:
        return Counter(location.node for location in self._locations)

    def note_none_left(self) -> None:
        """Give a notice, only once, if the search uses no GPU because all have failed."""
        if self._locations and not self._said_none_left:
            self._said_none_left = True
            self._on_notice(
                "No GPU is left, so all fits run on CPUs. docs/search.md names the GPUs and "
                "drivers that torch needs. Stop and resume the search to try them again."
            )
