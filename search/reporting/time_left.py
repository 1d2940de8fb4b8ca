"""About how long a search's remaining trials will take."""

import math
from bisect import bisect_right

#: A pace is measured over at least so long.
_FEWEST_SECONDS = 5


class TimeLeft:
    """An estimate from the later half of the trials since this start, when so many had `finished`.

    The earlier half had fewer slots, and the leaders get more of the later ones.
    """

    def __init__(self, finished: int) -> None:
        self._counts, self._times = [finished], list[float]()

    def after(
        self, finished: int, budget: int, now: float, trial_seconds: float, limit: float = math.inf
    ) -> str:
        """Note that so many trials have finished, and return the time left in words, if known."""
        # The wait for machines is no part of the pace, so the clock starts with the first trial.
        self._times = self._times or [now - trial_seconds]
        self._counts.append(finished)
        self._times.append(now)
        by_count = bisect_right(self._counts, (self._counts[0] + finished) // 2)
        # Slots that began together finish together, which would look like a great pace.
        by_time = bisect_right(self._times, now - max((now - self._times[0]) / 4, _FEWEST_SECONDS))
        since = min(by_count, by_time) - 1
        if since < 0 or not self._counts[since] < finished < budget:
            return ""
        pace = (now - self._times[since]) / (finished - self._counts[since])
        return f"about {_in_words(min(pace * (budget - finished), limit))} left"


def _in_words(seconds: float) -> str:
    if seconds < 55:
        return f"{max(5 * round(seconds / 5), 5)} s"
    return f"{round(seconds / 60)} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} h"
