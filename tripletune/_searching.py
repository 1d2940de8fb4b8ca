"""`search`, which runs a hyperparameter search from Python."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from search.cli.options import takes_jobs
from search.config import document, tuners
from search.config.parsing import Spec, parse
from search.config.plan import plan_for, read_space
from search.config.summary import SIMULATED, resolved_spec
from search.pipeline.folders import default_folder
from search.pipeline.pilots import continued, open_pilot, split_keys
from search.pipeline.resuming import as_begun, stored_plan
from search.remote.child import run_in_child
from search.reporting.progress import progress_bar
from search.store.inventory import is_run
from trainables.data.readers.tables.frames import Frame
from trainables.errors import InputError
from trainables.registry import CUSTOM, FAMILIES
from tripletune._inputs import SOURCES, FileName, Source, as_document, as_path, with_answers
from tripletune._notices import notify
from tripletune._runs import Run, folder_of, load
from tripletune._settings import DEFAULT_VARIANT, hyperparameter_names, space_of

if TYPE_CHECKING:
    from optuna.pruners import BasePruner
    from optuna.samplers import BaseSampler


def search(
    answers: Source | None = None,
    space: FileName | Mapping[str, Any] | None = None,
    *,
    trials: int | Literal["auto"] | None = None,
    timeout: float | None = None,
    seed: int | None = None,
    sampler: "str | BaseSampler | None" = None,
    pruner: "str | BasePruner | None" = None,
    out: FileName | None = None,
    start_from: Run | FileName | None = None,
    address: FileName | None = None,
    overrides: Mapping[str, Any] | None = None,
    progress: bool | None = None,
    **data: Any,
) -> Run:
    """Search for the model that best predicts held-out answers, as `tripletune run` does.

    The search runs in a separate process, so it does not affect any use of Ray in this one. An
    interruption loses no finished trial. Repeating the call resumes the run, and a call with more
    `trials` extends it.

    Parameters
    ----------
    answers
        Anything that `read_answers` takes or returns. These answers replace any that the search
        space names.
    space
        The search space: the name of a built-in one such as `auto`, a YAML file, or a dict. The
        dict may hold the blocks of such a file, only the content of its `space` block, or the
        keyword arguments of one `TripletEmbedding`. The default is `crowdste`. If neither `answers`
        nor `space` is given, the run in `out` is resumed.
    trials, seed
        These override `search.trials` and `search.seed` in the search space. With `trials="auto"`,
        each variant is tuned until it stops improving.
    timeout
        A time limit in seconds, counted from the start of the first trial. After it no new trial
        starts, and the run finishes normally.
    sampler, pruner
        An Optuna sampler or pruner, as a name or an object. Each variant is tuned by its own copy
        of the object.
    out
        The run folder. The default is under runs/, and is named after the search space and the
        answers.
    start_from
        A pilot run to continue, as a `Run` or its folder. `answers` must then hold all batches,
        including the pilot's. The new run keeps the pilot's split, starts from its best trials, and
        reports the improvement over it.
    address
        The cluster to run on: its YAML file or its dashboard's URL. On a node of the cluster,
        `auto` or HOST:PORT also works. In a SLURM job, `slurm` uses all of the job's nodes.
    overrides
        Other keys of the search space to change, as with `--set`. An example is
        `{"split.by": "worker"}`.
    progress
        Whether to show a progress bar. By default it is shown in a notebook or a terminal.
    **data
        Keys of the `data` block, as for `read_answers`.

    Examples
    --------
    >>> import tripletune as tt
    >>> answers = tt.simulate(objects=12, workers=8, answers=1500).answers
    >>> settings = {"ability": {"choices": ["none", "scalar"]}, "dim": {"low": 1, "high": 3}}
    >>> run = tt.search(answers, {"crowdste": settings}, trials=6, out="runs/example")
    >>> run.leaderboard()["variant"].tolist()
    ['crowd-ste-s', 'ste']
    """
    cluster = None if address is None else str(address)
    if cluster is not None:
        takes_jobs(cluster)  # Raises InputError for an invalid address.
    if not isinstance(overrides, Mapping | None):
        raise InputError(f'overrides must be a dict such as {{"split.folds": 3}}, got {overrides}.')
    given: dict[str, Any] = {"trials": trials, "timeout": timeout, "seed": seed}
    given |= {"sampler": sampler, "pruner": pruner}
    keys = {
        **(overrides or {}),
        **{f"search.{key}": value for key, value in given.items() if value is not None},
    }
    objects = _tuner_objects(keys)
    keys |= {f"search.{key}": type(objects[key]).__name__ + tuners.OBJECT for key in objects}
    changes = [(key.split("."), value) for key, value in as_document(keys).items()]
    folder = None if out is None else as_path(out, "out")
    if answers is not None or space is not None or data:
        pilot = None if start_from is None else open_pilot(folder_of(start_from, "start_from"))
        changes = [*split_keys(pilot), *changes]
        spec, frame = spec_of(answers, "crowdste" if space is None else space, changes, data)
        plan = plan_for(spec, frame, objects=objects)
        plan = continued(plan, pilot) if pilot else plan
    elif folder and is_run(folder) and start_from is None:
        plan = replace(stored_plan(folder, changes), tuners=objects)
    else:
        raise InputError(
            "There is nothing to search. Give the answers or a search space that names a data set, "
            "or set out to the folder of a run to resume."
        )
    if folder is None:
        folder = default_folder(plan, own_data=answers is not None or bool(data))
        if isinstance(space, Mapping):  # A dict has no name, so add a hash of its content.
            text = json.dumps([resolved_spec(plan)[key] for key in ("space", "split")])
            folder = folder.with_name(f"{folder.name}-{zlib.crc32(text.encode()):08x}")
    plan = as_begun(plan, folder)

    def on_notice(notice: str) -> None:
        notify([] if notice == SIMULATED and (answers is not None or space is None) else [notice])

    with progress_bar(progress, "trials", plan.budget) as advance:
        run_in_child(plan, folder, cluster, on_notice, advance)
        run = load(folder)
        advance(
            count := len(run.trials()), count, f"selected {run._run.board.winner.proposal.variant}"
        )
    return run


def _tuner_objects(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Return the sampler and the pruner, if they are given as objects and not by name."""
    given = {key: keys.get(f"search.{key}") for key in tuners.CLASSES}
    objects = {key: value for key, value in given.items() if not isinstance(value, str | None)}
    for key, value in objects.items():
        base = f"Base{key.title()}"
        if not isinstance(value, getattr(import_module(f"optuna.{key}s"), base)):
            raise InputError(
                f"{key} must be a name, or an instance of optuna.{key}s.{base}, got {value!r}."
            )
    return objects


def spec_of(
    answers: Source | None,
    space: FileName | Mapping[str, Any],
    changes: Sequence[document.Change],
    data: Mapping[str, Any],
) -> tuple[Spec, Frame | None]:
    """Return the search space that a call describes, and its answers if they are a data frame."""
    faults, data = list[str](), as_document(data)
    if isinstance(space, Mapping):
        source, given = Path("space"), as_document(space)
        if given.keys() & {"variant", CUSTOM.ESTIMATOR, *hyperparameter_names()}:
            given = {"space": space_of(given.get("variant", DEFAULT_VARIANT), given)}
        elif given.keys() & FAMILIES.keys():
            given = {"space": given}
    else:
        source = document.locate(str(as_path(space, "space")))
        given = read_space(source, faults)
    for change in changes:
        document.put(given, *change)
    frame = None
    if isinstance(block := given.get("data") or {}, dict):
        if data.keys() & SOURCES:
            block = {key: value for key, value in block.items() if key not in SOURCES}
        given["data"], frame = with_answers(block | dict(data), answers)
    changes = [*changes, *((["data", key], value) for key, value in data.items())]
    try:
        spec = parse(source, given, changes, has_answers=frame is not None)
    except InputError as error:
        raise InputError(*faults, *error.faults) from None
    return spec.with_faults(faults), frame
