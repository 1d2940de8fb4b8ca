"""From a plan to its run folder: the folder's name, its run.json, and its data."""

import glob
import hashlib
import platform
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib import metadata
from pathlib import Path

from search.analysis import AnalysedRun
from search.config.plan import Plan
from search.config.sources import credit
from search.config.summary import data_summary, notices, resolved_spec, unseen
from search.config.warnings import warnings_on
from search.store.formats import EVALUATION, FORMAT
from search.store.identity import same_run
from search.store.inputs import write_inputs
from search.store.inventory import is_run
from search.store.locking import LOCK, locked, require_writable
from search.store.manifest import (
    DataSummary,
    InputNotices,
    Manifest,
    SplitSummary,
    StoredSpec,
)
from search.store.writer import RunWriter
from trainables.errors import InputError
from trainables.registry import CUSTOM

_PACKAGES = ("tripletune", "ray", "optuna", "numpy", "scipy", "numba", "pandas", "torch")


@contextmanager
def claim(path: Path, plan: Plan) -> Iterator[RunWriter]:
    """Lock a folder that is new or holds this run, and write the data. Refuse any other folder."""
    manifest, dataset = describe(plan), plan.dataset
    _require_apart(path, plan)
    same_run(path, manifest)  # Check first, because locking creates a file there.
    with locked(path):
        folder = RunWriter(path, manifest)
        folder.write_data(dataset, plan.split_table)
        images = dataset.images if plan.reads_images else None
        manifest.input = write_inputs(path, images, dataset.features, plan.files)
        yield folder


def check_folder(path: Path, plan: Plan) -> list[str]:
    """Raise the errors that `claim` would raise, without changing anything, and return notices."""
    _require_apart(path, plan)
    require_writable(path)
    with locked(path) if (path / LOCK).exists() else nullcontext():
        return RunWriter(path, describe(plan)).notices


def _require_apart(path: Path, plan: Plan) -> None:
    pilot = plan.pilot and Path(plan.pilot.summary.path)
    if pilot and not is_run(path) and path.resolve().is_relative_to(pilot.resolve()):
        raise InputError(
            f"{path}: lies within the pilot's folder, which is never changed. Choose another --out."
        )


def finished_run(folder: RunWriter) -> AnalysedRun | None:
    """Return the folder's run, if it has finished with the trials and options now asked for."""
    if not (folder.previous and folder.final_records):
        return None
    run, wanted = AnalysedRun(folder.path, folder.previous, folder.final_records), folder.manifest
    is_same = (
        run.search.refit == wanted.spec.search.refit
        and (run.search.diagnostics or not wanted.spec.search.diagnostics)
        and run.data.labels == wanted.data.labels
    )
    return run if is_same else None


def lost_fits(run: AnalysedRun, plan: Plan) -> list[str]:
    """Return the missing or damaged files of a finished run that only a refit can recreate."""
    never_made = plan.dataset.has_classes and EVALUATION not in run.manifest.checksums.sources
    return [*run.lost_fits(), EVALUATION] if never_made else run.lost_fits()


def default_folder(plan: Plan, own_data: bool) -> Path:
    """Return runs/<space>. For the user's own data, the file's name and fingerprints are added.

    If a folder already holds this run with other images or without images, that folder is reused.
    """
    name, dataset = plan.spec.source.stem, plan.dataset
    if plan.pilot:
        name += "-continued"
    if not own_data:
        return Path("runs", name)
    if plan.spec.data.path:
        name += f"-{Path(plan.spec.data.path[0]).absolute().name.partition('.')[0]}"
    name += f"-{dataset.answers.fingerprint()[:8]}"
    marks = (f"-{part.fingerprint[:4]}" for part in (dataset.images, dataset.features) if part)
    folder = Path("runs", name + "".join(marks))
    for other in () if folder.exists() else sorted(folder.parent.glob(f"{glob.escape(name)}*")):
        with suppress(InputError):
            is_alike = re.fullmatch(r"(-\w{4}){0,2}", other.name.removeprefix(name))
            if is_alike and same_run(other, describe(plan)):
                return other
    return folder


def describe(plan: Plan) -> Manifest:
    """Return the run.json of a plan's run before it has scored its test split."""
    dataset, rows = plan.dataset, plan.dataset.rows
    return Manifest(
        format=FORMAT,
        status="running",
        source=str(plan.spec.source.absolute()),
        spec=StoredSpec(**resolved_spec(plan)),
        data=DataSummary(**data_summary(plan), credit=credit(plan.spec.data)),
        files={name: hashlib.sha256(content).hexdigest() for name, content in plan.files.items()},
        modules={
            file: hashlib.sha256(b"\n".join(source.splitlines())).hexdigest()
            for sources in plan.modules.values()
            for file, source in sources.items()
        },
        split=SplitSummary(fingerprint=plan.split.fingerprint(), unseen=unseen(plan)),
        pilot=plan.pilot.summary if plan.pilot else None,
        seed=plan.search.seed,
        versions=_versions(plan),
        earlier=[],
        left_out={variant.name: reason for variant, reason in plan.left_out.items()},
        warnings=warnings_on(plan),
        data_notices=notices(plan),
        from_inputs=InputNotices(
            notices=[*rows.notes, *dataset.notices],
            warnings=list(rows.warnings),
            reversal=rows.reversal,
        ),
        test_scorings=0,
        tested_trials=[],
        notices=[],
    )


def _versions(plan: Plan) -> dict[str, str]:
    packages, features = list(_PACKAGES), plan.dataset.features
    packages += ["torchvision", "pillow"] if plan.dataset.images else []
    packages += ["transformers"] if features and features.model else []
    estimators = (name for variant in plan.variants for name in variant.values(CUSTOM.ESTIMATOR))
    custom = [re.split("[.:]", str(name))[0] for name in estimators]
    missing = dict.fromkeys(["python", *packages], "not installed")
    return missing | installed_versions([*packages, *custom])


def installed_versions(packages: Iterable[str]) -> dict[str, str]:
    """Return the versions of Python, and of those packages that are installed."""
    versions = {"python": platform.python_version()}
    for package in packages:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
