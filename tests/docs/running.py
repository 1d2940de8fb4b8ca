"""Follow a page as a reader would, block by block, in the working folder.

| Block | What happens to it |
|---|---|
| Under `<!-- file: NAME -->` | It is saved under that name, and a later block must use it. |
| `sh` | Each command is run or checked, as `shell` says. |
| `python` | It is run, in one namespace for the whole page. |
| `yaml` | It is parsed as a cluster file, or as part of a search space. |
| `csv` | It is read as answers, with the `data` keys of any `yaml` block right below it. |
| `text` | Nothing, as it is output or a synopsis. |

The examples are not rewritten, but `less_work` makes them quick. It changes only how much is
computed, and never the answers, the search space or the split. The reports of other commands than
`run` are written, but their figures are not saved.
"""

from contextlib import contextmanager
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from matplotlib import pyplot

from search.config import document
from search.config.parsing import parse
from search.config.sources import load_study
from search.pipeline import searching
from tests.docs import shell
from tests.docs.pages import blocks
from tests.shortcuts import hurry
from tests.tripletune.conftest import searching_here

#: A race, and a search that asks for more than `MOST_TRIALS`, runs `FEW_TRIALS`.
MOST_TRIALS, FEW_TRIALS = 36, 6
_SMALLEST_SPACE = {"space": {"crowdste": {}}}


@contextmanager
def less_work():
    """Searches run without Ray, and write no report.

    A long search runs only a few trials, and `tests.shortcuts.hurry` shortens its diagnostics.
    """
    run_search = searching.run_search

    def short_search(plan, out, *arguments):
        if plan.search.is_race or plan.budget > MOST_TRIALS:
            plan = plan.with_trials(FEW_TRIALS)
        run_search(plan, out, *arguments)
        assert "failed" not in set(pd.read_parquet(out / "trials.parquet")["state"])

    matplotlib.use("agg")
    with searching_here(), pytest.MonkeyPatch.context() as patch:
        hurry(patch)
        patch.setattr(searching, "run_search", short_search)
        try:
            yield
        finally:
            pyplot.close("all")


class Reader:
    """`names` are the variables of the page's Python, and `tables` its `csv` blocks as answers."""

    def __init__(self, page):
        self.page, self.names, self.tables = page, {}, {}

    def steps(self):
        """Follow the page, and yield each block once it is done."""
        found = blocks(self.page)
        for at, block in enumerate(found):
            try:
                self._follow(block, found[at + 1 :])
            except Exception as error:
                error.add_note(f"In the block at {self.page.name}:{block.line}")
                raise
            yield block

    def finish(self):
        for _ in self.steps():
            pass
        return self

    def _follow(self, block, later):
        match block.language:
            case "python" | "yaml" | "csv" | "json" if block.file:
                name = block.file.replace(".py", ":")  # As in `estimator: mine:Votes`.
                assert any(name in each.text for each in later), f"nothing uses {block.file}"
                Path(block.file).write_text(block.text, "utf-8")
            case "sh":
                for words in shell.commands(block.text):
                    shell.run_command(words)
            case "python":
                # The blank lines make a traceback point to the page's own lines.
                exec(compile("\n" * block.line + block.text, str(self.page), "exec"), self.names)
            case "yaml" if "cluster_name:" in block.text:
                shell.check_cluster_file(block.text)
            case "yaml":
                _spec_of(block.text)
            case "csv":
                below = [each for each in later[:1] if each.heading == block.heading]
                keys = [each.text for each in below if each.language == "yaml"]
                self.tables[block.heading] = _answers_of(block.text, *keys)
            case other:
                assert other == "text", f'no test knows the language "{other}"'


def _spec_of(text):
    source, faults = Path("example.yaml"), []
    source.write_text(text, "utf-8")
    spec = parse(source, _SMALLEST_SPACE | document.load(source, faults), has_answers=True)
    faults += spec.faults
    assert not faults, faults
    return spec


def _answers_of(text, keys="data: {}"):
    path = Path("w1.csv")  # An example may take the worker from the file's name.
    path.write_text(text, "utf-8")
    return load_study(_spec_of(keys).data.model_copy(update={"path": [str(path)]}))[1].answers
