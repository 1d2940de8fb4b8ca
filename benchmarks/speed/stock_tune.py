"""A search as Ray's documentation would write it: a Tune trial for each configuration.

    python -m benchmarks.speed.stock_tune SET POINTS.json RESULT.json

It fits the torch definition with torch's L-BFGS, with our initialisation and stopping rule.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.real_data import OUT, answers_file
from search.config.plan import make_plan
from search.config.spec import Resources
from search.engine.ray.local import LocalRay
from search.study.sampling import distribution
from search.study.scoring import validation_folds
from trainables.contract import Folds
from trainables.crowdste.descent import MEMORY, TOLERANCE, WINDOW
from trainables.crowdste.problem import Problem
from trainables.crowdste.settings import Settings
from trainables.stats.metrics import log_loss


def torch_fit(problem: Problem, settings: Settings) -> np.ndarray:
    import torch

    from benchmarks.speed import autograd

    shapes, answers = problem.shapes(settings), problem.answers
    triplets, worker = torch.tensor(answers.triplets), torch.tensor(answers.worker)
    point = torch.tensor(problem.start(shapes, 0), dtype=torch.float32, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [point],
        max_iter=WINDOW,
        max_eval=10 * WINDOW,
        history_size=MEMORY,
        line_search_fn="strong_wolfe",
    )
    losses = []

    def closure() -> torch.Tensor:
        optimiser.zero_grad()
        loss = autograd.loss(point, shapes, answers.query, triplets, worker)
        loss.backward()
        losses.append(loss.item())
        return loss.detach()

    for _ in range(settings.max_iterations // WINDOW):
        before = optimiser.step(closure).item()
        if not before - min(losses) > TOLERANCE * before:
            break
    return point.detach().double().numpy()


def trial(config: dict, folds: Folds) -> dict[str, float]:
    settings, scores, seconds = Settings.of(config), [], []
    for fold in range(len(folds.held_out)):
        problem, held_out = Problem(folds.training(fold)), folds.validation(fold)
        import torch._dynamo  # noqa: F401  An optimiser imports it, which is no part of a fit.

        began = time.perf_counter()
        fitted = problem.model(torch_fit(problem, settings), settings)
        scores.append(fitted.log_probabilities(held_out.triplets, held_out.worker))
        seconds.append(time.perf_counter() - began)
    return {"loss": log_loss(np.concatenate(scores)), "seconds": sum(seconds)}


def main(name: str, points: str, target: str) -> None:
    plan = make_plan("crowdste", [str(answers_file(name))])
    domains = plan.spec.space["crowdste"]
    space = {key: distribution(domain) for key, domain in domains.items() if domain.size > 1}
    # A hyperparameter that a trial's variant lacks has no effect.
    unused = {key: domains[key].extremes[0] for key in space}
    given = json.loads(Path(points).read_text())
    with LocalRay().running(OUT / "stock-tune.log", Resources()) as ray:
        from ray import tune
        from ray.tune.search.optuna import OptunaSearch

        asked = [{key: each.get(key, unused[key]) for key in space} for each in given]
        results = tune.Tuner(
            tune.with_parameters(trial, folds=validation_folds(plan.dataset.answers, plan.split)),
            tune_config=tune.TuneConfig(
                search_alg=OptunaSearch(space, "loss", "min", points_to_evaluate=asked),
                num_samples=len(asked),
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=str(ray.scratch / "tune"), verbose=0),
        ).fit()
        seconds = [each.metrics["seconds"] for each in results]
    Path(target).write_text(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
