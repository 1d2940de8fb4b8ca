"""What a user does with a submitted search: submit, follow, fetch, stop and list."""

import shlex
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from search.cli.exits import BAD_INPUT
from search.config.plan import Plan
from search.engine import backends
from search.errors import RunError, last_line
from search.pipeline import folders
from search.pipeline.searching import run_on
from search.remote import mirror
from search.remote.jobs import ContactError, Job, Jobs
from search.reporting.terminal import Terminal
from search.store import files
from search.store.bundle import write_bundle
from search.store.writer import write_manifest
from trainables.errors import InputError, listing

#: The interval between copies. If the head is lost, the trials since the last copy are lost too.
COPY_SECONDS = 15
#: The interval between copies of networks' checkpoints, which are too large for every copy. On a
#: slow connection it grows, so that checkpoints take at most `_CHECKPOINT_SHARE` of the time.
CHECKPOINT_SECONDS, _CHECKPOINT_SHARE = 180, 0.25
_POLL_SECONDS = 1


def submit(jobs: Jobs, plan: Plan, folder: Path, wait: bool) -> None:
    """Start or resume the run as a job, unless it is running or finished. `wait` follows it."""
    with folders.claim(folder, plan):  # Another run in this folder is refused before all else.
        name = mirror.name_of(folder)
    job = jobs.searches().get(name or "")
    joins = bool(job and job.active)
    if job and joins:
        print(f"Job     {job.name} is running already. Stop it first to change its options.")
    elif not (job := _start(jobs, plan, folder, name)):
        with backends.connect(None, 1) as here:  # No trial is left, so this shows the result.
            run_on(here, plan, folder, Terminal())
        return
    if wait:
        follow(jobs, job.name, folder)
        return
    while (job := jobs.refresh(job)).active and not (joins or jobs.log(job.id).accepted):
        time.sleep(_POLL_SECONDS)
    if not job.active:
        follow(jobs, job.name, folder)
        return
    _show(jobs.log(job.id).lines, job.name, folder)
    print(f"Job     {job.name} goes on without this machine. To watch it and keep a copy:")
    print(f"        {_command('follow', folder, jobs)}")


def _start(jobs: Jobs, plan: Plan, folder: Path, name: str | None) -> Job | None:
    try:
        on_head = name is not None and _copy(jobs, name, folder, checkpoints=True)
    except mirror.AheadError:
        print(f"Note    {folder} has newer trials than {name}, which stays unchanged on the head.")
        on_head = False
    with folders.claim(folder, plan) as claimed, tempfile.TemporaryDirectory() as scratch:
        finished = folders.finished_run(claimed)
        if not claimed.has_journal or (finished and not folders.lost_fits(finished, plan)):
            return None
        name = name if name and on_head else mirror.give_name(folder)
        write_bundle(plan, Path(scratch, "plan"))
        with zipfile.ZipFile(Path(scratch, "zip"), "w") as packed:
            for path in Path(scratch, "plan").iterdir():
                packed.write(path, f"{name}.plan/{path.name}")
            for each in () if on_head else mirror.for_resuming(folder):
                packed.write(folder / each, f"{name}/{each}")
        jobs.upload(name, Path(scratch, "zip"))
        job = jobs.start(name, folder)
        # `resume` reads this file, even if nobody follows the job.
        started = {"status": "running", "spec": claimed.manifest.spec}
        write_manifest(folder, (claimed.previous or claimed.manifest).model_copy(update=started))
        return job


def follow(jobs: Jobs, name: str, folder: Path) -> None:
    """Show the job's output and keep `folder` a copy of its run, until it ends."""
    mirror.require_room(folder, name)
    job, shown, copied = _job(jobs, name), 0, time.monotonic()
    checkpoints_due = copied  # A search that is followed late may have come a long way.
    print(f"Job     {name}, copied to {folder}. Ctrl-C leaves it running.", flush=True)
    try:
        while True:
            job = jobs.refresh(job)
            log = jobs.log(job.id)
            _show(log.lines[shown:], name, folder)
            shown = len(log.lines)
            if not job.active or time.monotonic() - copied >= COPY_SECONDS:
                began = time.monotonic()
                checkpoints = not job.active or began >= checkpoints_due
                whole, copied = _try_copy(jobs, job, folder, checkpoints), time.monotonic()
                if checkpoints:
                    took = copied - began
                    checkpoints_due = began + max(CHECKPOINT_SECONDS, took / _CHECKPOINT_SHARE)
                if not job.active:
                    break
            time.sleep(_POLL_SECONDS)
    except KeyboardInterrupt:
        print(f"The job goes on. To end it: {_command('stop', folder, jobs)}")
        raise
    except ContactError as error:
        raise RunError(
            f"{error} If the head is up, the job goes on: {_command('follow', folder, jobs)}. If "
            f"it is lost, start a cluster and resume the copy: {_command('resume', folder, jobs)}"
        ) from None
    _conclude(job, log.errors, folder, jobs)
    if not whole:
        raise RunError(
            "The search has finished, but was not copied. Fix the error above, and then run: "
            f"{_command('fetch', folder, jobs)}"
        )
    _note(files.catch_up(folder))
    print(f"Copied  {name} to {folder}")


def fetch(jobs: Jobs, name: str, folder: Path) -> None:
    mirror.require_room(folder, name)
    job = jobs.searches().get(name)
    if not _copy(jobs, name, folder, checkpoints=True):
        raise InputError(_unknown(name, jobs))
    _note(files.catch_up(folder))
    print(f"Copied  {name} to {folder}" + (f"; its job is {job.status}" if job else ""))


def stop(jobs: Jobs, name: str) -> None:
    job = _job(jobs, name)
    while job.active:  # A job that is still pending ignores the first request.
        jobs.stop(job)
        time.sleep(_POLL_SECONDS)
        job = jobs.refresh(job)
    print(f"Job     {name} has ended ({job.status}).")


def usual_folder(jobs: Jobs, name: str) -> Path:
    """Return the folder that the run was submitted from if it is here, or else a new one."""
    job = jobs.searches().get(name)
    own = job is not None and mirror.name_of(Path(job.folder)) == name
    return Path(job.folder) if job and own else Path("runs", name)


def show_all(jobs: Jobs) -> None:
    rows = [("name", "status", "started", "trials", "folder")]
    for job in jobs.searches().values():
        trials = "/".join(map(str, jobs.log(job.id).trials or ()))
        rows.append((job.name, job.status, f"{job.started:%Y-%m-%d %H:%M}", trials, job.folder))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _copy(jobs: Jobs, name: str, folder: Path, checkpoints: bool) -> bool:
    """Update the folder from the head. Without `checkpoints`, it keeps those that it has."""
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "zip")
        found = jobs.download(name, mirror.digests(folder), checkpoints, archive)
        if found and (broken := mirror.update(folder, name, archive)):
            _note([f"Damaged on the cluster, and so not copied: {listing(broken)}."])
    return found


def _try_copy(jobs: Jobs, job: Job, folder: Path, checkpoints: bool) -> bool:
    """Copy the run, or print why that failed. A full disk must not hide the search's own error."""
    try:
        return _copy(jobs, job.name, folder, checkpoints)
    except ContactError:
        raise
    except RunError as error:
        print(f"The copy is not up to date. {error}", file=sys.stderr)
        return False


def _job(jobs: Jobs, name: str) -> Job:
    if job := jobs.searches().get(name):
        return job
    raise InputError(_unknown(name, jobs))


def _unknown(name: str, jobs: Jobs) -> str:
    return (
        f"{jobs.address} has no job for {name}. `tripletune job list` shows its jobs, and "
        "`tripletune job resume` starts one from a run folder."
    )


def _note(notices: list[str]) -> None:
    for notice in notices:
        print(f"Note    {notice}")


def _show(lines: list[str], name: str, folder: Path) -> None:
    """Print a job's lines, with the local folder in place of the run's name on the head."""
    for line in lines:
        print(line.replace(name, str(folder)), flush=True)


def _conclude(job: Job, errors: list[str], folder: Path, jobs: Jobs) -> None:
    """Raise the error that the search would have raised if it had run on this machine."""
    errors = [error.replace(job.name, str(folder)) for error in errors]
    resume = f"To resume: {_command('resume', folder, jobs)}"
    if job.status == "stopped":
        print(f"The job was stopped. {resume}")
        raise KeyboardInterrupt
    if errors:
        raise InputError(*errors) if job.exit_status == BAD_INPUT else RunError("\n".join(errors))
    if job.status == "failed":
        reason = f"exit status {job.exit_status}" if job.exit_status else last_line(job.message)
        raise RunError(f"The job died ({reason}). Finished trials are saved. {resume}")


def _command(action: str, folder: Path, jobs: Jobs) -> str:
    return shlex.join(["tripletune", "job", action, str(folder), "--address", jobs.address])
