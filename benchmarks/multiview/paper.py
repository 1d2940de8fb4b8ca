"""Tables 3 and 6 of the multiview paper, and its entropy ablation, on the simulated workers.

    python -m benchmarks.multiview.paper
    python -m benchmarks.multiview.paper --validation --seeds 1 --set learning_rate=0.002

The second form scores on a third set of images and leaves the test images alone. It is the way to
choose settings. Fits are kept under runs/benchmarks/digits: delete that after changing the model.
"""

import argparse
from itertools import product

import numpy as np

from benchmarks.multiview.digits import results_of
from benchmarks.tables import print_table
from trainables.multiview.settings import SETTINGS

#: By setting, beside the family's defaults. Simulated workers never err, so embeddings need no
#: penalty. A weak one on preferences lets setting 3's mixed workers drift to the pure ones.
_LONG = {"start": "smooth", "dim": 64, "epochs": 60, "augment": 1.2}
_LONG |= {"embedding_penalty": 0.0, "preference_penalty": 3.0}
CHOSEN = {1: _LONG, 2: _LONG, 3: _LONG | {"preference_penalty": 20.0}}
MODELS = {"1": {"views": 1}, "2": {"views": 2}, "2, no entropy": {"views": 2, "entropy": False}}
MEASURES = {
    "accuracy": "Accuracy",
    "kmeans_purity": "K-means purity",
    "kmeans_nmi": "K-means NMI",
    "agglomerative_purity": "Agglom. purity",
    "agglomerative_nmi": "Agglom. NMI",
    "linear": "Linear",
    "anchors_2": "2-anchors",
}
#: By setting and views, in the order of MEASURES.
TABLE_3 = {
    (1, "1"): (0.7370, 0.7420, 0.8941, 0.7595, 0.9041, 0.8631, 0.6989),
    (1, "2"): (0.9750, 0.8990, 0.9430, 0.9092, 0.9525, 0.9877, 0.9033),
    (2, "1"): (0.5745, 0.3523, 0.6560, 0.3479, 0.6584, 0.6491, 0.4855),
    (2, "2"): (0.8825, 0.6001, 0.8244, 0.6282, 0.8290, 0.9522, 0.7413),
    (3, "1"): (0.6002, 0.3772, 0.6659, 0.3570, 0.6598, 0.6691, 0.4549),
    (3, "2"): (0.8051, 0.5792, 0.7861, 0.5958, 0.8091, 0.9151, 0.7381),
}
#: As shares of the colour view. The paper gives those of view 1, which in settings 2 and 3 is the
#: digit's.
TABLE_6 = {1: (0.9799, 0.0695), 2: (0.9499, 0.0507), 3: (0.8897, 0.5719, 0.2167, 0.0486)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--validation", action="store_true", help="two views only, and no test")
    parser.add_argument("--seeds", type=int, default=3, help="for two views")
    parser.add_argument("--one-view-seeds", type=int, default=1)
    parser.add_argument("--ablation-seeds", type=int, default=1)
    parser.add_argument("--set", action="append", default=[], metavar="SETTING=VALUE")
    arguments = parser.parse_args()
    parsers = {setting.name: setting.parse for setting in SETTINGS}
    given = dict(each.split("=") for each in arguments.set)
    changed = {name: parsers[name](value) for name, value in given.items()}
    part, models = ("validation", ["2"]) if arguments.validation else ("test", MODELS)

    counts = (arguments.one_view_seeds, arguments.seeds, arguments.ablation_seeds)
    seeds = dict(zip(MODELS, counts, strict=True))
    keys = [(model, *rest) for model in models for rest in product(range(seeds[model]), CHOSEN)]
    jobs = [
        (setting, seed, CHOSEN[setting] | changed | MODELS[model], part)
        for model, seed, setting in keys
    ]
    runs = {}
    for (model, _, setting), result in zip(keys, results_of(jobs), strict=True):
        runs.setdefault((setting, model), []).append(result)
    runs = dict(sorted(runs.items()))

    print(f"On the {part} images, as means over seeds (the paper's in brackets)\n")
    print_table([table_3_row(*key, runs[key]) for key in runs if key in TABLE_3])
    print_table([row for key in runs if key[1] == "2" for row in table_6_rows(key[0], runs[key])])
    print_table([ablation_row(*key, runs[key]) for key in runs if key[1] != "1"])


def table_3_row(setting: int, model: str, results: list[dict]) -> dict[str, str]:
    pairs = zip(MEASURES.items(), TABLE_3[setting, model], strict=True)
    return {"Setting": str(setting), "Views": model, "Seeds": str(len(results))} | {
        title: f"{np.mean([each[name] for each in results]):.4f} ({theirs:.4f})"
        for (name, title), theirs in pairs
    }


def table_6_rows(setting: int, results: list[dict]) -> list[dict[str, str]]:
    shares = np.array([each["colour_share"] for each in results])
    rows = []
    for source, values, gaps in (
        ("ours", shares.mean(axis=0), -np.diff(shares)),
        ("paper", TABLE_6[setting], -np.diff([TABLE_6[setting]])),
    ):
        cells = [f"{value:.3f}" for value in values] + [""] * (4 - len(values))
        workers = {f"Worker {number}": cell for number, cell in enumerate(cells, 1)}
        by_seed = ", ".join(f"{gap:.3f}" for gap in gaps.min(axis=1))
        rows.append({"Setting": str(setting), "": source} | workers | {"Least gap": by_seed})
    return rows


def ablation_row(setting: int, model: str, results: list[dict]) -> dict[str, str]:
    entropy = "on" if model == "2" else "off"
    row = {"Setting": str(setting), "Entropy": entropy, "Seeds": str(len(results))}
    for name, title in (
        ("log_loss", "Log loss"),
        ("accuracy", "Accuracy"),
        ("kmeans_nmi", "K-means NMI"),
    ):
        values = [each[name] for each in results]
        spread = f" ({min(values):.3f} to {max(values):.3f})" if len(values) > 1 else ""
        row[title] = f"{np.mean(values):.4f}{spread}"
    return row | {"Collapsed": str(sum(each["collapsed"] for each in results))}


if __name__ == "__main__":
    main()
