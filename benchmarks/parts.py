"""A benchmark that has several parts, of which the command line may name some."""

import sys
from collections.abc import Callable, Mapping

from benchmarks.real_data import OUT


def run_parts(parts: Mapping[str, Callable[[], None]]) -> None:
    names = sys.argv[1:]
    if unknown := set(names) - parts.keys():
        raise SystemExit(f"No part is called {', '.join(unknown)}. There are: {', '.join(parts)}.")
    OUT.mkdir(parents=True, exist_ok=True)
    for name in names or parts:
        parts[name]()
        sys.stdout.flush()
