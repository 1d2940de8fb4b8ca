"""The report on real data: its projected learning curve, `faces`, and its time on `things`."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

import tripletune as tt
from benchmarks.findings.simulated import searched, truth_of
from benchmarks.real_data import FOLDER, OUT, READINGS, ROOT, answers_file
from benchmarks.searches import search
from benchmarks.tables import print_table
from search.analysis import AnalysedRun
from search.pipeline import derived_files
from search.reporting.figures.drawing import styled

WITH_DIAGNOSTICS = "--set=search.diagnostics=true"
#: What the parts of an id such as CFD-BF-002-004-HO stand for.
_CODES = {"B": "Black", "W": "White"}, {"F": "female", "M": "male"}
_EXPRESSIONS = {"A": "angry", "F": "fearful", "HO": "happy"}


def projection() -> None:
    """Search 45% of each set, and compare the projection with a fit to twice as many answers."""
    rows = []
    for name in ("fruit", "shapes", "faces", "eggs"):
        table = tt.read_answers(answers_file(name), **READINGS[name][1])
        table.attrs.clear()
        for seed in range(3):
            shuffled, size = table.sample(frac=1, random_state=seed), int(0.45 * len(table))
            with searched(shuffled[:size], "crowdste", "--trials=96") as found:
                change, low, high, actual = truth_of(found, shuffled[size:])[:4]
            rows.append(
                {"Set": f"`{name}`", "Draw": str(seed), "Projected change": f"{change:+.4f}"}
                | {"95% interval": f"{low:+.4f} to {high:+.4f}", "Actual": f"{actual:+.4f}"}
                | {"Covered": "" if np.isnan(actual) else "yes" if low <= actual <= high else "NO"}
            )
    print_table(rows)


def faces() -> None:
    """Search `faces` with the attributes that its ids encode, and draw docs/faces.png."""
    ids = pd.Series(sorted(set(tt.read_answers(answers_file("faces"))["anchor"])))
    parts = ids.str.split("-")
    race, sex = (parts.str[1].str[at].map(codes) for at, codes in enumerate(_CODES))
    table = {"id": ids, "race": race, "sex": sex, "expression": parts.str[4].map(_EXPRESSIONS)}
    pd.DataFrame(table).to_csv(objects := OUT / "faces-objects.csv", index=False)
    search("auto", "faces", "findings", WITH_DIAGNOSTICS, f"--set=data.objects={objects}")
    draw_faces(OUT / "faces-findings", ROOT / "docs" / "faces.png")


def draw_faces(folder: Path, out: Path) -> None:
    from matplotlib.figure import Figure

    run = tt.load(folder)
    with styled():
        figure = Figure(figsize=(10, 3.2), layout="constrained")
        left, middle, right = figure.subplots(1, 3)
        run.plot_map(ax=left, color="expression", labels=False)
        run.plot("dimensions", middle)
        run.plot("viewpoint-weights", right)
        figure.savefig(out, dpi=130)


def things() -> None:
    """Time the whole command, and then the writing of its tables and its report alone."""
    names = (FOLDER / "things" / "unique_id.txt").read_text().split()
    pd.Series(names, name="name").rename_axis("id").to_csv(objects := OUT / "things-objects.csv")
    options = "--set=data={layout: things, columns: {worker: 4}}", f"--set=data.objects={objects}"
    _, whole = search("crowdste", "things", "findings", WITH_DIAGNOSTICS, "--trials=240", *options)
    run, row = AnalysedRun(OUT / "things-findings"), {"The command": f"{whole:.0f} s"}
    for name, write in (
        ("Tables", derived_files.write_tables),
        ("Report", derived_files.write_report),
    ):
        began = time.perf_counter()
        write(run)
        row[name] = f"{(seconds := time.perf_counter() - began):.0f} s, {seconds / whole:.1%}"
    print_table(
        [row | {"report.html": f"{(run.path / 'report.html').stat().st_size / 1e6:.1f} MB"}]
    )
