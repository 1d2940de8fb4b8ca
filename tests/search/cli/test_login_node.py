"""`--check` where batch jobs are submitted, on a machine that lacks what they will have."""

import pytest

from search.engine import allowance
from search.run import main


@pytest.mark.parametrize(
    ("option", "fault"),
    [
        ("resources.gpus=0.5", "resources.gpus asks for 0.5"),
        ("resources.cpus=9999", "resources.cpus asks for 9999"),
        ("space.crowdste.dim=1000", "of memory"),
    ],
)
def test_only_a_login_node_need_not_fit_the_search(option, fault, write, monkeypatch, capsys):
    def check():
        crowd = "--set=data.simulate={objects: 8, workers: 400, answers: 800}"
        return main(["crowdste", "--check", crowd, f"--set={option}"])

    for name in allowance._CORES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(allowance, "memory", lambda: 4 * 2**30)
    monkeypatch.setattr(allowance, "_SUBMIT_COMMANDS", ("sbatch",))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("PATH", str((sbatch := write("", "bin/sbatch")).parent))
    assert check() == 2
    assert fault in capsys.readouterr().err
    sbatch.chmod(0o755)
    assert check() == 0
    (note,) = (line for line in capsys.readouterr().out.splitlines() if "login node" in line)
    assert fault in note
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    assert check() == 2
