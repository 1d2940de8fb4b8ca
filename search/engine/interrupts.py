"""Deferring Ctrl-C, so that a search stops between two writes and not in the middle of one."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupts:
    """Records the first Ctrl-C or SIGTERM. A second one raises KeyboardInterrupt at once."""

    def __init__(self) -> None:
        self._seen = False

    def seen(self) -> bool:
        return self._seen

    def check(self) -> None:
        if self._seen:
            raise KeyboardInterrupt

    @contextmanager
    def deferred(self) -> Iterator[None]:
        before = [signal.signal(number, self._note) for number in _SIGNALS]
        try:
            yield
        finally:
            for number, handler in zip(_SIGNALS, before, strict=True):
                signal.signal(number, handler)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.check()
        self._seen = True
