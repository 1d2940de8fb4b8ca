"""Spaces, options and bad input: all that happens before Ray starts."""

import subprocess
import sys

import pytest

from search.config.parsing import parse
from search.config.plan import make_plan, plan_for
from search.config.summary import notices
from search.pipeline.folders import default_folder
from search.run import main
from tests.helpers import ROOT, VARIANTS
from trainables.data.sources.simulate import Simulation, simulate
from trainables.data.splits import TEST
from trainables.errors import InputError

TABLE = simulate(Simulation(objects=8, workers=7, answers=200)).rows.table


def any_configuration(variant):
    return variant.configuration(
        {name: each.extremes[-1] for name, each in variant.sampled.items()}
    )


def test_a_variant_has_only_its_own_settings():
    variants = make_plan("crowdste").variants
    assert {variant.name for variant in variants} == VARIANTS
    for variant in variants:
        parts = variant.name.split("-")
        expected = {
            "lambda1": "s" in parts or "m" in parts,
            "lambda2": "d" in parts,
            "alpha": "tste" in parts,
            "prior": "crowd" in parts,
        }
        assert {name: name in any_configuration(variant) for name in expected} == expected
        assert variant.sampled.keys() <= any_configuration(variant).keys()


def test_same_as_copies_and_stands_in_for_a_setting_that_the_variant_lacks(plan_of):
    plan = plan_of(
        "space: {crowdste: {ability: {choices: [none, scalar]}, difficulty: true,"
        " lambda1: {low: 1, high: 2}, lambda2: {same_as: lambda1}}}"
    )
    without, with_ability = plan.variants
    assert (list(without.sampled), list(with_ability.sampled)) == (["lambda2"], ["lambda1"])
    assert with_ability.configuration({"lambda1": 1.5})["lambda2"] == 1.5
    assert "lambda1" not in without.configuration({"lambda2": 1.5})


def test_yaml_scalars_mean_what_their_key_needs(plan_of):
    plan = plan_of(
        "space: {crowdste: {lambda0: 1e-3, dim: 010, difficulty: no, kernel: student_t}}"
    )
    found = any_configuration(plan.variants[0])
    assert [found[key] for key in ("lambda0", "dim", "difficulty", "alpha")] == [1e-3, 10, False, 9]


def test_points_make_a_grid_with_inclusive_bounds(plan_of):
    plan = plan_of(
        "space: {crowdste: {lambda0: {low: 1e-3, high: 10, log: true, points: 5},"
        " dim: {low: 1, high: 3, points: 9}}}\nsearch: {sampler: grid}"
    )
    sampled = plan.variants[0].sampled
    assert sampled["lambda0"].values == (0.001, 0.01, 0.1, 1, 10)
    assert sampled["dim"].values == (1, 2, 3)
    assert plan.budget == 15


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("space.crowdste.dim.low=0", "space.crowdste.dim.low must be at least 1, got 0."),
        ("space.crowdste.dim=2.5", 'dim must be a whole number, got "2.5"'),
        ("space.crowdste.dim=[2, 3]", "Write {choices: [2, 3]}"),
        ("space.crowdste.dim={low: 9, high: 2}", "dim.low (9) is above its high (2)"),
        ("space.crowdste.dim={low: 1}", "dim must be a value, {choices"),
        ("space.crowdste.dim={choices: []}", "at least one value"),
        ("space.crowdste.dim.step=2", "dim.step is not a known key"),
        ("space.crowdste.dim={same_as: lambda0}", "whose values dim cannot take"),
        ("space.crowdste.lambda0.low=0", "must be above 0 in a log range"),
        ("space.crowdste.lambda0=nan", 'must be a number, got "nan"'),
        ("space.crowdste.lambda0=-1", "must be at least 0, got -1"),
        ("space.crowdste.lambda1={same_as: lambda1}", "circle"),
        ("space.crowdste.lambda1={same_as: lamda0}", 'Did you mean "lambda0"?'),
        ("space.crowdste.lambda1={same_as: prior}", 'lambda1 must be a number, got "neutral"'),
        ("space.crowdste.kernel=cauchy", 'must be gaussian or student_t, got "cauchy"'),
        ("space.crowdste.kernel={low: 1, high: 2}", "has no range"),
        ("space.crowdste.dims=3", 'Did you mean "dim"?'),
        ("space.crowdste=3", "must map hyperparameters to values"),
        ("space.crowd_ste.dim=3", "not a model family"),
        ("space=null", "must have a block for a model family"),
        ("serach.trials=3", 'serach is not a known key. Did you mean "search"?'),
        ("search=tpe", "search must be a mapping"),
        ("search.sampler=bayes", "must be one of tpe, random, grid, gp, cmaes, qmc, nsgaii"),
        ("search.pruner=threshold", "which needs arguments. In Python, pass pruner=Threshold"),
        ("search.timeout=5m", "search.timeout must be a number of seconds above 0, got 5m"),
        ("search.timeout=0", "search.timeout must be a number of seconds above 0, got 0"),
        ("search.sampler=grid", "points: 5"),
        ("search.trials=0", "search.trials must be at least 1, got 0"),
        ("search.seed=-1", "search.seed must be at least 0"),
        ("search.refit=maybe", "must be true or false"),
        ("split.test=1", "split.test must be a share"),
        ("split.test={column: set}", "split.test must be a share"),
        ("split.by=session", "a list of columns"),
        ("split.by=[session]", "simulated answers have none"),
        ("split.folds=five", "must be a whole number, got five"),
        ("resources.gpus=many", "resources.gpus must be auto"),
        ("resources.cpus=0", "resources.cpus must be at least 0.01"),
        ("data.simulate.object=3", 'Did you mean "objects"?'),
        ("data.simulate.answers=3", "too few for 5 folds"),
        ("data.simulate=null", "names no answers"),
        ("data.path=x.csv", "both path and simulate"),
        ("data.columns={anchor: x, odd: y}", "data.columns must take its keys from"),
        ("search.trails=null", 'Did you mean "trials"?'),
        ("space.crowdste.dim=null", "dim must be a whole number"),
        ("data.where={phase: }", "data.where.phase must be a value or a list"),
        ("space.crowdste.dim=", "write KEY=VALUE"),
        ("search.trials", "write KEY=VALUE"),
        ("search.trials=[", "not valid YAML"),
    ],
)
def test_a_bad_key_is_named_with_its_rule(assignment, message):
    with pytest.raises(InputError) as caught:
        make_plan("crowdste", (), [assignment])
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("search:\n  trials: 1\n  trials: 2\n", 'line 3: the key "trials" is given twice'),
        ("search:\n\ttrials: 1\n", "line 2: not valid YAML"),
        ("anchor,left,right\n", "Answers go after --data"),
        ("", "a search space is a YAML mapping"),
        ("a: &a [*a]\n", "too deeply nested"),
        (b"\xff\x00\x01", "not YAML text"),
    ],
)
def test_a_bad_file_is_named(write, content, message):
    path = write(content, "space.yaml")
    with pytest.raises(InputError, match=str(path)) as caught:
        make_plan(str(path))
    assert message in str(caught.value)


def test_a_search_space_without_a_file_is_not_named_as_one(tmp_path):
    source = tmp_path / "space"  # An input bundle and run.json store a dict's source like this.
    keys = {"data": {"simulate": {}}, "space": {"bayes": {"features": "true"}}}
    with pytest.raises(InputError, match=r"^space: every variant"):
        plan_for(parse(source, keys))
    source.touch()
    with pytest.raises(InputError) as caught:
        plan_for(parse(source, keys))
    assert str(caught.value).startswith(f"{source}: every variant")


def test_all_faults_come_together_with_status_2_and_no_ray(write, tmp_path):
    write("anchor,left,right,choice\na,b,c,x\na,b,c,y\n")
    write(
        "data: {path: answers.csv}\nspace: {crowdste: {dim: {low: 0, high: x}, kernal: a}}\n"
        "search: {trials: 0}\nresource: {}\n",
        "mine.yaml",
    )
    program = (
        "import sys; from search.run import main; status = main(['mine.yaml']);"
        "print(sorted({'ray', 'optuna', 'torch', 'numba'} & sys.modules.keys())); sys.exit(status)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env={"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (2, "[]\n")
    assert len(done.stderr.splitlines()) == 7
    assert all(
        line.startswith(("mine.yaml: ", "answers.csv, line")) for line in done.stderr.splitlines()
    )
    assert not (tmp_path / "runs").exists()


def test_unseen_characters_are_spelt_out_in_a_fault(write, capsys):
    path = write('anchor,left,right,choice\na,b,c,"b\u200b\nb"\n')
    assert main(["crowdste", "--data", str(path)]) == 2
    assert r'choice "b\u200b\nb" is neither' in capsys.readouterr().err


def test_more_than_the_machine_has_is_refused_at_once(tmp_path, capsys):
    assert main(["crowdste", "--set", "resources.cpus=9999", "--out", str(tmp_path / "run")]) == 2
    assert "resources.cpus asks for 9999" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_paths_are_relative_to_where_they_are_written(write, tmp_path, monkeypatch):
    table = TABLE.rename(columns={"worker": "who"}).assign(block=["007", "7"] * 100)
    write(table.to_csv(index=False), "study/answers.csv")
    write(table[:100].to_csv(index=False), "answers.csv")
    text = "data: {path: answers.csv, columns: {worker: who}, where: {block: [007]}}\n"
    write(text + "space: {crowdste: {}}", "study/space.yaml")
    monkeypatch.chdir(tmp_path)
    own, other = make_plan("study/space.yaml"), make_plan("study/space.yaml", ["answers.csv"])
    assert (len(own.dataset.answers), len(other.dataset.answers)) == (100, 50)
    assert len(other.dataset.answers.workers) == 7
    assert str(default_folder(own, own_data=False)) == "runs/space"
    assert default_folder(own, own_data=True) != default_folder(other, own_data=True)


def test_without_workers_their_variants_are_left_out_with_a_notice(write):
    path = str(write(TABLE.drop(columns="worker").to_csv(index=False)))
    plan = make_plan("crowdste", [path])
    assert {each.name for each in plan.variants} == {"ste", "tste", "crowd-ste-d", "crowd-tste-d"}
    assert any("crowd-ste-s" in notice for notice in notices(plan))
    for assignment in ("space.crowdste.ability=scalar", "split.by=worker"):
        with pytest.raises(InputError, match="no worker column"):
            make_plan("crowdste", [path], [assignment])


def test_own_test_rows(write):
    path = str(write(TABLE.assign(part=["test"] + ["train"] * 199).to_csv(index=False)))
    plan = make_plan("crowdste", [path], ["split.test={column: part, values: [test]}"])
    tested = plan.dataset.rows.table[plan.split.fold == TEST]
    assert tested.to_numpy().tolist() == TABLE[:1].to_numpy().tolist()
    assert "1 of your test rows share their triplet" in " ".join(notices(plan))
    with pytest.raises(InputError, match="The column holds: "):
        make_plan("crowdste", [path], ["split.test={column: part, values: [Test]}"])


def test_workers_that_training_lacks_are_counted():
    plan = make_plan("crowdste", (), ["split.by=worker"])
    tested = len(set(plan.dataset.answers.worker[plan.split.fold == TEST]))
    validation, test = notices(plan)
    assert validation.startswith(f"The validation answers include {40 - tested} workers with no")
    assert test.startswith(f"The test answers include {tested} workers with no")
