"""`--address` on a real Ray of several nodes, with logical GPUs and Ray's own autoscaler."""

import re
import signal

import pytest
import yaml

from search.run import main
from tests.clusters import cluster, free_port, raylet
from tests.helpers import ROOT, finish, wait_until
from tests.searches import Search, outcomes, wait_beside

ENDLESS = "--trials=1000000"


def space(*families, trials=30, epochs=2):
    settings = {"skill": {"low": 0.1, "high": 0.9}, "sleep": 0.3, "epochs": epochs}
    search = {"sampler": "random", "pruner": "none", "trials": trials, "refit": False}
    return yaml.safe_dump(
        {"split": {"folds": 1}, "space": dict.fromkeys(families, settings), "search": search}
    )


def interrupt(process):
    process.send_signal(signal.SIGINT)
    done = finish(process)
    assert (done.returncode, done.stderr) == (130, "")
    return done


def test_a_new_node_gets_work_and_a_lost_one_costs_no_trial(shared_ray, add_node, tmp_path):
    first, search = add_node(6), Search(tmp_path, space("toy", trials=8, epochs=6), shared_ray)
    lost, process = raylet(first), search.start("--set=resources.cpus=3")  # Too many for the head.
    search.wait_for_finished(1, process)
    wait_beside(process, lambda: {"CPU": 3} in shared_ray.waiting())
    wait_beside(process, lambda: search.step_table().query("trial == 3")["epoch"].max() >= 3)
    shared_ray.kill(first)
    before, second = outcomes(search.run), add_node(6)
    done = finish(process)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Cluster 1 node of 2 CPUs, 1 node of 6 CPUs" in done.stdout
    assert search.trials()["trial"].tolist() == list(range(8))
    assert set(search.trials()["state"]) == {"complete"}
    assert before.items() <= outcomes(search.run).items()
    steps = search.step_table()
    assert set(steps["node"]) == {lost, raylet(second)}
    assert steps[steps["node"] != lost]["pid"].nunique() > 1
    assert 1 <= (steps.groupby("trial")["node"].nunique() == 2).sum() <= 2
    # Each went on from its checkpoint, and took again only the epoch that it was in.
    assert 48 <= len(steps) <= 50
    assert shared_ray.waiting() == []


def test_whole_and_fractional_requests_share_two_nodes_of_two_gpus(shared_ray, add_node, tmp_path):
    nodes = {raylet(add_node(4, 2)) for _ in range(2)}
    parts, wholes = (Search(tmp_path / name, space("gputoy"), shared_ray) for name in "ab")
    for search in (parts, wholes):  # No slot ends, so all that ever had a GPU had it at once.
        search.options["env"]["TOY_TURN"] = "inf"

    def devices(search):
        return search.step_table().groupby(["node", "devices"])["pid"].nunique().to_dict()

    processes = [parts.start(ENDLESS, "--set=resources={gpus: 0.4, slots: 3}")]
    wait_beside(processes[0], lambda: sum(devices(parts).values()) == 3)
    processes.append(wholes.start(ENDLESS))
    wait_beside(processes[1], lambda: len(devices(parts) | devices(wholes)) >= 4)
    assert {"CPU": 1, "GPU": 1} in shared_ray.waiting()
    for process in reversed(processes):
        interrupt(process)
    shared, own = devices(parts), devices(wholes)
    assert sorted([*shared, *own]) == sorted((node, gpu) for node in nodes for gpu in "01")
    assert (max(shared.values()), set(own.values())) == (2, {1})


@pytest.mark.usefixtures("without_ray")
def test_trials_of_gpus_that_do_not_work_run_on_the_one_that_does(
    shared_ray, add_node, tmp_path, monkeypatch, capsys
):
    add_node(4, 3)
    search = Search(tmp_path, space("gputoy", trials=8), shared_ray)
    assert search.complete_here(monkeypatch, gpus={"0": "dead", "1": "fails"}) == 0
    assert search.trials()["state"].tolist() == ["complete"] * 8
    assert search.step_table()["devices"].value_counts().to_dict() == {"2": 16, "1": 1}
    said = capsys.readouterr().out
    assert sorted(re.findall(r"GPU (\d) of .* does not work", said)) == ["0", "1"]


@pytest.mark.usefixtures("real_ray", "without_ray")
def test_the_autoscaler_rents_gpus_for_networks_only_and_gives_all_back(
    tmp_path, monkeypatch, capsys
):
    shipped = yaml.safe_load((ROOT / "cluster.yaml").read_text())["available_node_types"]
    workers = {
        "cpu": {"resources": {"CPU": 2}, "max_workers": 1},
        "gpu": {"resources": {"CPU": 3, "GPU": 1}, "max_workers": 2},
    }
    workers["gpu"]["labels"] = shipped["gpu"]["labels"]
    with cluster(cpus=0, workers=workers) as scaling:

        def gpus():
            return sum(node["Resources"].get("GPU", 0) for node in scaling.nodes())

        small = Search(tmp_path / "small", space("toy"), scaling)
        assert small.complete_here(monkeypatch, "--set=resources.cpus=3") == 2
        refusal = capsys.readouterr().err
        assert "no node can give a trial 3 CPUs" in refusal
        assert "scale to 1 node of 2 CPUs, 2 nodes of 3 CPUs and 1 GPU for GPU" in refusal
        assert not small.run.exists()

        small.options["env"]["TOY_TURN"] = "3"
        first = small.start(ENDLESS)
        small.wait_for_finished(4, first)
        assert len(scaling.waiting()) > 3
        assert (len(scaling.nodes()), gpus()) == (2, 0)

        # It shares the cluster: the first search gives up cores after its turn.
        both = Search(tmp_path / "both", space("toy", "gputoy", trials=2), scaling)
        assert both.complete_here(monkeypatch) == 0
        devices = both.step_table().groupby("trial")["devices"].first()
        assert dict(zip(both.trials()["family"], devices, strict=True)) == {
            "toy": "none",
            "gputoy": "0",
        }
        interrupt(first)
        assert small.step_table()["node"].nunique() == 1
        wait_until(lambda: len(scaling.nodes()) == 1)


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("local", "give the cluster's YAML file"),
        ("", "give the cluster's YAML file"),
        ("ray://127.0.0.1:10001", "give the cluster's YAML file"),
        ("127.0.0.1:99999", "give the cluster's YAML file"),
        ("slurm", "not a node of a SLURM job"),
        ("absent.yaml", "no such file"),
        (str(ROOT / "spaces" / "both.yaml"), "not a cluster file"),
        ("127.0.0.1:{free}", "no Ray answers there"),
    ],
)
def test_an_address_that_leads_nowhere_is_refused(tmp_path, capsys, monkeypatch, address, said):
    monkeypatch.delenv("SLURMD_NODENAME", raising=False)
    address = address.format(free=free_port())
    assert main(["crowdste", "--address", address, "--out", str(tmp_path / "run")]) == 2
    assert said in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
