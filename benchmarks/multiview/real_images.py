"""Both families on the real images of `fruit` and `shapes`, by the commands that a user types.

    python -m benchmarks.multiview.real_images

A second search, on the same split, has free vectors in place of the network.
"""

import pandas as pd

from benchmarks.real_data import FOLDER
from benchmarks.searches import search
from benchmarks.tables import print_table

TABLE = (
    "--set=space={multiview: {encoder: table, views: {low: 1, high: 3}, epochs: 30, "
    "embedding_penalty: {low: 1e-3, high: 3, log: true}, "
    "preference_penalty: {low: 0.1, high: 10, log: true}}}"
)


def row(name: str, model: str, found: pd.Series, seconds: float) -> dict[str, str]:
    return {
        "Set": name,
        "Model": model,
        "Variant": found["variant"],
        "Validation log loss": f"{found['val_log_loss']:.4f}",
        "Test log loss": f"{found['test_log_loss']:.4f}",
        "Test accuracy": f"{found['test_accuracy']:.4f}",
        "Collapse warning": "yes" if pd.notna(found["warning"]) else "",
        "Seconds of its search": f"{seconds:.0f}",
    }


def main() -> None:
    rows = []
    for name in ("fruit", "shapes"):
        both, seconds = search("both", name, "both", f"--images={FOLDER / name / 'images'}")
        crowd, networks = (both[both["family"] == each] for each in ("crowdste", "multiview"))
        plain = crowd[crowd["variant"].isin(["ste", "tste"])]
        one = networks["variant"] == "multiview-1"
        shown = [("Crowd-(t)STE", crowd), ("baseline", plain)]
        shown += [("network", networks[~one]), ("network", networks[one])]
        rows += [row(name, model, board.iloc[0], seconds) for model, board in shown]
        tables, seconds = search("both", name, "table", TABLE, "--trials=36")
        rows.append(row(name, "table", tables.iloc[0], seconds))
    print_table(rows)


if __name__ == "__main__":
    main()
