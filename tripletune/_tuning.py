"""`trainable`, for users who run Ray Tune themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from search.config.sources import fetch_files, load_dataset, own_test_rows
from search.config.splitting import on_adaptive, resolved, split_of
from search.config.user_code import find_modules
from trainables.contract import Folds
from trainables.data.readers.rows import notices_on
from trainables.errors import InputError
from trainables.validation import Task
from tripletune._inputs import Source, as_document
from tripletune._notices import notify
from tripletune._searching import spec_of
from tripletune._settings import DEFAULT_VARIANT, inputs_of, seed_of, variant_for


def trainable(
    answers: Source,
    *,
    folds: int | None = None,
    test: float | Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
    seed: int = 0,
    **data: Any,
) -> type:
    """Return a Ray Tune trainable that cross-validates one configuration in each trial.

    A trial's config holds the keyword arguments of `TripletEmbedding`, and its fits use a GPU if
    Tune assigns one. A trial reports `val_log_loss` and `val_accuracy` after each fold, or after
    each epoch for a neural network. Folds that have not run yet are scored at chance, so that a
    trial that was stopped after an easy fold cannot win. This function does not start Ray.

    Trials save checkpoints. Pass `CheckpointConfig(num_to_keep=1)` to Tune to save disk space.

    Parameters
    ----------
    answers
        Anything that `read_answers` takes or returns, including any images and features.
    folds, test, by
        The keys of a search space's `split` block. By default, a fifth of the answers is set aside
        as a test set, and the rest is split into five folds by triplet. Trials never receive the
        test set. `search` makes the same split.
    seed
        The seed of the split.
    **data
        Keys of the `data` block, as for `read_answers`.

    Examples
    --------
    >>> import tripletune as tt
    >>> from ray import tune
    >>> answers = tt.simulate(objects=12, answers=2000).answers
    >>> issubclass(tt.trainable(answers, folds=3), tune.Trainable)
    True
    """
    from ray import tune

    from search.study.scoring import validation_folds
    from trainables.tune import TripletTrainable

    keys = {"split.folds": folds, "split.test": test, "split.by": by, "search.seed": seed}
    changes = [(key.split("."), as_document(keys[key])) for key in keys if keys[key] is not None]
    spec, frame = spec_of(answers, {"crowdste": {}}, changes, data)
    if spec.faults:
        raise InputError(*spec.faults)
    dataset, split = load_dataset(spec, frame), spec.split
    dataset.require_direction()
    if test is None and (own := own_test_rows(spec.data)):
        split = split.model_copy(update={"test": own})
    split, notices = resolved(dataset, split, spec.search.seed, embeds_unseen=False)
    dealt = split_of(dataset, split, spec.search.seed)
    notices += on_adaptive(dataset, dealt)
    notify([*dataset.rows.warnings, *notices_on(dataset.rows), *dataset.notices, *notices])
    sent = validation_folds(dataset.answers, dealt)
    inputs = inputs_of(dataset, Folds(sent.answers, sent.held_out, sent.left_out))
    task_of = partial(_task, Path("trainable").absolute())
    made: type = tune.with_parameters(TripletTrainable, folds=inputs, task_of=task_of)
    return made


def _task(source: Path, config: Mapping[str, Any], folds: Folds) -> Task:
    """Turn a trial's config into a task. Files that it names are also sought beside `source`."""
    variant = variant_for(config.get("variant", DEFAULT_VARIANT), config, folds)
    files, modules = fetch_files([variant], source), find_modules([variant], source)
    if files or modules:  # Otherwise keep the same `folds` object, which keys the fits' caches.
        folds = replace(folds, files=files, modules=modules)
    seed = seed_of(config.get("random_state", 0))
    return Task(variant.family, variant.configuration({}), seed, folds)
