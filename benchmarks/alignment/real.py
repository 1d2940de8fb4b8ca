"""Alignment on real answers."""

import resource
import subprocess
import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import tripletune as tt
from benchmarks.alignment.simulated import STUDIES
from benchmarks.real_data import FOLDER, OUT, READINGS, answers_file
from benchmarks.tables import print_table
from search.config.sources import load_study
from search.config.spec import DataSpec
from trainables.data.answers import PAIRS, Answers
from trainables.data.questions import Questions
from trainables.data.readers.rows import with_direction
from trainables.stats.ceiling import noise_ceiling
from trainables.stats.crossed import CrossedSampling
from trainables.stats.intervals import Z_95, Interval
from trainables.stats.metrics import credit

_THINGS = {"word2vec": "word2vec-embeddings.npy", "CLIP": "clip-vit-base-p32-embeddings.npy"}


def _read(name: str) -> tuple[pd.DataFrame, Answers]:
    keys = READINGS[name][1] | {"path": str(answers_file(name))}
    dataset = load_study(DataSpec.model_validate(keys))[1]
    return with_direction(dataset.rows).astype(str), dataset.answers


def _shown(interval: Interval) -> str:
    return f"{interval.mean:.3f} ({interval.low:.3f} to {interval.high:.3f})"


def things() -> None:
    """Run the whole command, with its report."""
    np.save(OUT / "random.npy", np.random.default_rng(0).normal(size=(1854, 512)))
    files = {name: FOLDER / "things" / file for name, file in _THINGS.items()}
    candidates = [
        f"{name}={file}" for name, file in (files | {"random": OUT / "random.npy"}).items()
    ]
    command = [sys.executable, "-m", "search.align", "--data", answers_file("things")]
    command += ["--set", "data.layout=things", "--set", "data.columns.worker=4"]
    began = time.perf_counter()
    subprocess.run([*command, "--candidate", *candidates, "--out", OUT / "things"], check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(f"{time.perf_counter() - began:.0f} s and {peak:.2f} GB\n")


def rsa() -> None:
    """Compare our RSA with rsatoolbox's, counting people's similarities independently here."""
    from rsatoolbox.rdm import RDMs, compare

    rows = []
    for name, model in (("shapes", "pixels"), ("cars", "pixels"), ("things", "CLIP")):
        table, answers = _read(name)
        wins, offers = np.zeros((2, *[len(answers.objects)] * 2))
        for number, (first, second) in enumerate(PAIRS[answers.query]):
            ends = answers.triplets[:, first], answers.triplets[:, second]
            np.add.at(offers, ends, 1)
            np.add.at(wins, ends, number == 0)
        with np.errstate(invalid="ignore"):  # rsatoolbox leaves out the pairs that are NaN in both.
            people = 1 - (wins + wins.T) / (offers + offers.T)
        with warnings.catch_warnings(action="ignore", category=tt.Notice):
            if model == "pixels":
                result = tt.align(table, {model: {"model": model}}, images=FOLDER / name / "images")
                vectors = result.table("vectors/pixels").set_index("object").to_numpy(float)
            else:
                vectors = np.load(FOLDER / name / _THINGS[model])
                result = tt.align(table, {model: vectors})
                vectors = vectors[np.array(answers.objects, int)].astype(float)
        own = result.table().set_index("transform")["rsa"]["raw"]
        distances = np.where(np.isnan(people), np.nan, cdist(vectors, vectors, "cosine"))
        upper = np.triu_indices(len(people), 1)
        theirs = compare(
            *(RDMs(each[upper][None]) for each in (distances, people)), "spearman"
        ).item()
        found = {"tripletune": f"{own:.9f}", "rsatoolbox": f"{theirs:.9f}"}
        rows.append({"Set": name, "Candidate": model} | found)
    print_table(rows)


def ties() -> None:
    """Compare two equally noisy copies of an embedding, with and without allowing for objects."""
    rows = []
    for name in ("fruit", "shapes", "faces", "cars", "speakers"):
        table, answers = _read(name)
        model = tt.TripletEmbedding("tste", dim=3, random_state=0).fit(table)
        points = model.embedding_.loc[list(answers.objects)].to_numpy()
        (first, second), sampling = np.transpose(PAIRS[answers.query]), CrossedSampling(answers)
        random, found = np.random.default_rng(0), []
        for _ in range(STUDIES):
            copies = points + 0.5 * points.std() * random.normal(size=(2, *points.shape))
            one, other = (
                credit(-cdist(own, own)[answers.triplets[:, first], answers.triplets[:, second]])
                for own in copies
            )
            naive = abs((lead := one - other).mean()) > Z_95 * lead.std() / np.sqrt(len(lead))
            found.append((not sampling.interval(lead).holds_zero, naive))
        ours, naive = (f"{share:.1%}" for share in np.mean(found, axis=0))
        rows.append({"Set": name, "Declared better": ours, "If answers were independent": naive})
    print_table(rows)


def ceiling() -> None:
    """Show each set's ceiling. Then estimate that of `glyphs` from a few votes on each question."""
    sets = {name: _read(name)[1] for name in ("fruit", "shapes", "faces", "things", "glyphs")}
    found = {name: noise_ceiling(answers) for name, answers in sets.items()}
    print_table(
        [
            {"Set": name, "Questions": f"{one.questions:,}", "Ceiling": _shown(one.accuracy)}
            for name, one in found.items()
        ]
    )
    answers, truth, rows = sets["glyphs"], found["glyphs"].accuracy.mean, []
    question, random = pd.Series(Questions.of(answers).question), np.random.default_rng(0)
    for votes in (2, 3, 5):
        shuffles = (question.sample(frac=1, random_state=random) for _ in range(STUDIES))
        drawn = (order.groupby(order).head(votes).index.to_numpy() for order in shuffles)
        thin = [noise_ceiling(answers.take(kept)).accuracy for kept in drawn]
        rows.append(
            {
                "Votes": str(votes),
                "Mean estimate": f"{np.mean([one.mean for one in thin]):.3f}",
                "Covered": f"{np.mean([one.low <= truth <= one.high for one in thin]):.1%}",
            }
        )
    print_table(rows)
