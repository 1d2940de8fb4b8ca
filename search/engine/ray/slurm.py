"""A Ray of the search's own across the nodes of a SLURM job.

Its head is in the search's process, on the job's first node. On each other node, `srun` runs this
module. Ray chooses free ports, and only this job has the token, so jobs may share a node.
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
from search.engine.ray.lean import lean_start
from search.engine.ray.local import LocalRay, RunningRay, scratch_folder
from trainables.errors import InputError

_END_SECONDS = 15
#: All that the job has on each node, beside any other step. A node that fails ends no other.
_STEP = ("--ntasks-per-node=1", "--whole", "--overlap", "--no-kill", "--kill-on-bad-exit=0")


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
    os.environ.update(allowance.ray_variables())  # Ray reads them on import.
    from ray._private import node, parameter, services

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with scratch_folder() as scratch:
        settings = parameter.RayParams(
            gcs_address=address,
            node_ip_address=services.get_node_ip_address(address),
            num_cpus=min(allowance.cores(), int(most_cores)),
            num_gpus=allowance.named_gpus() or 0,
            dashboard_agent_listen_port=0,
            temp_dir=f"{scratch}/r",
        )
        with lean_start():
            started = node.Node(settings, head=False, shutdown_at_exit=False)
        try:
            sys.stdin.read()
        finally:
            started.kill_all_processes(check_alive=False, allow_graceful=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
