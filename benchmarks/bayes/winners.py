"""Compare the winners of `auto` and `crowdste`, on the same split of six real data sets."""

import numpy as np

from benchmarks.real_data import OUT
from benchmarks.searches import search
from benchmarks.tables import print_table
from search.analysis import AnalysedRun
from trainables.stats.intervals import Z_95

#: The questions of `speakers` come in chains, which a split by triplet would separate.
SETS = dict.fromkeys(["fruit", "shapes", "faces", "eggs", "glyphs"], ()) | {
    "speakers": ("--set=split.by=[rater,trial_index]",)
}


def compare() -> None:
    """Print the comparison. The `crowdste` runs are cached, because they take longest."""
    rows, gains = [], []
    for name, options in SETS.items():
        if not (OUT / f"{name}-crowdste" / "report.html").exists():
            search("crowdste", name, "crowdste", *options)
        search("auto", name, "auto", *options)
        runs = [AnalysedRun(OUT / f"{name}-{space}") for space in ("crowdste", "auto")]
        assert len({run.manifest.split.fingerprint for run in runs}) == 1
        old, new = (run.test_scores[run.board.winner.proposal.trial] for run in runs)
        between = runs[1].test_set.difference(new, old)
        error = (between.high - between.mean) / Z_95
        gains.append(-between.mean / old["log_loss"].mean())
        rows.append(
            {
                "Set": f"`{name}`",
                "Winner of `crowdste`": f"`{runs[0].board.winner.proposal.variant}`",
                "Test log loss": f"{old['log_loss'].mean():.4f}",
                "Winner of `auto`": f"`{runs[1].board.winner.proposal.variant}`",
                "Its axes": str(runs[1].model.model.dimensions),
                "Its test log loss": f"{new['log_loss'].mean():.4f}",
                "Difference ± s.e.": f"{between.mean:+.4f} ± {error:.4f}",
                "Gain": f"{gains[-1]:.1%}",
                "No worse": "yes" if between.mean <= 2 * error else "NO",
            }
        )
    print_table(rows)
    print(f"Mean gain: {np.mean(gains):.2%}\n")
