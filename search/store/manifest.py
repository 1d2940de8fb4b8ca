"""The content of run.json, and the identity of a run that it fixes."""

import hashlib
import json
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from search.config.plan import Plan
from search.config.sources import home, whole_paths
from search.config.space import parse_space, space_document, variants_of
from search.config.spec import SearchSpec, SplitSpec
from search.config.summary import data_summary, unseen
from search.config.warnings import warnings_on
from search.store.formats import FORMAT, MANIFEST, read_stored
from search.store.inventory import is_run
from trainables.data.sources import colour_mnist, named_sets
from trainables.errors import InputError

Manifest = dict[str, Any]

_PACKAGES = ("tripletune", "ray", "optuna", "numpy", "scipy", "numba", "pandas", "torch")
_IMAGE_PACKAGES = ("torchvision", "pillow")
_KEYS = (
    "status",
    "spec",
    "data",
    "versions",
    "earlier",
    "test_scorings",
    "tested_trials",
    "notices",
)


def read_manifest(path: Path) -> Manifest:
    """Return the run.json of the run in the folder `path`."""
    if not is_run(path):
        raise InputError(f"{path}: not a run folder. Give the folder that a search wrote.")
    return read_stored(path / MANIFEST, _KEYS)


def resolved_spec(plan: Plan) -> dict[str, Any]:
    """Return the space with every default and whole paths, from which the plan can be remade."""
    data = plan.data.model_dump(exclude=plan.data.in_memory, exclude_none=True)
    if plan.data.path:
        data["path"] = [str(home(path).absolute()) for path in plan.data.path]
    data |= whole_paths(plan.data)
    return {
        "data": data,
        "split": plan.split_spec.model_dump(),
        "space": space_document(plan.space),
        "search": plan.search.model_dump() | {"trials": plan.budget},
        "resources": plan.resources.model_dump(),
    }


def describe(plan: Plan) -> Manifest:
    """Return the run.json of a plan's run before it has scored its test split."""
    packages = _PACKAGES + (_IMAGE_PACKAGES if plan.dataset.images else ())
    packages += ("transformers",) * bool(plan.dataset.features and plan.dataset.features.model)
    versions = {package: _version(package) for package in packages}
    return {
        "format": FORMAT,
        "status": "running",
        "source": str(plan.source.absolute()),
        "spec": resolved_spec(plan),
        "data": data_summary(plan) | {"credit": _credit(plan)},
        "files": {
            name: hashlib.sha256(content).hexdigest() for name, content in plan.files.items()
        },
        "split": {"fingerprint": plan.split.fingerprint(), "unseen": unseen(plan)},
        "seed": plan.search.seed,
        "versions": {"python": platform.python_version()} | versions,
        "earlier": [],
        "test_scorings": 0,
        "tested_trials": [],
        "notices": [],
        "warnings": warnings_on(plan),
        "left_out": {variant.name: reason for variant, reason in plan.left_out.items()},
    }


def earlier(stored: Manifest, current: Manifest, asked: int) -> list[dict[str, Any]]:
    """Record how the `asked` trials so far were searched, if the next ones will differ in that."""

    def method(manifest: Manifest) -> dict[str, Any]:
        search = manifest["spec"]["search"]
        return {key: search[key] for key in ("sampler", "pruner")} | {
            "versions": manifest["versions"]
        }

    changed = asked and method(stored) != method(current)
    return [*stored["earlier"], *([{"before_trial": asked} | method(stored)] if changed else [])]


def differences(stored: Manifest, wanted: Manifest) -> list[str]:
    """Say how two runs differ in identity, with a phrase for each difference."""
    old, new = _identity(stored), _identity(wanted)
    found = [
        f"{key} is {_text(new.get(key))} here and {_text(old.get(key))} there"
        for key in old | new
        if old.get(key) != new.get(key)
    ]
    if not found and stored.get("files", {}) != wanted["files"]:
        found.append("a file that the space names has changed")
    before, now = (each["data"].get("features", {}) for each in (stored, wanted))
    if before.get("fingerprint") != now.get("fingerprint"):
        found.insert(0, "the features differ")
    elif before.get("revision") not in (None, now.get("revision")):
        found.insert(0, f"the features are from another version of {before['model']}")
    if stored["data"].get("images") != wanted["data"].get("images") and _reads_images(wanted):
        found.insert(0, "the images or their size differ")
    if stored["data"]["fingerprint"] != wanted["data"]["fingerprint"]:
        found.insert(0, "the answers differ")
    elif not found and stored["split"]["fingerprint"] != wanted["split"]["fingerprint"]:
        found.append("the columns that the split uses differ")
    return found


def _reads_images(manifest: Manifest) -> bool:
    """Say whether a model learns from the images. Otherwise they are only shown, and may change."""
    variants = variants_of(parse_space(manifest["spec"]["space"], []))
    return any(variant.reads_images for variant in variants)


def _credit(plan: Plan) -> str | None:
    if plan.data.dataset:
        return named_sets.CREDIT
    if isinstance(plan.data.simulate, colour_mnist.ColourMnist):
        return colour_mnist.CREDIT
    return "Simulated by tripletune; no person gave these answers." if plan.data.simulate else None


def _identity(manifest: Manifest) -> dict[str, Any]:
    """Return the keys that make a run, parsed anew so that a newer key stands at its default."""
    spec = manifest["spec"]
    search = SearchSpec.model_validate(spec["search"])
    sections = {
        "split": SplitSpec.model_validate(spec["split"]).model_dump(),
        "search": search.model_dump(include={"metric", "select", "seed", "skip_slow"}),
    }
    for family, settings in space_document(parse_space(spec["space"], [])).items():
        sections[f"space.{family}"] = settings
    return {f"{name}.{key}": value for name in sections for key, value in sections[name].items()}


def _text(value: Any) -> str:
    return "absent" if value is None else json.dumps(value, ensure_ascii=False).replace('"', "")


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
