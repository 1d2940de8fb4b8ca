"""Summaries of a plan: counts for programs, and sentences for people."""

import hashlib
import json
import math
from collections import Counter
from typing import Any

import numpy as np

from search.config.domains import Choices, SameAs
from search.config.plan import PilotSummary, Plan
from search.config.sources import home, whole_paths
from search.config.space import family_of, space_document
from search.config.spec import OwnRows
from search.config.splitting import CHAINS, on_adaptive
from search.config.suiting import notices_on_left_out
from search.errors import one_line
from trainables.data.answers import Answers
from trainables.data.readers.layouts import MOST_WORKERS_PER_ANSWER
from trainables.data.readers.rows import Rows, notices_on
from trainables.data.sources.named_sets import CREDIT
from trainables.data.splits import TEST
from trainables.errors import counted, listing

SIMULATED = "These answers are simulated. Pass your own with --data FILE."


def reading_summary(answers: Answers, rows: Rows) -> dict[str, Any]:
    summary: dict[str, Any] = {
        "query": answers.query,
        "answers": len(answers),
        "objects": len(answers.objects),
        "workers": len(answers.workers),
        "skipped": rows.skipped,
        "filtered": rows.filtered,
        "excluded_workers": rows.excluded,
        "layout": rows.layout,
        "fingerprint": answers.fingerprint(),
    }
    some: dict[str, Any] = {"questions": rows.questions, "stray_rows": list(rows.strays)}
    some |= {"chain_split": rows.chain_split}
    some |= {"question": rows.asked} if rows.asked != "more_alike" else {}
    return summary | {key: value for key, value in some.items() if value}


def data_summary(plan: Plan) -> dict[str, Any]:
    summary = reading_summary(plan.dataset.answers, plan.dataset.rows)
    summary["simulated"] = plan.spec.data.simulate is not None
    if kinds := plan.dataset.integer_ids:
        summary["integer_ids"] = kinds
    if images := plan.dataset.images:
        summary["images"] = {"size": images.size, "fingerprint": images.fingerprint}
    if features := plan.dataset.features:
        summary["features"] = features.origin
    if labels := plan.dataset.labels:
        fingerprint = hashlib.sha256(json.dumps(labels).encode()).hexdigest()
        summary["labels"] = {"classes": len(plan.dataset.classes), "fingerprint": fingerprint}
    for key in ("attributes", "participants"):
        if (table := getattr(plan.dataset, key)).size:
            fingerprint = hashlib.sha256(table.to_csv(lineterminator="\n").encode()).hexdigest()
            summary[key] = {"columns": list(table), "fingerprint": fingerprint}
    return summary


def resolved_spec(plan: Plan) -> dict[str, Any]:
    """Return the search space with all defaults and absolute paths, to rebuild the plan from."""
    spec = plan.spec
    data = spec.data.model_dump(exclude=spec.data.in_memory, exclude_none=True)
    if spec.data.path:
        data["path"] = [str(home(path).absolute()) for path in spec.data.path]
    return {
        "data": data | whole_paths(spec.data),
        "split": spec.split.model_dump(),
        "space": space_document(spec.space),
        "search": spec.search.model_dump()
        | ({} if spec.search.is_race else {"trials": plan.budget}),
        "resources": spec.resources.model_dump(),
    }


def unseen(plan: Plan) -> dict[str, dict[str, int]]:
    """Count the workers and objects that are scored by a fit whose training answers lack them."""
    answers, split = plan.dataset.answers, plan.split
    per_worker, per_object = answers.per_worker(), answers.per_object()

    def count(parts: list[int]) -> dict[str, int]:
        workers, objects = np.zeros(len(per_worker), bool), np.zeros(len(per_object), bool)
        for part in parts:
            scored, unused = answers.take(split.scored(part)), answers.take(~split.training(part))
            workers |= (scored.per_worker() > 0) & (unused.per_worker() == per_worker)
            objects |= (scored.per_object() > 0) & (unused.per_object() == per_object)
        return {"workers": int(workers.sum()), "objects": int(objects.sum())}

    return {"validation": count(list(range(plan.split.folds))), "test": count([TEST])}


def dimension_limits(plan: Plan) -> tuple[int, int]:
    """Return an upper bound on the dimensions that the answers determine, and the most searched.

    A connected component of n objects needs on the order of n ln n answers for each dimension, and
    noisy answers need far more. The bound does not apply to an image encoder or a mapping of
    features, because their weights are shared by all objects.
    """
    sizes = np.bincount(plan.dataset.answers.groups())
    bound = int(plan.split.training(0).sum() / (sizes * np.log(sizes)).sum())
    asked = (
        math.prod(
            max(map(int, variant.values(setting.name)), default=1)
            for setting in variant.family.settings
            if setting.coordinates
        )
        for variant in plan.variants
        if not variant.all_embed_new
    )
    return bound, max(asked, default=0)


def shortfall(plan: Plan) -> str | None:
    """Explain why the largest models are too large for the answers, if that is certain."""
    bound, asked = dimension_limits(plan)
    if bound >= asked:
        return None
    objects = int(np.bincount(plan.dataset.answers.groups()).max())
    if bound >= objects:
        return (
            f"{objects:,} connected objects span at most {objects - 1:,} dimensions, and the "
            f"search space goes up to {asked:,}"
        )
    most = counted(asked, "dimension")
    return f"the search space goes up to {most}, which these answers cannot determine"


def source_of(plan: Plan) -> str:
    if plan.spec.data.dataset:
        return f"{plan.spec.data.dataset}, by {CREDIT.removesuffix('.')}"
    if plan.spec.data.simulate:
        return "a simulated crowd, not real people"
    return listing(plan.spec.data.path, 5) if plan.spec.data.path else "a data frame"


def counts_line(answers: Answers, rows: Rows) -> str:
    questions = f" from {counted(rows.questions, 'question')}" if rows.questions else ""
    return (
        f"{counted(len(answers), answers.query.replace('_', '-') + ' answer')}{questions}, "
        f"{counted(len(answers.objects), 'object')}, {counted(len(answers.workers), 'worker')}"
    )


def layout_lines(rows: Rows) -> list[str]:
    example = [f"        {rows.example}"] if rows.example else []
    return [f"Layout  {rows.layout}", *example] if rows.layout else []


def overview(plan: Plan) -> list[str]:
    answers, split, search = plan.dataset.answers, plan.split, plan.search
    rows = plan.dataset.rows
    images, labels = plan.dataset.images, plan.dataset.classes
    known = [f"images at {images.size} x {images.size} pixels"] if images else []
    known += [counted(len(labels), "label")] if labels else []
    if features := plan.dataset.features:
        made = f" of the {features.reads}, by {features.model}" if features.model else ""
        known.append(counted(features.vectors.shape[1], "feature") + made)
    tables = {"objects": plan.dataset.attributes, "workers": plan.dataset.participants}
    known += [f"{noun}' {listing(table, 5)}" for noun, table in tables.items() if table.size]
    folds = "a single hold-out" if split.folds == 1 else counted(split.folds, "fold")
    limit = f", for at most {search.timeout:,g} s" if search.timeout else ""
    return [
        f"Data    {source_of(plan)}",
        f"        {counts_line(answers, rows)}",
        *([f"        {one_line('; '.join(known))}"] if known else []),
        *layout_lines(rows),
        f"Split   by {plan.unit}: {folds}, {counted(int(split.scored(TEST).sum()), 'test answer')}",
        *([_pilot_line(plan.pilot.summary)] if plan.pilot else []),
        f"Search  {'up to ' if search.is_race else ''}{counted(plan.budget, 'trial')} of "
        f"{counted(len(plan.variants), 'variant')}"
        f"{limit}; sampler {search.sampler}, pruner {search.pruner}, seed {search.seed}",
    ]


def _pilot_line(pilot: PilotSummary) -> str:
    return (
        f"Pilot   {one_line(pilot.path)}: keeps the split of its "
        f"{counted(pilot.answers, 'answer')}, and starts from its best trials"
    )


def notices(plan: Plan) -> list[str]:
    """List what the user should know about the plan before trusting its result."""
    return [*_about_data(plan), *_about_split(plan), *_about_space(plan), *_about_budget(plan)]


def _about_data(plan: Plan) -> list[str]:
    answers = plan.dataset.answers
    found = [*notices_on(plan.dataset.rows), *plan.dataset.notices, *about_workers(answers)]
    if lack := shortfall(plan):
        found.append(f"Too few answers for the largest models: {lack}. Expect small models to win.")
    found += notices_on_left_out(plan.left_out)
    if plan.dataset.features and not plan.reads_features:
        found.append(
            "No variant of this search space uses the features. Try the search space auto."
        )
    if plan.dataset.labels and not plan.dataset.has_classes:
        found.append(
            "The labels are all the same or all different, so the models are not scored on them."
        )
    spellings = Counter(label.casefold() for label in plan.dataset.classes)
    if alike := sorted(label for label in plan.dataset.classes if spellings[label.casefold()] > 1):
        found.append(
            f"These labels differ in letter case only, but count as different: {listing(alike)}."
        )
    return found + (about_groups(answers) if not plan.all_embed_new else [])


def about_workers(answers: Answers) -> list[str]:
    if len(answers.workers) <= MOST_WORKERS_PER_ANSWER * len(answers):
        return []
    return [
        f"The worker column differs on nearly every row ({len(answers.workers):,} values in "
        f"{len(answers):,} answers), so it probably names answers or tasks and not workers. "
        "Name the right column in data.columns.worker."
    ]


def about_groups(answers: Answers) -> list[str]:
    if (groups := int(answers.groups().max()) + 1) == 1:
        return []
    return [
        f"The objects form {groups:,} connected components: no triplet links one to another. "
        "Distances between components mean nothing."
    ]


def _about_split(plan: Plan) -> list[str]:
    split, found = plan.split, on_adaptive(plan.dataset, plan.split)
    for part, counts in unseen(plan).items():
        if plan.all_embed_new:
            del counts["objects"]
        if missing := [counted(count, name[:-1]) for name, count in counts.items() if count]:
            but = " Image encoders can still embed the objects." if plan.reads_images else ""
            if plan.reads_features:
                but += " Variants with features can still embed the objects."
            found.append(
                f"The {part} answers include {' and '.join(missing)} with no training answers, "
                f"which the models treat as average.{but if counts.get('objects') else ''}"
            )
    if plan.dataset.rows.chain_split and plan.spec.split.by == "triplet":
        found.append(
            f"{CHAINS} A split by triplet breaks up the chains, so its scores are too optimistic. "
            "split.by: auto keeps each chain together."
        )
    if isinstance(plan.spec.split.test, OwnRows):
        test, unit = split.fold == TEST, plan.unit
        known = np.isin(split.cluster[test], split.cluster[~test])
        if plan.spec.split.by == "object":
            triplets, unit = plan.dataset.answers.triplets, "three objects"
            known = np.asarray(np.isin(triplets[test], triplets[~test]).all(axis=1))
        if shared := int(known.sum()):
            found.append(
                f"{shared:,} of your test rows share their {unit} with rows that are trained on."
            )
    return found


def _about_space(plan: Plan) -> list[str]:
    """Return notices on constants that have no effect.

    Unused ranges get no notice, because the built-in search spaces have some.
    """
    variants = [*plan.variants, *plan.left_out]
    return [
        f"space.{name}.{setting.name} has no effect with the other hyperparameters as they are."
        for name, domains in plan.spec.space.items()
        for setting in family_of(name, domains).settings
        if isinstance(domain := domains[setting.name], Choices)
        and domain.size == 1
        and setting.default not in domain
        and SameAs(setting.name) not in domains.values()
        and not any(row.block == name and row.values(setting.name) for row in variants)
    ]


def _about_budget(plan: Plan) -> list[str]:
    if plan.budget < len(plan.variants):
        return [
            f"{counted(plan.budget, 'trial')} cannot cover {len(plan.variants)} variants. "
            "Raise --trials to rank them all."
        ]
    if plan.search.is_race:
        return []
    if plan.budget < (plan.search.most_trials or 0):
        size = counted(plan.budget, "configuration")
        return [f"The search space has only {size}; each is tried once."]
    if plan.search.sampler == "grid" and plan.budget < plan.configurations:
        return [f"The trials cover {plan.budget:,} of the grid's {plan.configurations:,} points."]
    return []
