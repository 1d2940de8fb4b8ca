"""What cannot fit is refused before the search, and more folds take no more memory."""

import pickle
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from search import paper, run
from search.config.plan import make_plan
from search.config.summary import notices
from search.pipeline import memory
from search.pipeline.final_fits import FinalFits
from search.ranking.records import Outcome, Proposal, Record
from search.store.checkpoints import KeptTrials
from search.study.scoring import validation_folds
from tests.helpers import ROOT, simulated_answers
from trainables.contract import Fit, Folds, Size
from trainables.crowdste.packs import load_kernel
from trainables.data.sources.simulate import Simulation, simulate
from trainables.errors import InputError
from trainables.registry import FAMILIES

CROWD = "--set=data.simulate={objects: 30, workers: 400, answers: 20000}"


@pytest.fixture
def laptop(monkeypatch):
    monkeypatch.setattr(memory.allowance, "memory", lambda: 8 * 10**9)
    monkeypatch.setattr(memory.allowance, "cores", lambda: 8)


def peak(action):
    load_kernel()
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.usefixtures("laptop")
def test_a_fit_without_room_is_refused_with_a_value_that_has(tmp_path, capsys):
    arguments = [CROWD, "--out", str(tmp_path / "run"), "--set=space.crowdste.dim=1000"]
    assert run.main(["crowdste", *arguments]) == run.main(["crowdste", *arguments, "--check"]) == 2
    assert paper.main(["paper", *arguments]) == 2
    assert not (tmp_path / "run").exists()
    (most,) = set(re.findall(r"Lower space\.crowdste\.dim to (\d+) ", capsys.readouterr().err)[:2])
    for dim, status in ((int(most) + 1, 2), (int(most), 0)):
        assert run.main(["crowdste", CROWD, "--check", f"--set=space.crowdste.dim={dim}"]) == status
    assert "runs at most 1 fit at once" in capsys.readouterr().out


@pytest.mark.usefixtures("laptop")
def test_fewer_fits_run_at_once_where_all_would_not_fit():
    def slots(dim):
        plan = make_plan("crowdste", (), [CROWD[6:], f"space.crowdste.dim={dim}"])
        return memory.require(plan)[0].slots

    assert (slots(16), slots(140), slots(300)) == (None, None, 2)


@pytest.mark.usefixtures("laptop")
def test_the_estimates_cover_features_and_the_results(write, monkeypatch):
    def plan_with(width):
        np.save(path := write("", "f.npy"), np.random.default_rng(0).random((300, width)))
        return make_plan("auto", [answers], features=str(path))

    table = simulate(Simulation(objects=300, answers=20_000)).rows.table
    answers = str(write(table.astype(str).map(lambda cell: int(cell[6:]) - 1).to_csv()))
    narrow, wide = plan_with(2), plan_with(4000)
    for estimate in (lambda plan: memory.largest_fit(plan)[0], memory.for_results):
        assert estimate(wide) - estimate(narrow) > 2 * wide.dataset.features.vectors.nbytes
    monkeypatch.setattr(memory.allowance, "memory", lambda: 10**9)
    with pytest.raises(InputError, match="the tables and the report of 24 variants"):
        memory.require(wide)


def test_the_closeness_of_many_pairs_takes_little_more_than_its_result():
    code = """
import resource, torch
from trainables.feature_space import closeness
scaled, ends = torch.randn(2000, 768), torch.randint(2000, (500_000, 2))
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
found = closeness(scaled, ends)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
assert torch.allclose(found[-1], -(scaled[ends[-1, 0]] - scaled[ends[-1, 1]]).square().sum() / 2)
"""
    assert int(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT)) < 30_000  # In kB.


@pytest.mark.parametrize(
    "configuration",
    [{"ability": "matrix", "dim": 60}, {"difficulty": True, "dim": 400}],
    ids=["matrix", "difficulty"],
)
def test_the_estimate_is_near_what_a_fit_takes(configuration):
    answers = simulated_answers(objects=400, workers=200, answers=8000)
    family, folds = FAMILIES["crowdste"], Folds(answers, [answers.worker == 0])
    fit = Fit(0, 0, configuration | {"max_iterations": 3}, 0)
    taken = peak(lambda: list(family.fit([fit], folds, (), "cpu")))
    assert 0.5 < family.cost(configuration, Size(400, len(answers.workers))).memory / taken < 2


def test_memory_does_not_grow_with_the_folds(tmp_path):
    def taken(folds):
        data = "data.simulate={objects: 100, answers: 20000}"
        plan = make_plan("crowdste", (), [data, f"split.folds={folds}"])
        answers, configuration = plan.dataset.answers, {"dim": 2, "max_iterations": 1}
        sent = validation_folds(answers, plan.split)
        record = Record(
            Proposal(0, "ste", "crowdste", configuration, 0), Outcome("complete", 1, 0, "")
        )
        final = FinalFits([record], answers, plan.split, KeptTrials(tmp_path), True).folds
        pack = [Fit(0, fold, configuration, 0) for fold in range(folds)]
        fitting = peak(lambda: list(FAMILIES["crowdste"].fit(pack, sent, (), "cpu")))
        return fitting, len(pickle.dumps(sent)), len(pickle.dumps(final))

    assert taken(60) == pytest.approx(taken(12), rel=0.15)


def test_a_worker_column_that_differs_on_nearly_every_row_is_doubted(write):
    table = simulate(Simulation(objects=8, workers=60, answers=200)).rows.table
    for workers, doubted in ((table["worker"], False), ([n % 190 for n in range(200)], True)):
        file = write(table.assign(worker=workers).to_csv(index=False))
        said = " ".join(notices(make_plan("crowdste", [str(file)])))
        assert ("probably names answers or tasks" in said) == doubted
