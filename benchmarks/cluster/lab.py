"""`ray up cluster-ssh.yaml` on three machines of the rig, a search of both families, and losses.

    sudo .venv/bin/python -m benchmarks.cluster.lab

A worker vanishes mid-run. Then the head does, and the laptop's copy goes on on a new cluster.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import safetensors.torch
import yaml
from PIL import Image
from torchvision.models import resnet18

from benchmarks.cluster import rig
from tests.helpers import ROOT, wait_until
from tests.searches import outcomes
from trainables.data.sources.colour_mnist import ColourMnist, colour_mnist

BUDGET, MORE = 400, 700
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
BEGAN = time.monotonic()


def say(text):
    print(f"[{time.monotonic() - BEGAN:4.0f} s] {text}", flush=True)


def check(holds, text):
    say(f"{'ok    ' if holds else 'FAILED'} {text}")
    if not holds:
        sys.exit(1)


def write_study():
    """Answers and image files that only the laptop has."""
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
    """The shipped file, with nothing changed but the addresses and the login."""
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


def check_budget(budget, before):
    trials = pd.read_csv(RUN / "trials.csv")
    check(trials["trial"].tolist() == list(range(budget)), f"trials 0 to {budget - 1}, once each")
    check("failed" not in set(trials["state"]), "none failed")
    check(before.items() <= outcomes(RUN).items(), f"the {len(before)} earlier ones are unchanged")
    return trials


def check_crossings(worker):
    """A file of weights travels as images do, and is large enough to be seen on the cable."""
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


def main():
    rig.make_key(KEY)
    write_study()
    head, first, second = machines = up([10, 11, 12])
    check("127.0.0.1:8265" in head.listening(), "the dashboard listens on the head's loopback")

    options = [*STUDY, "--out", "runs/lab"]
    job("submit", *options, "--trials", BUDGET)
    (on_head,) = (path for path in (head.home / "tripletune-runs").iterdir() if not path.suffix)
    wait_until(lambda: len({each["node"] for each in outcomes(on_head).values()}) == 3)
    second.vanish()
    before = outcomes(on_head)
    check(len(before) < BUDGET, f"{second.address} vanished after {len(before)} trials")
    job("list")
    job("follow", "runs/lab")
    trials = check_budget(BUDGET, before)
    print(pd.crosstab(trials["node"], trials["family"]), flush=True)
    check(set(trials["node"]) == {each.address for each in machines}, "all three ran trials")
    check(trials["family"].nunique() == 2, "of both families")
    check(not (first.home / "tripletune-runs").exists(), "no run folder is on a worker's disk")

    following = start("search.run", *options, "--trials", MORE)
    wait_until(lambda: len(outcomes(RUN)) > BUDGET)
    head.vanish()
    first.vanish()
    copied = outcomes(RUN)
    check(following.wait() == 1, f"the head vanished with {len(copied)} trials in the copy")
    check(len(copied) < MORE, f"and {len(outcomes(on_head))} on its own disk")
    shutil.rmtree(on_head)
    head, worker = up([20, 21])
    job("submit", "runs/lab", "--follow")
    check_budget(MORE, copied)
    check_crossings(worker)
    ray("down", "--yes", CLUSTER)
    check("127.0.0.1:8265" not in head.listening(), "ray down stopped the head")
    wait_until(lambda: all(each.endswith(":22") for each in worker.listening()))
    say("and its worker has followed")


if __name__ == "__main__":
    rig.enter(__spec__.name)
    main()
