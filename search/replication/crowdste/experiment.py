"""The Crowd-STE paper's experiment on this machine's cores."""

from functools import partial
from pathlib import Path

import pandas as pd

from search.config import document
from search.config.plan import Plan
from search.config.space import parse_space
from search.config.summary import source_of
from search.engine import allowance
from search.errors import RunError
from search.pipeline import memory
from search.pipeline.folders import describe
from search.replication import folder, markdown
from search.replication.crowdste import protocol, published, tables
from search.replication.crowdste.protocol import CELLS, TABLE_2, TABLE_3, Experiment
from trainables.data.questions import Questions
from trainables.errors import InputError, counted, listing

_LEAST_TRIPLETS = 40


def run_experiment(plan: Plan, repeats: int, out: Path | None) -> None:
    dataset, data, described = plan.dataset, plan.spec.data, describe(plan).to_json()
    answers, questions = dataset.answers, Questions.of(dataset.answers)
    if plan.reads_images or plan.reads_features or len(questions) < _LEAST_TRIPLETS:
        raise InputError(
            f"{plan.spec.source}: the experiment needs models without an image encoder or "
            f"features, and answers to {_LEAST_TRIPLETS} triplets or more. There are "
            f"{len(questions):,}."
        )
    resources, of_memory = memory.require(plan)
    truth = (
        protocol.truth_of(answers.objects, dataset.labels or ()) if dataset.has_classes else None
    )
    experiment = Experiment(answers, truth, protocol.grid_of(plan.variants), plan.search.seed)
    identity = {key: described["data"].get(key) for key in ("fingerprint", "labels")}
    identity |= {"space": described["spec"]["space"], "seed": plan.search.seed}
    name = "simulated" if data.simulate else data.dataset or identity["fingerprint"][:8]
    out = out or Path("runs", f"{plan.spec.source.stem}-{name}")
    heading = [
        f"Answers: {source_of(plan)}. {len(answers):,} answers to {len(questions):,} triplets."
    ]
    if (most := int(questions.votes().sum(axis=1).max())) < (u := max(CELLS)[0]):
        heading.append(
            f"No triplet has more than {counted(most, 'answer')}, so keeping up to u = {u} answers "
            "per triplet keeps them all."
        )
    tasks = {
        f"u{u}-r{r}-{repeat}": {"u": u, "r": r, "repeat": repeat}
        for repeat in range(repeats)
        for u, r in CELLS
    }

    with folder.claimed(out, identity, {key: described[key] for key in ("data", "versions")}):
        print(*heading, *of_memory, sep="\n")
        work = partial(protocol.fit_grid, experiment)
        fits = folder.complete(out, work, tasks, resources.slots or allowance.cores(), "Repeats")
        if fits["error"].notna().all():
            raise RunError(f"No fit succeeded. The first error: {fits['error'].iloc[0]}.")
        by_name, body = _tables(fits, plan, repeats)
        folder.write_tables(out, by_name, heading, body)


def _tables(
    fits: pd.DataFrame, plan: Plan, repeats: int
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Return the tables by their files' names, and the paragraphs that present them."""
    data = plan.spec.data
    datasets = (data.dataset,) if data.dataset else published.DATASETS
    summary = tables.summarised(tables.selected(fits, plan.variants))
    summary = tables.with_published(summary.assign(simulated=bool(data.simulate)), datasets)
    body = [
        *differences(plan),
        f"Our figures are means of {counted(repeats, 'repeat')} ± their standard errors, with the "
        f"variant that was selected most often. {(~fits['converged']).sum():,} of {len(fits):,} "
        f"fits reached max_iterations, and {fits['error'].notna().sum():,} failed. "
        f"{markdown.MISSING} marks a published figure that our copy of the paper does not give "
        "reliably.",
    ]
    by_name = {}
    for number, cells, varied in ((2, TABLE_2, "r"), (3, TABLE_3, "u")):
        table = by_name[f"table{number}"] = pd.DataFrame(cells, columns=["u", "r"]).merge(summary)
        body += tables.as_markdown(table, number, varied, datasets)
    return by_name, body


def differences(plan: Plan) -> list[str]:
    """Say how a plan's data and grid differ from the paper's."""
    data = plan.spec.data
    if data.dataset:
        said = f"The published figures and ours are both from the {data.dataset.title()} set. "
        said += "The subsets for training and validation are our own draw."
        if keys := [*data.reading_keys, *(["objects"] if data.objects else [])]:
            changed = listing(f"data.{key}" for key in keys)
            said += f" Our answers or labels may differ from the paper's through {changed}."
    else:
        said = (
            f"The data differ. Our answers are {'simulated' if data.simulate else 'your own'}, and "
            "the published figures are from people's answers about the paper's Food and Scene "
            "images, so the two are not scores on the same data. --set data.dataset=food, or "
            "scene, runs on the paper's answers."
        )
    paper = parse_space(document.load(document.shipped_spaces()["paper"], [])["space"], [])
    changes = []
    for family, domains in (paper | plan.spec.space).items():
        if family in paper and family in plan.spec.space:
            other = (name for name, domain in domains.items() if domain != paper[family][name])
            changes += [f"space.{family}.{name}" for name in other]
        else:
            changes.append(f"space.{family}")
    return (
        [said, f"The grid differs from the paper's in {listing(changes)}."] if changes else [said]
    )
