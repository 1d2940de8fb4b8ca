"""Measure how many answers are saved by choosing questions adaptively.

python -m benchmarks.design.replay [PART...]

A study is replayed from a pool of answers to random questions: a random pilot, then three batches
of the same size. A saving is the number of random answers that do as well, divided by the number
that the study used. The part `speed` needs an idle machine.

A study ends at 60 answers per object (160 in the part `larger`), or at a quarter of the pool if
that is less. Both arms are scored with the default Bayesian model and with tuned t-STE. Nearest
neighbours are compared with those of an independent fit to the test and validation answers. The
intervals are a bootstrap over seeds, so they describe these data sets and not other studies.

The rule was developed on simulations and on all sets except `speakers` and `things`, with other
seeds and with test answers from the other half of the triplets. `cars` is replayed as the anchored
answers that it implies. The questions of `speakers` came in chains, so its pool is not strictly
random. `melodies` has too few answers to replay, and `glyphs` too few distinct questions.
"""

import resource
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.parts import run_parts
from benchmarks.real_data import FOLDER, READINGS, answers_file
from benchmarks.tables import print_table
from search.config.sources import load_study
from search.config.spec import DataSpec
from trainables.active.choosing import RANDOM_SHARE, choose_among, informative_questions
from trainables.contract import MapModel, Model
from trainables.data.answers import Answers, Floats, Indices
from trainables.data.dataset import Dataset
from trainables.data.ordering import ranks
from trainables.data.sources.simulate import Simulation, simulate
from trainables.registry import FAMILIES

FIRST_SEED = 1000
#: The rule was developed with test answers from the even-numbered triplets. These are the odd ones.
TESTED_PARITY = 1
NEIGHBOURS = 5
#: The sizes on the random arm's learning curve, as multiples of the whole study.
_CURVE = 2 ** np.arange(-2, 2.5, 0.5)
#: The rows of a set whose questions were drawn at random, where its file marks them.
_RANDOM = {
    "fruit": {"alg_label": ["RandomSampling", "Test"]},
    "faces": {"sampleAlg": ["random"]},
    "shapes": {"sampler": ["Random"]},
    "eggs": {"origAlg.Label": ["Random", "Test"]},
}
_SIMULATED = {
    "simulated": Simulation(objects=300, dim=4, answers=400_000, seed=1),
    "simulated, odd one out": Simulation(
        query="odd_one_out", objects=300, dim=4, answers=400_000, seed=1
    ),
}
_T_STE = [
    {"kernel": "student_t", "dim": dim, "alpha": 3.0, "lambda0": penalty, "max_iterations": 100}
    for dim in (2, 4, 10)
    for penalty in (0.1, 0.4, 1.6)
]


def _read(name: str) -> Answers:
    if name in _SIMULATED:
        return Dataset.from_rows(simulate(_SIMULATED[name]).rows).answers
    path = FOLDER / name / "next-fig3.json.zip" if name == "fruit" else answers_file(name)
    keys = READINGS[name][1] | {"path": str(path), "where": _RANDOM.get(name, {})}
    return replace(load_study(DataSpec.model_validate(keys))[1].answers, question=None)


def _fit(family: str, configuration: dict, answers: Answers, seed: int) -> MapModel:
    return FAMILIES[family].fit_model(configuration, answers, seed)[0]


def _log_loss(model: Model, answers: Answers) -> float:
    return -model.for_average_worker(answers.triplets)[:, 0].mean()


def _neighbours(model: MapModel) -> Indices:
    count = len(model.points)
    first, second = np.triu_indices(count, 1)
    alike = np.full((count, count), -np.inf)
    alike[first, second] = alike[second, first] = model.log_similarities(first, second)
    return np.argsort(-alike, axis=1)[:, :NEIGHBOURS]


@dataclass(frozen=True)
class Replay:
    """One split by triplet. The `pool` is shuffled, and `neighbours` come from the rest."""

    pool: Answers
    validation: Answers
    test: Answers
    neighbours: Indices
    seed: int

    @classmethod
    def of(cls, answers: Answers, seed: int) -> "Replay":
        """Hold out a quarter of the triplets for testing, and a tenth for tuning t-STE."""
        random, triplet = np.random.default_rng(seed), answers.question_clusters()
        lot, can_test = random.random(triplet.max() + 1)[triplet], triplet % 2 == TESTED_PARITY
        test, validation = can_test & (lot < 0.5), ~can_test & (lot < 0.2)
        pool = answers.take(random.permutation(np.flatnonzero(~(test | validation))))
        neighbours = _neighbours(_fit("bayes", {}, answers.take(test | validation), seed))
        return cls(pool, answers.take(validation), answers.take(test), neighbours, seed)

    def errors(self, rows: Indices) -> list[float]:
        """Return the test log loss of both models, and the share of neighbours that are missed."""
        answers = self.pool.take(rows)
        bayes = _fit("bayes", {}, answers, self.seed)
        grid = (_fit("crowdste", each, answers, self.seed) for each in _T_STE)
        t_ste = min(grid, key=lambda model: _log_loss(model, self.validation))
        found = (_neighbours(bayes)[:, :, None] == self.neighbours[:, None]).any(axis=2)
        return [_log_loss(bayes, self.test), _log_loss(t_ste, self.test), 1 - found.mean()]

    def chosen_rows(self, batch: int, share: float = RANDOM_SHARE) -> Indices:
        """Return the pool's rows of a pilot and three batches, in the order of asking."""
        fixed = int(self.pool.query == "anchored")  # Sorting the options hides the answer.
        triplets = self.pool.triplets
        questions = np.column_stack([triplets[:, :fixed], np.sort(triplets[:, fixed:])])
        number, rows, at_random = ranks(list(questions.T)), np.arange(batch), round(share * batch)
        for turn in range(3):
            drawn, left = np.split(np.setdiff1d(np.arange(len(questions)), rows), [at_random])
            left = left[np.unique(number[left], return_index=True)[1]]
            known, seed = self.pool.take(rows), 3 * self.seed + turn
            chosen = left[choose_among(known, questions[left], batch - at_random, seed)]
            rows = np.concatenate([rows, drawn, chosen])
        assert len(np.unique(rows)) == len(rows), "The pool has too few different questions."
        return rows


def _savings(random: Floats, chosen: Floats) -> Floats:
    """Return the saving by each measure, from errors of (seeds, sizes, 3) and (seeds, 3).

    The mean learning curve is interpolated on a log scale of answers, and is not extrapolated.
    """
    curves = np.minimum.accumulate(random.mean(axis=0)).T
    pairs = zip(chosen.mean(axis=0), curves, strict=True)
    return np.exp([np.interp(-error, -curve, np.log(_CURVE)) for error, curve in pairs])


def _measured(name: str, seeds: int, per_object: int) -> tuple[dict[str, str], Floats]:
    """Return a set's sizes and errors, and its savings followed by their bootstrap over seeds."""
    answers, random, chosen = _read(name), [], []
    replays = [Replay.of(answers, FIRST_SEED + seed) for seed in range(seeds)]
    most = min(len(replay.pool) for replay in replays) / _CURVE[-1]
    batch = int(min(per_object * len(answers.objects), most) / 4)
    for replay in replays:
        random.append([replay.errors(np.arange(round(4 * batch * size))) for size in _CURVE])
        rows = replay.chosen_rows(batch)
        chosen.append([replay.errors(rows), replay.errors(rows[: 2 * batch])])
    random, (last, first) = np.array(random), np.swapaxes(chosen, 0, 1)
    samples = [np.arange(seeds), *np.random.default_rng(0).integers(seeds, size=(2000, seeds))]
    savings = [
        [*_savings(random[each], last[each]), 2 * _savings(random[each], first[each])[0]]
        for each in samples
    ]
    before, after = random[:, _CURVE == 1].mean(axis=(0, 1)), last.mean(axis=0)
    row = {
        "Set": name,
        "Objects": f"{len(answers.objects):,}",
        "Answers": f"{4 * batch:,}",
        "Seeds": str(seeds),
        "Log loss": f"{before[0]:.4f} → {after[0]:.4f}",
        "Neighbours found": f"{1 - before[2]:.1%} → {1 - after[2]:.1%}",
    }
    return row, np.array(savings)


def _shown(saving: float) -> str:
    return f"{saving:.2f}" + "+" * bool(np.isclose(saving, _CURVE[-1]))


def savings(seeds: dict[str, int], per_object: int = 60) -> None:
    measured = {name: _measured(name, count, per_object) for name, count in seeds.items()}
    print_table([row for row, _ in measured.values()])
    found = {name: samples for name, (_, samples) in measured.items()}
    found["Geometric mean"] = np.exp(np.log(list(found.values())).mean(axis=0))
    table = []
    for name, samples in found.items():
        ends = zip(samples[0], *np.quantile(samples[1:], [0.025, 0.975], axis=0), strict=True)
        cells = ["{} ({}-{})".format(*map(_shown, each)) for each in ends]
        headings = "Log loss", "Log loss of t-STE", "Neighbours", "After one batch"
        table.append({"Set": name} | dict(zip(headings, cells, strict=True)))
    print_table(table)


def speed() -> None:
    simulation = Simulation(objects=2000, dim=10, answers=200_000)
    studies = {"things": _read("things")}
    studies["simulated"] = Dataset.from_rows(simulate(simulation).rows).answers
    table = []
    for name, answers in studies.items():
        row = {"Set": name, "Objects": f"{len(answers.objects):,}", "Answers": f"{len(answers):,}"}
        for count in (20_000, 50_000):
            began = time.perf_counter()
            informative_questions(answers, count, seed=0)
            row[f"{count:,} questions"] = f"{time.perf_counter() - began:.0f} s"
        table.append(row)
    print_table(table)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB\n")


PARTS = {
    "speed": speed,
    "main": partial(savings, dict.fromkeys(["fruit", "faces", "shoes"], 30)),
    "larger": partial(savings, dict.fromkeys(["faces", "shoes"], 8), per_object=160),
    "others": partial(savings, {"shapes": 15, "cars": 15, "eggs": 8, "speakers": 5}),
    "things": partial(savings, {"things": 3}),
    "simulated": partial(savings, dict.fromkeys(_SIMULATED, 3)),
}

if __name__ == "__main__":
    with threadpool_limits(1):
        run_parts(PARTS)
