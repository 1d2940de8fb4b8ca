"""The multiview paper's simulated experiments."""

import numpy as np
import pandas as pd
import pytest

from search.paper import main
from search.replication.multiview import experiment, protocol, tables
from search.replication.multiview.published import MEASURES
from search.replication.multiview.recipe import make_recipe
from tests.helpers import snapshot
from trainables.errors import InputError

TINY = [
    "multiview",
    "--repeats=1",
    "--set=data.simulate={setting: 2, objects: 100, answers: 12}",
    "--set=space.multiview.epochs=1",
    "--set=space.multiview.dim=2",
    "--set=resources={slots: 1, gpus: 0}",
]


@pytest.fixture(autouse=True)
def one_step_an_epoch(monkeypatch):
    monkeypatch.setattr("trainables.multiview.training.FEWEST_STEPS", 1)


def test_a_tiny_run_writes_its_tables_resumes_and_keeps_its_folder(tmp_path, capsys):
    arguments = [*TINY, "--out", str(tmp_path)]
    assert main(arguments) == 0
    printed, text = capsys.readouterr().out, (tmp_path / "tables.md").read_text("utf-8")
    assert "3 fits: 1 simulation setting" in printed
    for said in ("our own draw", "ablation was on people", "space.multiview.epochs=1", "0.8825"):
        assert said in printed
        assert said in text
    fits, third = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("fits", "table3"))
    assert fits[["params_views", "params_entropy", "params_dim"]].to_numpy().tolist() == [
        [1, False, 2],
        [2, True, 2],
        [2, False, 2],
    ]
    assert third["accuracy"].tolist() == fits["accuracy"].tolist()[:2]

    (tmp_path / "state" / "setting2-views1-0.json").write_text("[{")
    assert main(arguments) == 0
    assert capsys.readouterr().out.count("Fits ") == 1
    assert (tmp_path / "tables.md").read_text("utf-8") == text

    before = snapshot(tmp_path)
    assert main([*arguments, "--set=space.multiview.epochs=2"]) == 2
    assert "Choose another --out" in capsys.readouterr().err
    assert snapshot(tmp_path) == before


def test_a_failed_fit_stops_the_run_and_is_not_stored(tmp_path, capsys, monkeypatch):
    def no_memory(*arguments):
        raise MemoryError

    monkeypatch.setattr("trainables.multiview.training.Training", no_memory)
    assert main([*TINY, "--out", str(tmp_path)]) == 1
    assert "in setting 2 failed: out of memory" in capsys.readouterr().err
    assert not (tmp_path / "state").exists()


def test_each_mean_stands_beside_its_own_published_figure():
    rows = [
        {"setting": setting, "views": views, "entropy": entropy, "seed": seed}
        | dict.fromkeys([*MEASURES, "log_loss"], setting / 10 + model / 100 + seed / 500)
        | {f"colour_share_{worker}": worker / 10 + model / 100 for worker in range(1, 5)}
        | {"warning": "Views collapsed: ..." if (setting, model, seed) == (3, 2, 0) else None}
        for seed in (0, 1)
        for setting in (1, 2, 3)
        for model, (views, entropy) in enumerate(protocol.MODELS)
    ]
    fits = pd.DataFrame(rows)
    by_name = {
        "table3": tables.table_3(fits),
        "table6": tables.table_6(fits),
        "ablation": tables.ablation(fits),
    }
    cell = by_name["table3"].set_index(["setting", "views"]).loc[2, 2]
    assert cell[["linear", "linear_se", "published_linear"]].tolist() == pytest.approx(
        [0.211, 0.001, 0.9522]
    )
    shares = by_name["table6"].set_index(["setting", "worker"])
    assert shares.loc[(3, 2), "colour_share"] == pytest.approx(0.21)
    # The paper's view 1 is the colour view in setting 1, and the digit view in setting 3.
    assert shares.loc[[(1, 1), (3, 2)], "published_colour_share"].tolist() == [0.9799, 0.5719]
    off = by_name["ablation"].query("not entropy")
    assert off["collapsed"].tolist() == [0, 0, 1]
    assert set(off["published_people_accuracy"]) == {0.6133}

    text = " ".join(" ".join(tables.as_markdown(by_name)).split())
    assert "| 3 | 1 | ours | 0.3010 ± 0.0010 |" in text
    assert "| 3 | 1 | paper | 0.6002 | 0.3772 | 0.6659 |" in text
    assert "| 2 | paper | 0.9499 | 0.0507 | | |" in text
    assert "| people | on | paper | 0.6941 |" in text


def test_the_colour_view_is_found_in_either_position():
    colour, digit = np.divmod(np.arange(6), 3)
    labels = np.array([f"{('red', 'blue')[c]} {d}" for c, d in zip(colour, digit, strict=True)])
    points = np.stack([100 * digit + 10 * colour, colour], axis=1)[..., None].astype(float)
    assert [protocol.colour_view(each, labels) for each in (points, points[:, ::-1])] == [1, 0]


def test_only_a_value_that_differs_counts_as_a_change():
    same = make_recipe(["space.multiview.epochs=60", "data.simulate.setting=3", "resources.gpus=0"])
    assert (same.changes, same.identity, same.settings) == ([], make_recipe([]).identity, [3])
    other = make_recipe(["space.multiview.preference_penalty=3", "data.simulate.answers=400"])
    assert other.changes == ["space.multiview.preference_penalty=3.0", "data.simulate.answers=400"]


def test_fits_share_a_gpu_that_works_and_otherwise_take_the_cores(monkeypatch):
    def schedule(*assignments):
        recipe = make_recipe(assignments)
        device, _ = experiment.choose_device(recipe)
        return device, experiment.count_processes(recipe, device)

    monkeypatch.setattr("search.engine.allowance.cores", lambda: 16)
    monkeypatch.setattr("search.engine.allowance.memory", lambda: 10**12)
    monkeypatch.setattr(experiment, "gpu_fault", lambda **_: None)
    assert [schedule(), schedule("resources.gpus=0.1")] == [("cuda", 4), ("cuda", 10)]
    assert schedule("resources.gpus=0", "resources.cpus=2") == ("cpu", 8)
    monkeypatch.setattr(experiment, "gpu_fault", lambda **_: "no driver")
    assert [schedule(), schedule("resources.slots=3")] == [("cpu", 16), ("cpu", 3)]
    with pytest.raises(InputError, match="no driver"):
        schedule("resources.gpus=0.5")
    monkeypatch.setattr("search.engine.allowance.memory", lambda: 10**9)
    assert schedule() == ("cpu", 1)


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--data=answers.csv", "Leave --data out"),
        ("--set=epochs", "write KEY=VALUE"),
        ("--set=space.multiview.epoch=2", "epoch=2: not a key of this experiment. Did you mean"),
        ("--set=space.multiview.epochs=0", "space.multiview.epochs must be at least 1, got 0"),
        ("--set=space.multiview.dim={choices: [2, 3]}", "dim must be a whole number"),
        ("--set=space.multiview.views=3", "views=3: the experiment compares one view with two"),
        ("--set=data.simulate.objects=150", "objects must be a multiple of 100, got 150"),
        ("--set=data.dataset=food", "data.dataset=food: not a key of this experiment. Use a key"),
        ("--set=resources.slots=0", "resources.slots must be at least 1"),
    ],
)
def test_a_bad_option_gets_one_line(tmp_path, capsys, option, said):
    assert main(["multiview", option, "--out", str(tmp_path / "run")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line
    assert not (tmp_path / "run").exists()
