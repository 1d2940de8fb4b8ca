"""Test cluster/slurm.sbatch on real SLURM, with two simulated machines as its nodes.

    sudo .venv/bin/python -m benchmarks.cluster.slurm

It needs Debian's slurm-wlm and munge. Each node has two cores and two nominal GPUs with no
hardware behind them. SLURM enforces no limits there, so the search must keep to them by itself.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

from benchmarks.cluster import rig
from benchmarks.cluster.checks import check, say
from tests.helpers import ROOT, wait_until
from tests.searches import outcomes
from tests.toy import read_steps
from tests.trainables.custom import estimators

SHARED, KEY = Path("/tmp/shared"), Path(rig.HOME, ".ssh", "key")
#: More than two cores manage in one job.
BUDGET = 12_000
SETTINGS = """
ClusterName=rig
SlurmctldHost=login(10.77.0.1)
StateSaveLocation=/tmp/slurmctld
SlurmctldPidFile=/tmp/slurmctld.pid
SlurmdSpoolDir=/tmp/slurmd
SlurmdLogFile=/tmp/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=2048
GresTypes=gpu
MpiDefault=none
ReturnToService=2
NodeName=machine-[10-11] NodeAddr=10.77.0.[10-11] CPUs=2 RealMemory=8192 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES State=UP
"""
TOY = """
data: {simulate: {objects: 12, workers: 6, answers: 600}}
split: {folds: 1}
space: {FAMILY: {skill: {low: 0.1, high: 0.9}, sleep: 0.5}}
search: {sampler: random, pruner: none}
"""
NETWORK = "{multiview: {encoder: table, views: 1, dim: {low: 1, high: 4}, epochs: 10}}"
MUNGE = f"mkdir -p /run/munge; munged --force --key-file={SHARED}/munge.key --log-file=/tmp/munge"


def output(script):
    done = subprocess.run(["bash", "-ec", script], cwd=SHARED, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{script}\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def on(machine, script):
    options = f"-i {KEY} -o StrictHostKeyChecking=no -o ConnectionAttempts=30"
    return output(
        f"ssh {options} {machine.address} 'export SLURM_CONF={SHARED}/slurm.conf; {script}'"
    )


def boot():
    """Start SLURM's controller here, and return its two nodes."""
    SHARED.mkdir()
    rig.make_key(KEY)
    (SHARED / "slurm.conf").write_text(SETTINGS)
    (SHARED / "gres.conf").write_text("Name=gpu File=/tmp/nvidia[0-1]\n")
    (SHARED / "munge.key").write_bytes(os.urandom(128))
    (SHARED / "toy").write_text(f'#!/bin/sh\nshift 3\nexec {sys.executable} -u -m tests.toy "$@"\n')
    (SHARED / "toy").chmod(0o755)
    for family in ("toy", "gputoy"):
        (SHARED / f"{family}.yaml").write_text(TOY.replace("FAMILY", family))
    os.environ.update(SLURM_CONF=f"{SHARED}/slurm.conf", PYTHONPATH=str(ROOT))
    os.environ.update(TRIPLETUNE_CACHE=f"{SHARED}/cache")
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    output(f"hostname login; mount -t tmpfs run /run; {MUNGE}; mkdir /tmp/slurmctld; slurmctld")
    machines = [rig.Machine(number, KEY, SHARED) for number in (10, 11)]
    for each in machines:
        cards = "mknod /tmp/nvidia0 c 1 3; mknod /tmp/nvidia1 c 1 5"
        on(each, f"{cards}; {MUNGE}; mkdir /tmp/slurmd; slurmd")
    output("python -m trainables.crowdste.packs")  # As `make install` does.
    wait_until(lambda: output("sinfo -h -o '%D %T'") == "2 idle")
    say(f"{output('sinfo --version')} has two idle nodes")
    return machines


def submit(options, arguments, variables=""):
    command = f"sbatch --parsable {options} {ROOT}/cluster/slurm.sbatch {arguments}"
    say(f"$ {command.replace(f'{ROOT}/', '')}")
    return output(f"{variables} {command}")


def ended(job):
    """Wait for a job, and return its state with its exit status, and its output."""
    wait_until(lambda: not output(f"squeue -h -j {job}"))
    found = re.search(r"(?s)JobState=(\w+).* ExitCode=(\d+)", output(f"scontrol show job {job}"))
    print(said := (SHARED / f"slurm-{job}.out").read_text(), file=sys.stderr, flush=True)
    return (found[1], int(found[2])), said


def while_running(job, condition):
    """Wait for a condition, and fail if the job ends first."""

    def is_met():
        if not output(f"squeue -h -j {job}"):
            check(False, f"the job ended early, as {ended(job)[0]}")
        return condition()

    wait_until(is_met)


def stop_at_the_time_limit(machines):
    run, stops, before = SHARED / "runs" / "long", 0, {}
    while True:
        job = submit("--cpus-per-task=1 --time=2", f"crowdste --trials {BUDGET} --out runs/long")
        end, said = ended(job)
        check(
            before.items() <= outcomes(run).items(), f"{len(before):,} earlier ones are unchanged"
        )
        if end == ("COMPLETED", 0):
            break
        saved, before = len(pd.read_csv(run / "trials.csv")), outcomes(run)
        is_clean = end == ("FAILED", 130) and f"Stopped with {len(before):,} of" in said
        check(is_clean and saved == len(before), f"it stopped by itself, with {saved:,} saved")
        stops += 1
    trials = pd.read_csv(run / "trials.csv")
    check(stops > 0, f"the time limit stopped it {stops} time(s)")
    check(trials["trial"].tolist() == [*range(BUDGET)], f"trials 0 to {BUDGET - 1:,}, once each")
    check("failed" not in set(trials["state"]), "none failed")
    shares = trials["node"].value_counts().to_dict()
    check(shares.keys() == {each.address for each in machines}, f"both nodes ran some: {shares}")


def finish_within_the_time_limit(machines):
    """Check that `--timeout` ends the job with a result. The search includes a custom model."""
    shutil.copy(estimators.__file__, SHARED / "mine.py")
    own = "space.custom.mine={estimator: mine:Scaling, scale: {low: 0.1, high: 9}}"
    arguments = f"crowdste --set '{own}' --trials {BUDGET} --timeout 40 --out runs/timed"
    end, said = ended(submit("--cpus-per-task=1 --time=4", arguments))
    run = SHARED / "runs" / "timed"
    has_report = (run / "report.html").is_file() and "The time limit ended the search" in said
    check(end == ("COMPLETED", 0) and has_report, "the job completed, with a report")
    nodes = set(pd.read_csv(run / "trials.csv").query("variant == 'mine' and error.isna()")["node"])
    check(nodes == {machine.address for machine in machines}, "both nodes fitted the custom model")


def share_the_nodes():
    """Two jobs have a core and a GPU of each node, and the first ends while the second runs."""
    jobs, logs = {}, {name: SHARED / f"{name}.log" for name in ("short", "longer")}
    for name, trials in (("short", 100), ("longer", 100_000)):
        variables = f"TRIPLETUNE_PYTHON={SHARED}/toy TOY_LOG={logs[name]}"
        arguments = f"gputoy.yaml --trials {trials} --out runs/{name}"
        jobs[name] = submit("--cpus-per-task=1 --gpus-per-node=1", arguments, variables)
    check(ended(jobs["short"])[0] == ("COMPLETED", 0), "the first has finished")
    before = len(outcomes(SHARED / "runs" / "longer"))
    wait_until(lambda: len(outcomes(SHARED / "runs" / "longer")) > before + 20)
    output(f"scancel --batch --signal=TERM {jobs['longer']}")
    said = ended(jobs["longer"])[1]
    check(before > 0 and "Stopped with" in said, "the second ran beside it, and on until scancel")
    for name, gpu in (("short", "0"), ("longer", "1")):
        steps = read_steps(logs[name])
        steps = steps[steps["answers"] == steps["answers"].min()]  # Without the final fits.
        places = steps[["node", "pid", "devices"]].drop_duplicates()
        check(places["devices"].tolist() == [gpu] * 2, f"one process per node had its GPU {gpu}")


def use_all_that_was_granted():
    """Each of these options sets variables that `srun` would take for options of its own.

    SRUN_CPUS_PER_TASK acts on this release of SLURM as SLURM_CPUS_PER_TASK does from 23.11.
    """
    for name, options in (("gpus", "--gpus=4 --mem=6G"), ("whole", "--exclusive --mem-per-cpu=2G")):
        log, family = SHARED / f"{name}.log", "gputoy" if name == "gpus" else "toy"
        variables = f"TRIPLETUNE_PYTHON={SHARED}/toy TOY_LOG={log} SRUN_CPUS_PER_TASK=1"
        arguments = f"{family}.yaml --trials 100000 --out runs/{name}"
        job = submit(f"--cpus-per-task={1 + (name == 'gpus')} {options}", arguments, variables)

        def slots(log=log):
            return read_steps(log)[["node", "pid", "devices"]].drop_duplicates()

        while_running(job, lambda log=log: log.exists() and len(slots()) >= 4)
        output(f"scancel --batch --signal=TERM {job}")
        end, said = ended(job)
        is_clean = end == ("FAILED", 130) and "Warning" not in said
        check(is_clean and slots().groupby("node").size().tolist() == [2, 2], "two slots a node")
        if name == "gpus":
            check(sorted(slots()["devices"]) == [*"0011"], "each on a GPU of its own")


def report_nodes_that_are_missing(machines):
    """SLURM rejects the step, then Ray cannot start on the other node, and then it dies there."""
    (SHARED / "bin").mkdir()
    for name, script in {
        "bin/srun": f'exec {shutil.which("srun")} $FAULT "$@"',
        "wrong-token": "echo export RAY_AUTH_TOKEN=another",
        "note-pid": "echo $SLURM_TASK_PID >/tmp/task.pid",
    }.items():
        (SHARED / name).write_text(f"#!/bin/sh\n{script}\n")
        (SHARED / name).chmod(0o755)
    arguments, log = "toy.yaml --trials 100000 --out runs/missing", SHARED / "missing.log"
    variables = f"TRIPLETUNE_PYTHON={SHARED}/toy PATH={SHARED}/bin:$PATH"
    for fault, cause in (
        ("--gpus=9", "Unable to create step"),
        (f"--task-prolog={SHARED}/wrong-token", "`ray start` ended with status"),
    ):
        end, said = ended(submit("--cpus-per-task=1", arguments, f"{variables} FAULT={fault}"))
        is_told = "No other node of the job joined" in said and cause in said
        check(end == ("FAILED", 1) and is_told, f"the job stopped, and quoted: {cause}")
    variables += f" TOY_LOG={log} FAULT=--task-prolog={SHARED}/note-pid"
    job = submit("--cpus-per-task=1", arguments, variables)
    while_running(job, lambda: log.exists() and read_steps(log)["node"].nunique() == 2)
    on(machines[1], "kill $(cat /tmp/task.pid)")
    while_running(job, lambda: "without 1 of the job's 2" in output(f"cat slurm-{job}.out"))
    before = len(outcomes(SHARED / "runs" / "missing"))
    while_running(job, lambda: len(outcomes(SHARED / "runs" / "missing")) > before + 5)
    output(f"scancel --batch --signal=TERM {job}")
    check(ended(job)[0] == ("FAILED", 130), "it warned of a step that ended later, and went on")


def do_without_gpus_that_fail():
    """Check the fallback to CPUs when SLURM grants GPUs that torch cannot use."""
    arguments = f"crowdste --set 'space={NETWORK}' --trials 4 --out runs/dead"
    end, said = ended(submit("--nodes=1 --cpus-per-task=2 --gpus-per-node=1", arguments))
    states = set(pd.read_csv(SHARED / "runs" / "dead" / "trials.csv")["state"])
    check(end[1] == 0 and "No GPU is left" in said and "failed" not in states, "it ran on CPUs")


def keep_to_an_allocation():
    """Check that a plain search keeps to its cores and memory, which SLURM does not enforce."""
    log, plain = SHARED / "plain.log", "sbatch --wait --cpus-per-task=1 --mem=2G --time=2 -o said"
    search = "python -m tests.toy toy.yaml --trials 20 --out runs/plain"
    output(f"TOY_LOG={log} {plain} --wrap '{search}'")
    steps = read_steps(log).query("answers == answers.min()")
    check(steps["pid"].nunique() == 1, "a search with one of a node's two cores had one slot")
    large = "--set data.simulate.workers=400 --set space.crowdste.dim=400 --out runs/large"
    said = output(f"{plain} --wrap 'python -m search.run crowdste {large}' || cat said")
    check("can spare 1.7 GB" in said, "and refused a fit that needs more than its 2 GiB")


def main():
    machines = boot()
    use_all_that_was_granted()
    report_nodes_that_are_missing(machines)
    share_the_nodes()
    stop_at_the_time_limit(machines)
    finish_within_the_time_limit(machines)
    do_without_gpus_that_fail()
    keep_to_an_allocation()
    for each in machines:
        left = on(each, "ls -d /tmp/tt-* /tmp/ray; pgrep -l ^ray; pgrep -l gcs_server; true")
        check(not left, f"{each.address} has no process or folder of Ray's left {left}")


if __name__ == "__main__":
    if not all(map(shutil.which, ("sbatch", "slurmd", "slurmctld", "munged"))):
        sys.exit("This needs slurm-wlm and munge.")
    rig.enter(__spec__.name)
    main()
