"""A Ray of the search's own across the nodes of a SLURM job.

Its head is in the search's process, on the job's first node. On each other node, `srun` runs this
module, which runs `ray start`. Ray chooses free ports, and only this job has the token, so jobs may
share a node.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from search.config.spec import Resources
from search.engine import allowance
from search.engine.nodes import Node
from search.engine.ray.local import LocalRay, RunningRay, ray_variables, scratch_folder
from trainables.errors import InputError

_END_SECONDS = 15
#: All that the job has on each node, beside any other step. A node that fails ends no other.
_STEP = ("--ntasks-per-node=1", "--whole", "--overlap", "--no-kill", "--kill-on-bad-exit=0")
#: The ports that `ray start` would fix. With 0 it takes free ones.
_PORTS = ("min-worker-port", "max-worker-port", "dashboard-agent-listen-port")


class SlurmRay(LocalRay):
    """The job's nodes, which are taken to be like the first until they have joined."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        if not os.environ.keys() >= {"SLURMD_NODENAME", "SLURM_JOB_NUM_NODES"}:
            raise InputError(
                "--address slurm: this is not a node of a SLURM job. Submit the search with "
                "`sbatch cluster/slurm.sbatch`, followed by its space and options."
            )
        self.nodes = int(os.environ["SLURM_JOB_NUM_NODES"])

    def _node(self) -> Node:
        return Node(allowance.cores(), allowance.named_gpus() or 0)

    @contextmanager
    def running(self, log: Path, resources: Resources) -> Iterator[RunningRay]:
        with super().running(log, resources) as started:
            if self.nodes == 1:
                yield started
                return
            with self._other_nodes(self._most_cores(resources)):
                yield started

    @contextmanager
    def _other_nodes(self, most_cores: int) -> Iterator[None]:
        import ray

        others, address = self.nodes - 1, ray.get_runtime_context().gcs_address
        step = [*_STEP, f"--nodes={others}", f"--ntasks={others}", "--wait=0", "--export=ALL"]
        step.append(f"--exclude={os.environ['SLURMD_NODENAME']}")
        variables = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        srun = subprocess.Popen(
            ["srun", *step, sys.executable, "-P", "-m", __name__, address, str(most_cores)],
            stdin=subprocess.PIPE,
            env=os.environ | variables | {"OMP_NUM_THREADS": str(self._threads)},
            start_new_session=True,  # Or a Ctrl-C would end the nodes under the search.
        )
        try:
            yield
        finally:
            with suppress(subprocess.TimeoutExpired):
                srun.communicate(timeout=_END_SECONDS)
            srun.terminate()


def serve(address: str, most_cores: str) -> None:
    """Be a node of the Ray at `address` until the input ends, and then leave nothing behind."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with scratch_folder() as scratch:
        options = [
            f"--address={address}",
            f"--num-cpus={min(allowance.cores(), int(most_cores))}",
            f"--num-gpus={allowance.named_gpus() or 0}",
            f"--temp-dir={scratch}/ray",
            "--include-log-monitor=false",
            *(f"--{port}=0" for port in _PORTS),
        ]
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "ray.scripts.scripts", "start", "--block", *options],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            env=os.environ | ray_variables() | {"RAY_TMPDIR": scratch},
        ) as node:
            try:
                sys.stdin.read()
            finally:
                node.terminate()  # With --block, it then ends the processes that it started.


if __name__ == "__main__":
    serve(*sys.argv[1:])
