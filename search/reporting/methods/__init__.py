"""A methods section for a paper, built from what happened in a run. It states no result.

`methods` writes the section as `references.Methods`, from the paragraphs of `data`, `selection`
and `analyses`.
"""

from search.analysis import AnalysedRun
from search.config.spec import DataSpec
from search.reporting.methods import analyses, data, selection
from search.reporting.methods.references import Methods, References

__all__ = ["Methods", "methods"]


def methods(run: AnalysedRun) -> Methods:
    references, asked = References(), DataSpec.model_validate(run.manifest.spec.data)
    paragraphs = {
        "Data": data.paragraph(run.data, asked),
        **selection.paragraphs(run, references),
        **analyses.paragraphs(run, references),
    }
    return references.finish(paragraphs, selection.hyperparameters(run))
