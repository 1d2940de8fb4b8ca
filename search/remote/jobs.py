"""Ray's Jobs API, as far as searches need it. Each job carries the laptop's own code."""

import io
import json
import math
import secrets
import shlex
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails

import search
import trainables
from search.cli.options import is_cluster_file
from search.engine.ray import private
from search.engine.ray.local import environment, messages_to
from search.errors import RunError, last_line
from search.remote import head
from search.remote.head import Log
from search.remote.tunnel import tunnel
from trainables.errors import InputError

#: The dashboard takes requests of up to 100 MiB.
PART_BYTES = 64 * 2**20
_ANSWER_SECONDS, _TRANSFER_SECONDS = 60, 1800
_STOP_SECONDS = 60  # Ray's default of 3 s would kill a search while it writes its tables.
#: A short job stays on Ray's list this long. If deleted at once, it would reappear as a failure.
LISTED_SECONDS = 60
_KEY, _SHORT = "tripletune", {"tripletune-transfer": "true"}


class ContactError(RunError):
    """The cluster does not answer."""


@dataclass(frozen=True)
class Job:
    """One job for the run `name`. `folder` is where the submitter keeps a copy of the run."""

    id: str
    name: str
    folder: str
    status: str
    started: datetime
    exit_status: int | None
    message: str

    @property
    def active(self) -> bool:
        return self.status in ("pending", "running")

    @classmethod
    def of(cls, details: JobDetails) -> "Job":
        metadata = details.metadata or {}
        return cls(
            str(details.submission_id),
            metadata[_KEY],
            metadata["folder"],
            details.status.value.lower(),
            datetime.fromtimestamp((details.start_time or 0) / 1000),
            details.driver_exit_code,
            details.message or "",
        )


class Jobs:
    """A cluster's jobs, as `connect` gives them. Every method may raise ContactError."""

    def __init__(self, address: str, url: str) -> None:
        self.address = address
        self._archive = f"{secrets.token_hex(8)}.zip"  # Each snapshot replaces the one before.
        # Ray would prefer the address in either of these to the one that it is given.
        with self._asking(), environment({"RAY_API_SERVER_ADDRESS": url, "RAY_ADDRESS": url}):
            self._client = private.jobs_client(url, _ANSWER_SECONDS, _TRANSFER_SECONDS)

    def searches(self) -> dict[str, Job]:
        """Return the latest job of each run, by name, oldest first."""
        with self._asking():
            found = self._client.list_jobs()
        jobs = [Job.of(details) for details in found if _KEY in (details.metadata or {})]
        return {job.name: job for job in sorted(jobs, key=lambda job: job.started)}

    def start(self, name: str, folder: Path) -> Job:
        with self._asking():
            job = self._client.submit_job(
                entrypoint=_entrypoint("search", name),
                submission_id=f"{name}-{secrets.token_hex(2)}",
                runtime_env=_code()
                | {"env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": str(_STOP_SECONDS)}},
                metadata={_KEY: name, "folder": str(folder)},
            )
            return Job.of(self._client.get_job_info(job))

    def refresh(self, job: Job) -> Job:
        with self._asking():
            return Job.of(self._client.get_job_info(job.id))

    def stop(self, job: Job) -> None:
        with self._asking():
            self._client.stop_job(job.id)

    def log(self, job: str) -> Log:
        """Return the whole lines that a job has printed, and its status."""
        with self._asking():
            lines = self._client.get_job_logs(job).split("\n")[:-1]
        boilerplate = ("Runtime env is setting up", "Running entrypoint for job")
        return Log.parse([line for line in lines if not any(text in line for text in boilerplate)])

    def upload(self, name: str, archive: Path) -> None:
        """Upload a zip file, and unpack it in the head's folder of runs.

        Each part is sent as the working folder of a short job. Using the search job's own working
        folder would copy the data to every node, including the test answers.
        """
        parts = math.ceil(archive.stat().st_size / PART_BYTES)
        with archive.open("rb") as whole, tempfile.TemporaryDirectory() as folder:
            for number in range(parts):
                Path(folder, head.PART).write_bytes(whole.read(PART_BYTES))
                with self._asking():
                    self._call("receive", name, number, parts, working_dir=folder)

    def download(self, name: str, known: Mapping[str, str], checkpoints: bool, to: Path) -> bool:
        """Save a snapshot of the run in `to`, if the head has that run."""
        with self._asking():
            ended = self._call("send", name, self._archive, *map(json.dumps, (known, checkpoints)))
            if ended.driver_exit_code == head.ABSENT:
                return False
            query = {"node_id": ended.driver_node_id, "filename": f"{head.OUTBOX}/{self._archive}"}
            query |= {"lines": "-1", "timeout": str(_TRANSFER_SECONDS)}
            with private.stream_log_file(self._client, query) as response, to.open("wb") as target:
                response.raise_for_status()
                target.writelines(response.iter_content(2**20))
        return True

    def _call(self, *arguments: object, **more: str) -> JobDetails:
        """Run a short job to its end, and take earlier ones off Ray's list."""
        client = self._client
        job = client.submit_job(
            entrypoint=_entrypoint(*arguments), runtime_env=_code() | more, metadata=_SHORT
        )
        while not (details := client.get_job_info(job)).status.is_terminal():
            time.sleep(0.2)
        long_ago = (details.end_time or 0) - 1000 * LISTED_SECONDS
        for listed in client.list_jobs():
            if listed.metadata == _SHORT and listed.end_time and listed.end_time < long_ago:
                with suppress(RuntimeError):  # Another laptop was quicker.
                    client.delete_job(str(listed.submission_id))
        if details.driver_exit_code not in (0, head.ABSENT):
            log = self.log(job)
            said = "\n".join([details.message or "", *log.lines, *log.errors])
            raise RunError(
                f"{self.address}: the head could not {arguments[0]} the run "
                f"({last_line(said)}). It needs disk space, and "
                "tripletune's dependencies in the Python that TRIPLETUNE_PYTHON names there."
            )
        return details

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            with messages_to(io.StringIO()):
                yield
        except AuthenticationError:
            raise InputError(
                f"--address {self.address}: the cluster's token is not the one on this machine. "
                "Copy ~/.ray/auth_token from where `ray up` ran, or set RAY_AUTH_TOKEN. For a "
                "cluster without one, set RAY_AUTH_MODE=disabled."
            ) from None
        except (ConnectionError, requests.RequestException, RuntimeError) as error:
            reason = last_line(error) if isinstance(error, RuntimeError) else "no answer"
            raise ContactError(
                f"{self.address}: cannot talk to Ray's dashboard there ({reason})."
            ) from None


@contextmanager
def connect(address: str) -> Iterator[Jobs]:
    """Reach the jobs at `address`, which is a cluster's YAML file or its dashboard's URL."""
    with ExitStack() as stack:
        url = stack.enter_context(tunnel(address)) if is_cluster_file(address) else address
        yield Jobs(address, url)


def _entrypoint(*arguments: object) -> str:
    # -P keeps a checkout in the head's working folder from hiding the code that came with the job.
    words = shlex.join(["-P", "-m", head.__name__, *map(str, arguments)])
    return f'exec "${{TRIPLETUNE_PYTHON:-python}}" {words}'


def _code() -> dict[str, Any]:
    packages = [str(Path(str(package.__file__)).parent) for package in (search, trainables)]
    return {"py_modules": packages, "excludes": ["__pycache__"]}
