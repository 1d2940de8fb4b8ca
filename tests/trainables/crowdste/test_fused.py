import math
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit

from benchmarks.speed.autograd import TorchObjective
from tests.helpers import QUERIES, ROOT, SWITCHES, simulated_answers, variant_id
from trainables.compiling import functions, lanes, vectors
from trainables.crowdste.fused import workspace
from trainables.crowdste.fused.index import Indexes
from trainables.crowdste.problem import Problem
from trainables.crowdste.settings import Settings
from trainables.data.pairs import pairs_of


def assert_equal_to_torch(answers, chosen, spread, seed=0):
    problem = Problem(answers)
    shapes = problem.shapes(Settings.of({"lambda0": 0.3, "lambda1": 0.7, "lambda2": 1.9} | chosen))
    kernel, random = problem.kernel(shapes), np.random.default_rng(seed)
    kernel(random.normal(0, 1e9, shapes.size))  # An overflow must leave nothing behind.
    vector = random.normal(0, spread, shapes.size).astype(np.float32).astype(float)
    loss, gradient = kernel(vector)
    expected_loss, expected = TorchObjective(problem.answers, shapes)(vector)
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    np.testing.assert_allclose(gradient, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("switches", SWITCHES, ids=variant_id)
@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("prior", ["neutral", "paper"])
@settings(max_examples=8)
@given(
    dim=st.sampled_from([3, 1, 2, 8, 9, 16, 17, 33]),
    count=st.sampled_from([1100, 1, 7, 256, 4000]),
    workers=st.sampled_from([6, 1, 17, 300]),
    spread=st.sampled_from([0.5, 1, 0.01]),
    alpha=st.sampled_from([2.5, 1e-6, 1e6]),
    seed=st.integers(0, 1000),
)
def test_equals_the_torch_definition(
    switches, query, prior, dim, count, workers, spread, alpha, seed
):
    answers = simulated_answers(query=query, objects=9, workers=workers, answers=count, seed=seed)
    chosen = switches | {"dim": dim, "alpha": alpha, "prior": prior}
    assert_equal_to_torch(answers, chosen, spread, seed)


@cache
def dense_answers(query, objects):
    return simulated_answers(query=query, objects=objects, workers=30, answers=3000)


@pytest.mark.parametrize("switches", SWITCHES, ids=variant_id)
@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("prior", ["neutral", "paper"])
@settings(max_examples=4)
@given(
    objects=st.sampled_from([33, 16, 47]),
    dim=st.sampled_from([3, 1, 8, 17]),
    alpha=st.sampled_from([2.5, 1e-6, 1e6]),
)
def test_equals_the_torch_definition_in_tiles(switches, query, prior, objects, dim, alpha):
    answers = dense_answers(query, objects)
    pairs = pairs_of(answers.triplets, query, objects)
    assert Indexes(answers, pairs).of(switches["ability"]).tiled
    assert_equal_to_torch(answers, switches | {"dim": dim, "alpha": alpha, "prior": prior}, 0.5)


@pytest.mark.parametrize("ability", ["none", "scalar", "matrix"])
@pytest.mark.parametrize(("objects", "tiled"), [(1200, False), (16, True), (33, True), (150, True)])
@pytest.mark.parametrize("dim", [1, 4, 19])
def test_also_with_many_objects_in_single_pairs_or_in_tiles(ability, objects, tiled, dim):
    answers = simulated_answers(objects=objects, workers=30, answers=9000)
    pairs = pairs_of(answers.triplets, answers.query, objects)
    assert Indexes(answers, pairs).of(ability).tiled == tiled
    assert_equal_to_torch(answers, {"ability": ability, "difficulty": True, "dim": dim}, 0.5)


@pytest.mark.parametrize("ability", ["none", "scalar", "matrix"])
@pytest.mark.parametrize("dim", [1, 7, 8, 17])
@pytest.mark.parametrize("objects", [11, 37])
def test_no_pass_strays_from_its_arrays(monkeypatch, ability, dim, objects):
    """Each lies between NaNs, which a stray read would spread and a stray write replace."""
    fences = []

    def fenced(sizes):
        blocks = [np.full(lanes.rounded_up(size, 16) + 128, np.nan, np.float32) for size in sizes]
        for block in blocks:
            block[64:-64] = 0
            fences.extend([block[:64], block[-64:]])
        return [block[64:-64] for block in blocks]

    monkeypatch.setattr(workspace, "_carved", fenced)
    answers = simulated_answers(query="odd_one_out", objects=objects, workers=19, answers=333)
    chosen = {"ability": ability, "difficulty": True, "prior": "paper", "dim": dim}
    assert_equal_to_torch(answers, chosen, 0.5)
    assert np.isnan(fences).all()


def test_polynomial_exp_and_log_match_the_c_library():
    exp, log1p, store, wide = vectors.exp, vectors.log1p, lanes.store, lanes.wide

    @njit
    def apply(exponents, positives):
        for n in range(0, len(exponents), 16):
            store(exponents, n, exp(wide(exponents, n)))
            store(positives, n, log1p(wide(positives, n)))

    x = np.linspace(-35, 35, 16000, dtype=np.float32)
    y = np.geomspace(1e-20, 1e30, 16000, dtype=np.float32)
    expected = np.exp(x.astype(float)), np.log1p(y.astype(float))
    apply(x, y)
    np.testing.assert_allclose(x, expected[0], rtol=2e-6)
    np.testing.assert_allclose(y, expected[1], rtol=5e-7)


@pytest.mark.parametrize("value", [1e200, 1e25, math.nan])
@pytest.mark.parametrize("switches", SWITCHES, ids=variant_id)
def test_overflow_is_an_infinite_loss_and_never_a_small_one(switches, value):
    problem = Problem(simulated_answers(answers=200))
    shapes = problem.shapes(Settings.of(switches | {"lambda0": 0, "lambda1": 0, "lambda2": 0}))
    for block in range(4):
        vector = np.zeros(shapes.size)
        if (values := shapes.split(vector)[block]).size:
            values.flat[1] = value
            assert problem.kernel(shapes)(vector)[0] == math.inf


def test_another_copy_of_the_package_loads_the_kernel_unless_a_part_of_it_differs(tmp_path):
    def start():
        code = "from numba.core import compiler; compiler.compile_extra = lambda *_, **__: exit(3)"
        done = subprocess.run(
            [
                sys.executable,
                "-c",
                f"{code}; from trainables.crowdste.packs import *; load_kernel()",
            ],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(tmp_path)},
        )
        return {0: "loaded", 3: "compiles"}[done.returncode]

    Problem(simulated_answers(answers=20)).minimum(Settings.of({}), 0)
    shutil.copytree(ROOT / "trainables", tmp_path / "trainables", copy_function=shutil.copy)
    assert start() == "loaded"
    with (tmp_path / "trainables" / "crowdste" / "fused" / "choice.py").open("a") as file:
        file.write("# changed\n")
    assert start() == "compiles"


def test_a_damaged_cache_or_one_without_locks_costs_no_fit(tmp_path, monkeypatch):
    def fresh():
        def double(value):
            return 2 * value

        return functions.entry([Path(__file__)])(double)

    monkeypatch.setenv("TRIPLETUNE_CACHE", str(tmp_path))
    monkeypatch.setattr(functions, "FileLock", Mock(side_effect=OSError("No locks available")))
    assert fresh()(2) == 4
    (kept,) = tmp_path.rglob("*.nbc")
    kept.write_bytes(b"")
    assert [fresh()(3), fresh()(4)] == [6, 8]
    assert kept.stat().st_size
