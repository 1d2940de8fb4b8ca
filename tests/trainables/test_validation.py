"""A configuration's cross-validation step by step, against fits of each fold on its own."""

from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import QUERIES, simulated_answers
from trainables.contract import Folds
from trainables.registry import FAMILIES
from trainables.stats.metrics import accuracy, log_loss
from trainables.validation import Task, Validation

TABLE = {"encoder": "table", "views": 2, "epochs": 3}


def task_of(family, configuration, query="anchored", folds=3):
    answers = simulated_answers(query=query, objects=10, workers=4, answers=600)
    held_out = [np.arange(600) % 4 == fold for fold in range(folds)]
    return Task(FAMILIES[family], configuration, 5, Folds(answers, held_out))


def to_the_end(validation):
    results = [validation.step()]
    while not validation.done:
        results.append(validation.step())
    return results


@pytest.mark.parametrize("query", QUERIES)
def test_folds_that_are_still_to_come_count_as_guessed(query):
    task = task_of("crowdste", {"dim": 2}, query)
    scored = []
    for fold in range(3):
        model, _ = task.family.fit_model(task.configuration, task.folds.training(fold), task.seed)
        held_out = task.folds.validation(fold)
        scored.append(model.log_probabilities(held_out.triplets, held_out.worker))
    guessed = np.full_like(scored[0], -np.log(scored[0].shape[1]))
    results = to_the_end(Validation(task, "cpu"))
    assert [result["fold"] for result in results] == [1, 2, 3]
    for count, result in enumerate(results, 1):
        whole = np.concatenate([*scored[:count], *[guessed] * (3 - count)])
        assert result["val_log_loss"] == pytest.approx(log_loss(whole), abs=1e-4)
        assert result["val_accuracy"] == pytest.approx(accuracy(whole), abs=0.005)
        so_far = log_loss(np.concatenate(scored[:count]))
        assert result["log_loss_so_far"] == pytest.approx(so_far, abs=1e-4)


def test_it_goes_on_from_a_checkpoint_of_any_step_as_if_it_had_not_stopped():
    task = task_of("multiview", TABLE, folds=2)
    whole, validation = to_the_end(Validation(task, "cpu")), Validation(task, "cpu")
    assert [(step["fold"], step["epoch"]) for step in whole] == [
        (fold, epoch) for fold in (1, 2) for epoch in (1, 2, 3)
    ]
    for step in whole:
        assert validation.step() == step
        for _ in range(2):  # A trial may be paused again before its next step.
            validation = Validation(task, "cpu", validation.checkpoint())
    assert validation.done
    assert validation.step()["val_log_loss"] == whole[-1]["val_log_loss"]


def test_scores_of_another_configuration_are_not_taken_over():
    task = task_of("crowdste", {"dim": 1})
    (first := Validation(task, "cpu")).step()
    other = replace(task, configuration={"dim": 3})
    resumed = Validation(other, "cpu", first.checkpoint())
    assert to_the_end(resumed) == to_the_end(Validation(other, "cpu"))


@pytest.mark.parametrize(("change", "epoch"), [({"learning_rate": 0.1}, 2), ({"dim": 3}, 1)])
def test_weights_pass_to_another_configuration_only_if_they_have_its_shape(change, epoch):
    task = task_of("multiview", TABLE | {"dim": 1, "learning_rate": 0.01}, folds=1)
    (first := Validation(task, "cpu")).step()
    other = replace(task, configuration=task.configuration | change)
    assert Validation(other, "cpu", first.checkpoint()).step()["epoch"] == epoch


def test_a_fit_that_fails_raises_its_reason():
    with pytest.raises(RuntimeError, match="the encoder resnet18 needs images"):
        Validation(task_of("multiview", {}), "cpu").step()
