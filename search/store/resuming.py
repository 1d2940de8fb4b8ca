"""The plan by which a stored run goes on."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from search.config import document
from search.config.plan import Plan, checked_plan
from search.errors import damaged
from search.store import parcel
from search.store.formats import INPUT, MANIFEST
from search.store.manifest import read_manifest, resolved_spec
from trainables.data.readers.layouts import NO_WORKER
from trainables.errors import InputError

_WITHOUT_WORKERS = (
    "This run began when no workers were read from these answers, and goes on without them. To "
    "model the workers, search with another --out."
)


def stored_plan(path: Path, assignments: Sequence[str], images: str | None = None) -> Plan:
    """Return the plan of a run, with its data from its input/ or else from where that was.

    `images` is a folder that takes the place of the run's.
    """
    stored = read_manifest(path)
    given, source = stored["spec"], Path(stored.get("source", path / MANIFEST))
    if not isinstance(given, dict):
        raise damaged(path / MANIFEST)
    faults: list[str] = []
    for assignment in assignments:
        document.apply(given, assignment, faults)
    if not (path / INPUT / parcel.PLAN).is_file():
        if images:
            document.put(given, ["data", "images"], images)
        plan = checked_plan(source, given, faults, changed=bool(assignments))
        return as_begun(plan, path)[0]
    faults += [
        f"--set {each}: {path} has its answers already. Only search and resources can change."
        for each in assignments
        if not each.strip().startswith(("search", "resources"))
    ]
    if images:
        faults.append(f"--images: Python began {path}. Repeat tripletune.search with images.")
    if faults:
        raise InputError(*faults)
    try:
        _, inputs = parcel.read_inputs(path / INPUT)
    except (FileNotFoundError, EOFError, ValueError, KeyError, TypeError):
        raise damaged(
            path / INPUT, "Repeat the call of tripletune.search with the answers."
        ) from None
    return checked_plan(source, given, changed=bool(assignments), inputs=inputs)


def as_begun(plan: Plan, folder: Path, is_default: bool = False) -> tuple[Plan, Path]:
    """Return a plan and its folder, or else those of a run that read no workers in its files.

    Earlier releases missed some worker columns. A default folder ends in the answers' fingerprint,
    which covers the workers, so such a run has another.
    """
    if not (plan.dataset.rows.has_newer_workers and plan.data.path):
        return plan, folder
    folders = [folder]
    if is_default and not folder.exists() and folder.parent.is_dir():
        start = folder.name.partition(plan.dataset.answers.fingerprint()[:8])[0]
        folders = sorted(each for each in folder.parent.iterdir() if each.name.startswith(start))
    earlier: dict[str, Path] = {}
    for each in folders:
        with suppress(InputError, OSError, KeyError, TypeError):
            stored = read_manifest(each)["data"]
            earlier |= {} if stored["workers"] else {stored["fingerprint"]: each}
    if not earlier:
        return plan, folder
    given = resolved_spec(plan)
    given["data"]["columns"]["worker"] = NO_WORKER
    with suppress(InputError):  # Then the space needs workers, and so is not that run's.
        without = checked_plan(plan.source, given)
        if found := earlier.get(without.dataset.answers.fingerprint()):
            without.dataset.rows.notes.append(_WITHOUT_WORKERS)
            return without, found
    return plan, folder
