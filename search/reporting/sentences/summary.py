"""The main findings of a run, a short paragraph each, without code names."""

from search.analysis import AnalysedRun
from search.reporting.sentences import embedding, models, more_answers, participants
from search.reporting.sentences.phrases import Paragraph


def summary(run: AnalysedRun) -> dict[str, Paragraph]:
    """Return the paragraphs by the ids of the report's sections that support them."""
    said = {"model": models.verdict(run)}
    if not (findings := run.findings) or run.doubt:
        return said
    said["dimensions"] = embedding.summary(run, findings)
    if run.answers.workers:
        said["people"] = participants.summary(run, findings)
    if run.manifest.pilot:
        said["pilot"] = more_answers.against_pilot(run)
    return said | {"more": more_answers.projection(run)}
