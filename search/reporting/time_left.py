"""About how long a search's remaining trials will take."""

import math
from bisect import bisect_right

#: A pace is measured over at least so long.
_FEWEST_SECONDS = 5


class TimeLeft:
    """Estimates the time left from the pace of the most recent half of the work.

    `done` is the work that was finished at the start. The earlier half is ignored, because it may
    have had fewer slots. Work is in any unit that compares trials.
    """

    def __init__(self, done: float = 0) -> None:
        self._amounts, self._times = [done], list[float]()

    def after(
        self, done: float, total: float, now: float, trial_seconds: float, limit: float = math.inf
    ) -> str:
        """Note that so much of the total is done, and return the time left in words, if known."""
        # The wait for machines is no part of the pace, so the clock starts with the first trial.
        self._times = self._times or [now - trial_seconds]
        self._amounts.append(done)
        self._times.append(now)
        by_amount = bisect_right(self._amounts, (self._amounts[0] + done) / 2)
        # Slots that began together finish together, which would look like a great pace.
        by_time = bisect_right(self._times, now - max((now - self._times[0]) / 4, _FEWEST_SECONDS))
        since = min(by_amount, by_time) - 1
        if since < 0 or not self._amounts[since] < done < total:
            return ""
        pace = (now - self._times[since]) / (done - self._amounts[since])
        return f"about {_in_words(min(pace * (total - done), limit))} left"


def _in_words(seconds: float) -> str:
    if seconds < 55:
        return f"{max(5 * round(seconds / 5), 5)} s"
    return f"{round(seconds / 60)} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} h"
