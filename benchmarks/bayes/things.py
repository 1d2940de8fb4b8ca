"""Search `things` with CLIP features, and compare the sparse axes with those of SPoSE.

SPoSE was probably trained on these answers among many others, so the two are not independent.
"""

import numpy as np

import tripletune as tt
from benchmarks.real_data import FOLDER, OUT
from benchmarks.searches import search
from benchmarks.tables import print_table
from trainables.stats.geometry import matched_correlations

CLIP = FOLDER / "things" / "clip-vit-base-p32-embeddings.npy"
OPTIONS = (
    "--set=data={layout: things, columns: {worker: 4}}",
    "--set=split={test: 0.25, folds: 3}",
    f"--features={CLIP}",
    "--trials=240",
)


def measure() -> None:
    board, seconds = search("auto", "things", "auto", *OPTIONS)
    reads = board["variant"].str.endswith("-f")
    rows = [
        each.iloc[0] for each in (board[reads], board[~reads], board[board["family"] != "bayes"])
    ]
    print_table(
        [
            {
                "Best on validation": kind,
                "Variant": f"`{row['variant']}`",
                "Dimensions": str(row["dimensions"]),
                "Test accuracy": f"{row['test_accuracy']:.4f}",
                "Test log loss": f"{row['test_log_loss']:.4f}",
            }
            for kind, row in zip(("With features", "Without", "Crowd-(t)STE"), rows, strict=True)
        ]
    )
    below = 1 - rows[0]["test_log_loss"] / board[~reads]["test_log_loss"].min()
    print(f"{below:.1%} below the lowest test log loss without features, in {seconds:.0f} s.\n")
    sparse_axes(board["variant"][board["variant"].str.startswith("sparse")].iloc[0])


def sparse_axes(variant: str) -> None:
    model = tt.load(OUT / "things-auto").model(variant)
    names = (FOLDER / "things" / "unique_id.txt").read_text().split()
    published = np.load(FOLDER / "things" / "spose49-embeddings.npy")
    points = model.embedding_.rename(index=int).sort_index().to_numpy()
    matches, rows = matched_correlations(points, published), []
    every = np.corrcoef(points.T, published.T)[: len(matches), len(matches) :]
    for axis, row in model.axes_[:10].iterrows():
        partner = np.abs(every[axis - 1] - matches[axis - 1]).argmin()
        leading = np.argsort(-published[:, partner])[:3]
        rows.append(
            {
                "Axis": str(axis),
                "Leading objects": ", ".join(
                    names[int(each)] for each in row["highest"].split("; ")[:5]
                ),
                "Under another seed": f"{row['reproducibility']:.2f}",
                "SPoSE's axis": f"{partner + 1}: {', '.join(names[each] for each in leading)}",
                "Correlation": f"{matches[axis - 1]:.2f}",
            }
        )
    print_table(rows)
    near_zero = (points < 0.1).mean()
    print(
        f"{variant} uses {len(matches)} axes. {near_zero:.0%} of its coordinates are below 0.1.\n"
    )
