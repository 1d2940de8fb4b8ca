"""The multiview paper's simulated experiments, on this machine's GPU or cores."""

import hashlib
import json
from functools import partial
from pathlib import Path

import torch

from search.engine import allowance
from search.pipeline import memory
from search.pipeline.folders import installed_versions
from search.replication import folder
from search.replication.multiview import protocol, tables
from search.replication.multiview.recipe import FAMILY, Recipe
from trainables.contract import Size
from trainables.data.sources.colour_mnist import CREDIT
from trainables.devices import gpu_fault
from trainables.errors import InputError, counted, listing

#: The number of parallel fits under `gpus: auto`. One fit to these small images leaves most of a
#: GPU idle.
_FITS_ON_A_GPU = 4
_PACKAGES = ("tripletune", "numpy", "scikit-learn", "torch", "torchvision", "mlxtend")
_DIFFERENCES = (
    "The data differ. The digits, their exact colours and the triplets are our own draw, so our "
    "figures and the published ones are not scores on the same test set. The training recipe is "
    "also ours, and was tuned on a third set of digits.",
    "We do not have the paper's human answers, so its Tables 4, 5 and 7 are not repeated. The "
    "paper's entropy ablation was on people, and ours is on simulated workers.",
)


def run_experiment(recipe: Recipe, repeats: int, out: Path | None) -> None:
    tasks = {
        f"setting{setting}-views{views}{'-entropy' * entropy}-{seed}": (
            {"setting": setting, "views": views, "entropy": entropy, "seed": seed}
        )
        for seed in range(repeats)
        for setting in recipe.settings
        for views, entropy in protocol.MODELS
    }
    device, notices = choose_device(recipe)
    processes = min(count_processes(recipe, device), len(tasks))
    heading = [
        f"{CREDIT} Training and test each have {recipe.simulation.objects:,} images and "
        f"{recipe.simulation.answers:,} answers."
    ]
    about = {"credit": CREDIT, "changes": recipe.changes, "versions": installed_versions(_PACKAGES)}

    out = out or _default_folder(recipe)
    with folder.claimed(out, recipe.identity, about):
        schedule = (
            f"{counted(len(tasks), 'fit')}: {counted(len(recipe.settings), 'simulation setting')}, "
            f"{len(protocol.MODELS)} models and {counted(repeats, 'seed')}. They run {processes} "
            f"at a time on the {'GPU' if device == 'cuda' else 'CPU'}."
        )
        print(*heading, *notices, schedule, sep="\n", flush=True)
        work = partial(protocol.fit_and_score, recipe, device)
        fits = folder.complete(out, work, tasks, processes, "Fits")
        by_name = {
            "table3": tables.table_3(fits),
            "table6": tables.table_6(fits),
            "ablation": tables.ablation(fits),
        }
        body = [*_DIFFERENCES]
        if recipe.changes:
            body.append(f"--set changed the experiment: {listing(recipe.changes)}.")
        body.append(f"Our figures are means of {counted(repeats, 'seed')} ± their standard errors.")
        folder.write_tables(out, by_name, heading, body + tables.as_markdown(by_name))


def choose_device(recipe: Recipe) -> tuple[str, list[str]]:
    """Return the device to fit on, and a notice if this machine has a GPU that does not work."""
    if (gpus := recipe.resources.gpus) == 0:
        return "cpu", []
    if not (fault := gpu_fault(convolutions=True)):
        return "cuda", []
    if gpus != "auto":
        raise InputError(f"--set resources.gpus={gpus:g}: no GPU works ({fault}). Set it to 0.")
    return "cpu", [f"The GPU does not work: {fault}"] if torch.cuda.is_available() else []


def count_processes(recipe: Recipe, device: str) -> int:
    """Return how many fits the cores, the memory, the GPU and `resources.slots` allow at a time."""
    resources, size = recipe.resources, Size(recipe.simulation.objects, workers=0)
    needed = FAMILY.cost(recipe.configuration(recipe.settings[0]), size).memory + memory.PROCESS
    limits = [allowance.cores() / resources.cpus, memory.USABLE_SHARE * allowance.memory() / needed]
    if resources.slots:
        limits.append(resources.slots)
    if device == "cuda":
        limits.append(_FITS_ON_A_GPU if resources.gpus == "auto" else 1 / resources.gpus)
    return max(int(min(limits)), 1)


def _default_folder(recipe: Recipe) -> Path:
    """Give a changed recipe its own folder, so that a quick trial does not block the full run."""
    digest = hashlib.sha256(json.dumps(recipe.identity, sort_keys=True).encode()).hexdigest()
    return Path("runs", f"paper-multiview-{digest[:8]}" if recipe.changes else "paper-multiview")
