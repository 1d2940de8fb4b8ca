"""Intervals for a mean over answers, where both the workers and the objects are samples."""

import math

from trainables.data.answers import Answers, Floats, triplet_clusters
from trainables.data.ordering import ranks
from trainables.data.pairs import pairs_of
from trainables.stats.intervals import Interval, jackknife_variance
from trainables.stats.metrics import exact_mean

#: Two workers would give intervals that hold nearly every value.
FEWEST_WORKERS = 3


class CrossedSampling:
    """Answers depend on each other if they share their worker or any of their objects.

    The variance is multiway cluster-robust (Cameron, Gelbach and Miller, 2011), by the jackknife.
    With too few workers, only the objects are a sample.
    """

    def __init__(self, answers: Answers) -> None:
        self._object = ranks([answers.triplets.T.ravel()]).reshape(3, -1)
        self._pair = pairs_of(answers.triplets, "odd_one_out", len(answers.objects)).of_answer
        self._triplet = triplet_clusters(answers.triplets)
        self._worker = ranks([answers.worker])
        self._worker_and_triplet = ranks([self._worker, self._triplet])
        self.workers, self.objects = int(self._worker.max()) + 1, int(self._object.max()) + 1

    def interval(self, values: Floats, level: float = 0.05, workers_each: int = 1) -> Interval:
        """Return Student's interval for the mean of a value per answer.

        `workers_each` is 2 for a value that compares the answers of two workers.
        """
        from scipy.special import stdtrit  # It is slow to import.

        mean = exact_mean(values)
        variance, fewest = self._of_objects(values - mean), self.objects
        if self.workers >= FEWEST_WORKERS:
            of_workers = jackknife_variance(values - mean, self._worker)
            shared = jackknife_variance(values - mean, self._worker_and_triplet)
            variance += workers_each**2 * max(of_workers - shared, 0)
            fewest = min(fewest, self.workers)
        margin = float(stdtrit(fewest - 1, 1 - level / 2)) * math.sqrt(variance)
        return Interval(mean, mean - margin, mean + margin)

    def _of_objects(self, residuals: Floats) -> float:
        """Return the variance that is due to objects, their pairs and their triplets.

        Leaving out one object at a time counts a pair twice and a triplet three times. Correcting
        that also removes 4/n of the n objects' own variance, which is put back. With few objects
        the result is noisy, so it is never less than what pairs or triplets alone give.
        """
        objects, pairs, triplets = (
            jackknife_variance(residuals, kind)
            for kind in (self._object, self._pair, self._triplet)
        )
        corrected = (objects - pairs + triplets) * self.objects / max(self.objects - 4, 1)
        return max(corrected, pairs - 2 * triplets, triplets)
