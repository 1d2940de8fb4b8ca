"""Run `ray up cluster-ssh.yaml` on three simulated machines, and lose machines during a search.

    sudo .venv/bin/python -m benchmarks.cluster.lab

First a worker node is cut off. Then the head is, and the laptop's copy of the run is resumed on a
new cluster. It needs `sshd`, `ssh`, `rsync` and `ip`, and a checkout outside /tmp.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import safetensors.torch
import yaml
from PIL import Image
from torchvision.models import resnet18

from benchmarks.cluster import rig
from benchmarks.cluster.checks import check, say
from tests.helpers import ROOT, wait_until
from tests.searches import outcomes
from trainables.data.sources.colour_mnist import ColourMnist, colour_mnist

#: Machines are lost during a search that cannot end first, however quick its fits are. The run is
#: then resumed with a budget of MORE trials than it has started.
ENDLESS, MORE = 1_000_000, 100
SPACE = """
split: {folds: 1}
space:
  crowdste:
    kernel: {choices: [gaussian, student_t]}
    ability: {choices: [none, scalar, matrix]}
    dim: {low: 1, high: 16}
    lambda0: {low: 1e-3, high: 30, log: true}
  multiview: {views: {low: 1, high: 2}, dim: {choices: [4, 8]}, epochs: 8}
"""
LAPTOP, KEY = Path(rig.HOME), Path(rig.HOME, ".ssh", "tripletune")
CLUSTER, RUN = LAPTOP / "cluster-ssh.yaml", LAPTOP / "runs" / "lab"
STUDY = ["lab.yaml", "--data", "answers.csv", "--images", "images"]


def write_study():
    """Write answers and image files that only the laptop has."""
    digits = colour_mnist(ColourMnist(setting=2, objects=100, answers=3000, test_images=False))
    digits.rows.table.to_csv(LAPTOP / "answers.csv", index=False)
    (LAPTOP / "images").mkdir()
    for name, pixels in zip(digits.ids, digits.pixels, strict=True):
        Image.fromarray(pixels).save(LAPTOP / "images" / f"{name}.png")
    (LAPTOP / "lab.yaml").write_text(SPACE)


def ray(*arguments):
    command = [Path(sys.executable).with_name("ray"), *arguments]
    done = subprocess.run(
        command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout[-4000:] + done.stderr[-4000:])
    return done.stdout


def up(numbers):
    """Start the cluster from the shipped file, changing only the addresses and the login."""
    machines = [rig.Machine(number, KEY) for number in numbers]
    config = yaml.safe_load((ROOT / "cluster-ssh.yaml").read_text())
    config["provider"]["head_ip"], *config["provider"]["worker_ips"] = (
        each.address for each in machines
    )
    config["auth"]["ssh_user"] = "root"
    CLUSTER.write_text(yaml.safe_dump(config))
    ray("up", "--yes", CLUSTER)
    wait_until(lambda: f"/{2 * len(machines)}.0 CPU" in ray("exec", CLUSTER, "ray status"))
    say(f"ray up: {len(machines)} machines have joined")
    return machines


def start(module, *arguments):
    say(f"$ python -m {module} {' '.join(map(str, arguments))}")
    command = [sys.executable, "-m", module, *map(str, arguments), "--address", CLUSTER.name]
    return subprocess.Popen(command, cwd=LAPTOP)


def job(*arguments):
    check(start("search.job", *arguments).wait() == 0, f"{arguments[0]} ended with status 0")


def started(run):
    """Return the journal's ids of the trials that have been handed out."""
    lines = (run / "state" / "study.journal").read_text().split("\n")[:-1]
    records = map(json.loads, lines)
    return {record["trial_id"] for record in records if "proposal" in record.get("user_attr", ())}


def check_budget(budget, before):
    trials = pd.read_csv(RUN / "trials.csv")
    check(trials["trial"].tolist() == list(range(budget)), f"trials 0 to {budget - 1}, once each")
    check("failed" not in set(trials["state"]), "none failed")
    check(before.items() <= outcomes(RUN).items(), f"the {len(before)} earlier ones are unchanged")
    return trials


def check_crossings(worker):
    """Check that inputs reach a node only once, using a weights file large enough to measure."""
    weights = LAPTOP / "weights.safetensors"
    safetensors.torch.save_file(resnet18().state_dict(), weights)
    space = "{multiview: {views: {choices: [1, 2]}, dim: {choices: [2, 3, 4]}, epochs: 1, "
    space += f"freeze: true, weights: {weights.name}}}}}"
    options = ["--out=runs/weights", f"--set=space={space}", "--set=split.folds=2", "--follow"]
    before = worker.received()
    job("submit", *STUDY, *options)
    trials = (
        pd.read_csv(LAPTOP / "runs" / "weights" / "trials.csv")["node"] == worker.address
    ).sum()
    times = (worker.received() - before) / weights.stat().st_size
    check(trials > 1 and times < 1.5, f"the weights crossed {times:.2f} times for {trials} trials")


def lose_a_worker(head, first, second):
    """Cut off `second` during a search, which must make up for its trials without a restart."""
    job("submit", *STUDY, "--out", "runs/lab", "--trials", ENDLESS)
    on_head = run_folder(head)
    wait_until(lambda: len({each["node"] for each in outcomes(on_head).values()}) == 3)
    second.vanish()
    before, under_way = outcomes(on_head), started(on_head)
    say(f"{second.address} vanished with {len(before)} of {len(under_way)} started trials finished")
    wait_until(lambda: under_way <= outcomes(on_head).keys())
    say("the same job has finished the others")
    job("list")
    job("stop", "runs/lab")
    budget = len(started(RUN)) + MORE
    job("resume", "runs/lab", "--trials", budget)
    job("follow", "runs/lab")
    trials = check_budget(budget, before)
    print(pd.crosstab(trials["node"], trials["family"]), flush=True)
    addresses = {each.address for each in (head, first, second)}
    check(set(trials["node"]) == addresses, "all three ran trials")
    check(trials["family"].nunique() == 2, "of both families")
    check(not (first.home / "tripletune-runs").exists(), "no run folder is on a worker's disk")


def lose_the_cluster(head, worker):
    """Extend the run, and cut off both machines once the laptop's copy has new trials."""
    finished = len(outcomes(RUN))
    following = start("search.run", *STUDY, "--out", "runs/lab", "--trials", ENDLESS)
    wait_until(lambda: len(outcomes(RUN)) > finished)
    head.vanish()
    worker.vanish()
    check(following.wait() == 1, "the head vanished, and the command ended with status 1")
    on_head = run_folder(head)
    say(f"the copy has {len(outcomes(RUN))} of the head's {len(outcomes(on_head))} trials")
    shutil.rmtree(on_head)


def run_folder(head):
    """Return the folder of the only run on the head's disk."""
    (folder,) = (path for path in (head.home / "tripletune-runs").iterdir() if not path.suffix)
    return folder


def main():
    rig.make_key(KEY)
    write_study()
    head, first, second = up([10, 11, 12])
    check("127.0.0.1:8265" in head.listening(), "the dashboard listens on the head's loopback")
    lose_a_worker(head, first, second)
    lose_the_cluster(head, first)

    copied, budget = outcomes(RUN), len(started(RUN)) + MORE
    head, worker = up([20, 21])
    job("submit", "runs/lab", "--trials", budget, "--follow")
    check_budget(budget, copied)
    check_crossings(worker)
    ray("down", "--yes", CLUSTER)
    check("127.0.0.1:8265" not in head.listening(), "ray down stopped the head")
    wait_until(lambda: all(each.endswith(":22") for each in worker.listening()))
    say("and its worker has followed")


if __name__ == "__main__":
    rig.enter(__spec__.name)
    main()
