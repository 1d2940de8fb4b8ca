"""A private Ray cluster across the nodes of a SLURM job.

Its head is in the search's process, on the job's first node. On each other node, `srun` runs this
module, which runs `ray start`. Ray chooses free ports, and only this job has the token, so jobs may
share a node.
"""

import math
import os
import re
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from search.config.spec import Resources
from search.engine import allowance
from search.engine.nodes import Capacity, Node
from search.engine.ray.local import LocalRay, RunningRay, ray_variables, scratch_folder
from search.errors import RunError
from trainables.errors import InputError, counted

#: How long the other nodes have to join. Imports from a busy network disk can take minutes.
_JOIN_SECONDS = 300
_END_SECONDS = 15
#: The step gets all the job's resources on each node, and survives a node that fails or ends.
_STEP = ("--ntasks-per-node=1", "--whole", "--no-kill", "--kill-on-bad-exit=0", "--wait=0")
#: The variables that `srun` reads as the step's size, layout or streams. With one of them it may
#: ignore `--whole`, or be rejected. `sbatch` sets them, and passes on those of an enclosing job.
_STEP_VARIABLES = re.compile(
    r"(SLURM|SRUN)_(CPU_BIND|CPUS_PER_|DIST|EXACT|EXCLUSIVE|GPU|GRES|MEM_|NPROCS|NTASKS|STD"
    r"|STEP_GRES|TRES_)"
)
#: The ports for which `ray start` has fixed defaults. With 0, it chooses free ones.
_PORTS = ("min-worker-port", "max-worker-port", "dashboard-agent-listen-port")
_QUOTED_LINES = 3


class SlurmRay(LocalRay):
    """A Ray on the job's nodes, which are assumed to be like the first until they have joined."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        if not os.environ.keys() >= {"SLURMD_NODENAME", "SLURM_JOB_NUM_NODES"}:
            raise InputError(
                "--address slurm: this is not a node of a SLURM job. Submit the search with "
                "`sbatch cluster/slurm.sbatch`, followed by the search space and options."
            )
        self.nodes = int(os.environ["SLURM_JOB_NUM_NODES"])

    def _node(self) -> Node:
        return Node(allowance.cores(), allowance.named_gpus() or 0)

    @contextmanager
    def running_on_all(
        self, log: Path, resources: Resources, warn: Callable[[list[str]], None]
    ) -> Iterator[RunningRay]:
        """Start Ray on every node. `warn` is called if nodes fail to join or are lost."""
        with self.running(log, resources) as head:
            if self.nodes == 1:
                yield head
                return
            import ray

            address = ray.get_runtime_context().gcs_address
            arguments = [address, str(self._most_cores(resources))]
            with self._step(arguments, log.with_name("srun.log"), warn) as step:
                yield _WatchedRay(head.scratch, head.home, step=step)

    @contextmanager
    def _step(
        self, arguments: list[str], log: Path, warn: Callable[[list[str]], None]
    ) -> Iterator["_Step"]:
        """Run `serve` on every node for the duration of the context.

        The step includes the first node, where it does nothing, because SLURM gives a step the
        job's total of `--gpus` and rejects the step if its nodes have fewer.
        """
        options = [*_STEP, f"--nodes={self.nodes}", f"--ntasks={self.nodes}", "--export=ALL"]
        # With `--gpus`, an overlapping step gets only one GPU on each node but the last. A search
        # that itself runs in a step must overlap anyway.
        if "SLURM_GPUS" not in os.environ or "SLURM_STEP_ID" in os.environ:
            options.append("--overlap")
        module = [sys.executable, "-P", "-m", __name__, os.environ["SLURMD_NODENAME"]]
        variables = {
            name: value for name, value in os.environ.items() if not _STEP_VARIABLES.match(name)
        }
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        with log.open("wb") as file:
            srun = subprocess.Popen(
                ["srun", *options, *module, *arguments],
                stdin=subprocess.PIPE,
                stderr=file,
                env=variables | {"OMP_NUM_THREADS": str(self._threads)},
                start_new_session=True,  # So that Ctrl-C does not end nodes that are in use.
            )
        try:
            yield (step := _Step(srun, self.nodes - 1, log, warn))
            step.finish()
        finally:
            with suppress(subprocess.TimeoutExpired):
                srun.communicate(timeout=_END_SECONDS)
            srun.terminate()


class _Step:
    """Watches the `srun` that runs Ray on the job's other nodes. `others` is their number.

    If none of them joins, the job is set up wrongly, and the search stops so that SLURM frees them.
    If only some are missing, or they are lost later, the search continues with a warning.
    """

    def __init__(
        self,
        srun: subprocess.Popen[bytes],
        others: int,
        log: Path,
        warn: Callable[[list[str]], None],
    ) -> None:
        self._srun, self._others, self._log, self._warn = srun, others, log, warn
        self._deadline = time.monotonic() + _JOIN_SECONDS
        self._most_present, self._reported_missing = 0, 0

    def review(self, present: int) -> None:
        """Take note of how many of the other nodes are in the cluster now."""
        self._most_present = max(self._most_present, present)
        if self._most_present == self._others:
            self._deadline = -math.inf
        if self._srun.poll() is not None:
            present = 0  # Ray may take a minute to know that they are gone.
        elif time.monotonic() < self._deadline:
            return
        if not self._most_present:
            raise RunError(
                f"No other node of the job joined the search, so it stops. {self._cause()} Check "
                "that SLURM accepts a step on all nodes, and that each has this Python environment "
                "and can connect to the first. Then submit again to resume, or use --nodes=1."
            )
        if (missing := self._others - present) > self._reported_missing:
            self._reported_missing = missing
            self._warn(
                [
                    f"The search goes on without {missing:,} of the job's {self._others + 1:,} "
                    f"nodes. {self._cause()} To release idle nodes, stop the job with `scancel "
                    "--batch --signal=TERM` and submit it again, with --exclude for a faulty node."
                ]
            )

    def finish(self) -> None:
        """Report the nodes that were still expected when the search ended."""
        if not self._reported_missing and (missing := self._others - self._most_present):
            self._warn(
                [
                    f"The search ended before {counted(missing, 'node')} of the job had joined. "
                    f"{self._cause()} A search this short needs fewer --nodes."
                ]
            )

    def _cause(self) -> str:
        status = self._srun.poll()
        state = "is still running" if status is None else f"ended with status {status}"
        lines = self._log.read_text(errors="replace").splitlines()
        worded = [line.strip() for line in lines if re.search(r"\w", line)]
        if not (said := " | ".join(worded[-_QUOTED_LINES:])):
            return f"srun {state}, with no message."
        return f'srun {state}, and {self._log} ends with "{said}".'


@dataclass(frozen=True)
class _WatchedRay(RunningRay):
    """A Ray that reviews its `step` whenever the search looks up the capacity, once a second."""

    step: _Step = field(kw_only=True)

    def capacity(self) -> Capacity:
        capacity = super().capacity()
        self.step.review(len(capacity.present) - 1)
        return capacity


def serve(first_node: str, address: str, most_cores: str) -> None:
    """Run a node of the Ray at `address` until standard input ends, and then clean up."""
    if os.environ["SLURMD_NODENAME"] == first_node:
        return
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
            # The first node's values take precedence, as only that node knows the job's memory.
            env=ray_variables() | os.environ | {"RAY_TMPDIR": scratch},
        ) as node:
            try:
                while not select.select([sys.stdin], [], [], 1)[0]:
                    if node.poll() is not None:
                        sys.exit(f"`ray start` ended with status {node.returncode}")
            finally:
                node.terminate()  # With --block, it then ends the processes that it started.


if __name__ == "__main__":
    serve(*sys.argv[1:])
