"""The plan by which a stored run goes on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from search.config import document
from search.config.plan import Plan, checked_plan
from search.config.small_study import Unadapted, laid_over
from search.config.sources import with_features
from search.config.spec import FeatureModel
from search.errors import DamagedError, damaged
from search.store import inventory, parcel
from search.store.formats import INPUT, INPUT_PLAN, MANIFEST, PARTICIPANTS
from search.store.manifest import Manifest, describe, differences, read_manifest, resolved_spec
from search.store.participants import shareable
from search.store.reader import StoredRun
from trainables.data.readers.layouts import NO_WORKER
from trainables.errors import InputError

_WITHOUT_WORKERS = (
    "This run began when no workers were read from these answers, and goes on without them. To "
    "model the workers, search with another --out."
)

_EARLIER_SPACE = (
    "This run began in an earlier release, and goes on with the space that it began with. To "
    "search the space as it is now, choose another --out."
)
_OTHER_FEATURES = (
    "This run began with {} as features, and goes on with them. For others, choose another --out."
)


def stored_plan(path: Path, assignments: Sequence[str], images: str | None = None) -> Plan:
    """Return the plan of a run, with its data from its input/ or else from where that was.

    `images` is a folder that takes the place of the run's.
    """
    stored = read_manifest(path)
    given, source = stored["spec"], Path(stored.get("source", path / MANIFEST))
    if not isinstance(given, dict):
        raise damaged(path / MANIFEST)
    if PARTICIPANTS in inventory.recorded(stored, "sources") and not (path / PARTICIPANTS).exists():
        given["data"].pop("workers", None)  # The user has deleted it, so it must not come back.
    faults: list[str] = []
    document.apply(given, assignments, faults)
    if not (path / INPUT / INPUT_PLAN).is_file():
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
        _, (dataset, files) = parcel.read_inputs(path / INPUT)
    except (FileNotFoundError, EOFError, ValueError, KeyError, TypeError):
        raise damaged(
            path / INPUT, "Repeat the call of tripletune.search with the answers."
        ) from None
    try:
        dataset = replace(dataset, participants=StoredRun(path, stored).participants)
    except DamagedError:
        raise damaged(
            path / PARTICIPANTS, "Delete it, or repeat the call of tripletune.search with workers."
        ) from None
    if not (has_table := bool(dataset.participants.size)):
        given["data"].pop("workers", None)
    dataset.rows.notes[:] = shareable(dataset.rows.notes, given["data"], has_table)
    return checked_plan(source, given, changed=bool(assignments), inputs=(dataset, files))


def as_begun(plan: Plan, folder: Path, is_default: bool = False) -> tuple[Plan, Path]:
    """Return a plan and its folder, or else those of a run that the same command began otherwise.

    A default folder ends in fingerprints of the answers and features, so such a run has another.
    """
    start, is_named, _ = folder.name.partition(plan.dataset.answers.fingerprint()[:8])
    folders = [folder]
    if is_default and is_named and not folder.exists() and folder.parent.is_dir():
        folders = sorted(each for each in folder.parent.iterdir() if each.name.startswith(start))
    runs: dict[Path, Manifest] = {}
    for each in folders:
        with suppress(InputError, OSError):
            runs[each] = read_manifest(each)

    def holding(plan: Plan) -> list[Path]:
        return [path for path, run in runs.items() if not differences(run, describe(plan))]

    as_typed = plan, folder
    with suppress(KeyError, TypeError, ValueError):  # A damaged run.json is refused later.
        as_typed = _without_workers(plan, runs) or as_typed
        if not runs or as_typed[1] in holding(as_typed[0]):
            return as_typed
        for other, note in _otherwise(plan, runs.values()):
            other, _ = _without_workers(other, runs) or (other, folder)
            if found := holding(other):
                other.dataset.rows.notes.append(note)
                return other, found[0]
    return as_typed


def _without_workers(plan: Plan, runs: Mapping[Path, Manifest]) -> tuple[Plan, Path] | None:
    """Find the run of an earlier release, which missed some worker columns."""
    if not (plan.dataset.rows.has_newer_workers and plan.data.path):
        return None
    stored = {each: manifest["data"] for each, manifest in runs.items()}
    if earlier := {
        data["fingerprint"]: each for each, data in stored.items() if not data["workers"]
    }:
        given = resolved_spec(plan)
        given["data"]["columns"]["worker"] = NO_WORKER
        with suppress(InputError):  # Then the space needs workers, and so is not that run's.
            without = checked_plan(plan.source, given)
            if found := earlier.get(without.dataset.answers.fingerprint()):
                without.dataset.rows.notes.append(_WITHOUT_WORKERS)
                return without, found
    return None


def _otherwise(plan: Plan, runs: Iterable[Manifest]) -> Iterator[tuple[Plan, str]]:
    """Yield the plans that this one's command gave in an earlier release or without a model hub."""
    given, before = resolved_spec(plan), plan.unadapted or Unadapted(plan.data, plan.dataset, ())
    if released := document.released_space(plan.source):
        blank: document.Document = {"split": {}, "search": {}}
        space = laid_over(given | blank, document.load(released, []), plan.changes)
        if before.feature_models:
            del space["data"]["features"]
        with suppress(InputError):
            yield checked_plan(plan.source, space, inputs=(before.copy(), None)), _EARLIER_SPACE
    used = {each["data"].get("features", {}).get("model") for each in runs}
    for model in used & {*before.feature_models}:
        given["data"]["features"] = {"model": model}
        with suppress(InputError):
            inputs = with_features(before.copy(), FeatureModel(model=model)), None
            yield checked_plan(plan.source, given, inputs=inputs), _OTHER_FEATURES.format(model)
