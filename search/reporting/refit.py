"""The text of best/config.yaml: a search space whose only configuration is the winner's."""

from typing import Any

import yaml

from search.analysis import AnalysedRun
from search.config.document import put
from search.config.spec import DataSpec
from search.config.splitting import MOST_UNSEEN
from search.store.formats import ANSWERS
from trainables.data.readers.layouts import CHAIN


def winning_space(run: AnalysedRun) -> str:
    winner, spec = run.board.winner, run.manifest.spec
    document: dict[str, Any] = {}
    block = run.board.variant(winner).block.split(".")
    put(document, ["space", *block], dict(winner.proposal.configuration))
    document["search"] = spec.search.model_dump(include={"metric", "seed", "refit", "diagnostics"})
    document["split"] = split = spec.split.model_dump()
    if _is_automatic(run):  # Then other answers get the split that suits them.
        split["by"] = "auto"
    data = DataSpec.model_validate(spec.data)
    # No fit reads the participants' table, and the user may delete all trace of it.
    document["data"] = data.model_dump(exclude={"workers"}, exclude_defaults=True)
    if data.simulate and not run.data.layout:
        document["data"]["simulate"] = data.simulate.model_dump(exclude_none=True)
    elif not data.path:  # The answers may have been a data frame, which only the run has kept.
        kept = data.model_dump(include={"images", "image_size", "features"}, exclude_none=True)
        document["data"] = {"path": f"../{ANSWERS}"} | kept
        if isinstance(spec.split.by, list):
            split["by"] = ["cluster"]
        if isinstance(split["test"], dict):
            split["test"] = {"column": "fold", "values": ["test"]}
    pilot = (
        "# For the same split, add --from with this run's folder.\n" if run.manifest.pilot else ""
    )
    return (
        f"# The winner of this run: {winner.proposal.variant}, trial {winner.proposal.trial}.\n"
        "# `tripletune run` refits it from this file. To use other answers, add --data FILE.\n"
        f"{pilot}\n"
    ) + yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


def _is_automatic(run: AnalysedRun) -> bool:
    """Say whether `by: auto` is certain to give the run's split."""
    by, chains = run.manifest.spec.split.by, run.data.chain_split
    if chains:
        return isinstance(by, list) and by in (chains, [CHAIN])
    return by == "triplet" and run.split.unseen_share(run.answers) <= MOST_UNSEEN
