"""Progress messages of the cluster benchmarks, which stop at the first failed check."""

import sys
import time

_BEGAN = time.monotonic()


def say(text):
    print(f"[{time.monotonic() - _BEGAN:4.0f} s] {text}", flush=True)


def check(holds, text):
    say(f"{'ok    ' if holds else 'FAILED'} {text}")
    if not holds:
        sys.exit(1)
