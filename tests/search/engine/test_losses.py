"""Crashes, full disks and hopeless searches, without Ray. The kills benchmark uses real ones."""

import random
import resource
import shutil
from collections import Counter

import pandas as pd
import pytest

from search.engine.packs import run_here, run_pack
from search.pipeline import searching
from search.pipeline.final_fits import FinalFits
from search.run import main
from search.store.checkpoints import KeptTrials
from search.study import journal
from search.study.scoring import validation_folds
from tests.helpers import open_search, reports_of, search_here
from tests.search.conftest import SMALL
from tests.searches import outcomes
from tests.toy import Toy
from trainables import devices
from trainables.contract import Fit, Report
from trainables.registry import FAMILIES

pytestmark = pytest.mark.usefixtures("toy", "without_ray")
SKILL = "skill: {low: 0.1, high: 0.9}"


@pytest.fixture
def search(write, tmp_path):
    def search(space, *more):
        path = write(f"{SMALL}space: {space}\nsearch: {{sampler: random}}", "space.yaml")
        return main([str(path), "--out", str(tmp_path / "run"), *more])

    return search


class Killed(BaseException):
    pass


@pytest.mark.parametrize("seed", range(6))
def test_kills_at_random_writes_lose_no_trial_and_double_none(search, tmp_path, monkeypatch, seed):
    """The driver dies at five random ones of its writes, in the final fits too."""
    chance, ledger, left = random.Random(seed), {}, [0]

    def fatal(write):
        def perhaps(*arguments, **options):
            write(*arguments, **options)
            left[0] -= 1
            if left[0] == 0:
                raise Killed

        return perhaps

    monkeypatch.setattr("os.fsync", fatal(lambda descriptor: None))
    monkeypatch.setattr(journal.Journal, "write", fatal(journal.Journal.write))
    monkeypatch.setattr(searching, "_TABLE_SECONDS", 1e9)
    arguments = (f"{{toy: {{{SKILL}}}}}", "--trials=8", "--set=split.folds=2")
    for kill in range(5):
        left[0] = chance.randint(1, 14 if len(ledger) < 8 else 8)
        try:
            search(*arguments)
        except Killed:
            assert ledger.items() <= outcomes(tmp_path / "run").items()
            ledger = outcomes(tmp_path / "run")
        else:
            assert kill >= 2
    left[0] = -1
    assert search(*arguments) == 0
    assert ledger.items() <= outcomes(tmp_path / "run").items()
    assert len(outcomes(tmp_path / "run")) == 8
    assert pd.read_csv(tmp_path / "run" / "trials.csv")["trial"].tolist() == list(range(8))


@pytest.mark.parametrize("records", range(8, 14))
def test_a_kill_while_a_trial_is_sampled_does_not_shift_a_grid(plan_of, tmp_path, records):
    plan = plan_of(
        "space: {toy: {skill: {choices: [0.1, 0.2, 0.3, 0.4]}}}",
        "split.folds=1",
        "search.sampler=grid",
    )
    whole = search_here(plan, tmp_path / "whole")
    lines = (tmp_path / "whole" / "journal").read_text().splitlines(keepends=True)
    shutil.copytree(tmp_path / "whole", tmp_path / "cut")
    (tmp_path / "cut" / "journal").write_text("".join(lines[:records]))
    resumed = search_here(plan, tmp_path / "cut")
    assert {trial: record.proposal for trial, record in resumed.records.items()} == {
        trial: record.proposal for trial, record in whole.records.items()
    }


def test_a_finished_final_fit_is_not_done_again(plan_of, tmp_path):
    plan = plan_of("space: {toy: {mood: {choices: [calm, dies_once]}}}")
    leaders = search_here(plan, tmp_path).leaders

    def final_fits(**more):
        kept = KeptTrials(tmp_path)
        return FinalFits(leaders, plan.dataset.answers, plan.split, kept, True, **more)

    whole = final_fits()
    assert len(reports_of(whole.queue, whole.folds)) == 3
    again = final_fits()
    assert (again.queue.remaining, again.result().model) == ([], whole.result().model)
    labelled = final_fits(keep_models=True)
    assert len(reports_of(labelled.queue, labelled.folds)) == 2
    assert len(labelled.result().tested_models) == 2


def test_a_full_disk_is_named_and_the_record_that_it_tore_is_dropped(search, tmp_path, capsys):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
    try:
        status = search(f"{{toy: {{{SKILL}}}}}", "--trials=30")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    path, before = tmp_path / "run" / "state" / "study.journal", outcomes(tmp_path / "run")
    assert (status, 5 < len(before) < 30) == (1, True)
    assert capsys.readouterr().err.startswith(f"{path}: File too large. Fix that")
    torn = not path.read_bytes().endswith(b"\n")  # Unless the limit fell between two lines.
    assert search(f"{{toy: {{{SKILL}}}}}", "--trials=30") == 0
    assert ("was cut short" in capsys.readouterr().out) == torn
    assert before.items() < outcomes(tmp_path / "run").items()


def test_a_search_in_which_all_fails_stops_early_and_tries_again_when_resumed(
    search, tmp_path, capsys, monkeypatch
):
    monkeypatch.setitem(FAMILIES, "once", Toy("once"))  # With one configuration, soon used up.
    space = f"{{toy: {{mood: {{choices: [raises, nan]}}, {SKILL}}}, once: {{mood: nan}}}}"
    for least in (10, 20):
        assert search(space, "--trials=500") == 1
        tried = len(outcomes(tmp_path / "run"))
        assert least <= tried <= least + 8
        assert capsys.readouterr().err.startswith(
            "No trial completed. The first error: ValueError: as asked. "
            f"The search stopped after {tried} of 500."
        )


def test_quick_failures_do_not_stop_a_search_whose_slow_trial_succeeds(
    plan_of, tmp_path, monkeypatch
):
    plan = plan_of(f"space: {{toy: {{{SKILL}}}}}", "search.trials=30")
    study, searching = open_search(plan, tmp_path)
    slow, folds = searching.next_pack(1), validation_folds(plan.dataset.answers, plan.split)
    with monkeypatch.context() as patch:
        failure = {"seconds": 0, "error": "out of memory"}
        patch.setattr(Toy, "_step", lambda self, fit, *_: Report(fit.trial, fit.fold, **failure))
        run_here(searching, folds)
    assert (len(study.records), searching.waiting(["toy"])) == (10, 0)
    run_pack(slow, searching, folds)
    run_here(searching, folds)
    states = Counter(record.outcome.state for record in study.records.values())
    assert (states.total(), states["failed"]) == (30, 10)


@pytest.mark.parametrize(
    ("space", "patched", "remedy"),
    [
        ("crowdste: {}", "crowdste.problem.Problem.__init__", "Lower dim"),
        ("multiview: {encoder: table}", "multiview.training.Training.run_epoch", "Lower batch"),
    ],
)
def test_out_of_memory_is_a_failed_row_with_the_remedy(
    search, tmp_path, monkeypatch, space, patched, remedy
):
    import numpy as np
    import torch

    from trainables.crowdste import packs

    packs.load_kernel()
    allocate = np.empty if "crowdste" in space else torch.empty
    monkeypatch.setattr(f"trainables.{patched}", lambda *_: allocate(2**50))
    assert search(f"{{{space}, toy: {{}}}}") == 0
    (error,) = pd.read_csv(tmp_path / "run" / "trials.csv").query("state == 'failed'")["error"]
    assert error.startswith(f"out of memory. {remedy}")
    assert error.endswith("raise resources.cpus")


@pytest.mark.parametrize("space", ["crowdste: {}", "multiview: {encoder: table, epochs: 1}"])
def test_a_gpu_that_torch_cannot_use_gives_a_fit_on_the_cpu_and_says_so(
    plan_of, monkeypatch, space
):
    monkeypatch.setattr(devices, "gpu_fault", lambda **_: "no kernel image")
    plan = plan_of(f"space: {{{space}}}")
    (variant,), folds = plan.variants, validation_folds(plan.dataset.answers, plan.split)
    fits = [Fit(0, 0, variant.configuration({}), seed=0)]
    (on_cpu,), (given_gpu,) = (
        next(variant.family.fit(fits, folds, set(), device)) for device in ("cpu", "cuda")
    )
    assert (given_gpu.log_probabilities == on_cpu.log_probabilities).all()
    assert devices.NO_GPU in given_gpu.warning
    assert devices.NO_GPU not in (on_cpu.warning or "")
