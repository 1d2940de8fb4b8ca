"""A search of a simulated crowd, without Ray and its start-up, at ten times each of its sizes."""

import tempfile
import time
from pathlib import Path

from benchmarks.speed.apart import in_new_process, peak_bytes
from search.config.plan import make_plan
from search.engine.trials import SearchTrials
from search.store.checkpoints import KeptTrials
from search.study.scoring import validation_folds
from search.study.study import Study
from tests.helpers import run_here
from trainables.crowdste.packs import load_kernel

CROWD = {"answers": 20_000, "objects": 30, "workers": 40}
#: Two random trials of each variant, which are the same at every size.
SAME_TRIALS = ("search={sampler: random, pruner: none, trials: 24}",)
TRIALS = 360


def cost(crowd: dict[str, int], options: tuple[str, ...]) -> tuple[float, float, int]:
    """Seconds without the sampler's, the sampler's, and the growth of peak memory."""
    load_kernel()
    memory, sampling = peak_bytes(), []
    plan = make_plan("crowdste", (), [f"data.simulate={crowd}", *options])
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        study = Study(Path(folder, "journal"), plan.variants, plan.search, plan.split.folds)
        ask = study.ask

        def timed_ask(*arguments: object) -> object:
            asked, proposal = time.perf_counter(), ask(*arguments)
            sampling.append(time.perf_counter() - asked)
            return proposal

        study.ask = timed_ask
        work = SearchTrials(study, plan.split, plan.budget, KeptTrials(Path(folder)), lambda: None)
        run_here(work, validation_folds(plan.dataset.answers, plan.split))
        seconds = time.perf_counter() - began
    return seconds - sum(sampling), sum(sampling), peak_bytes() - memory


def measure() -> str:
    base = in_new_process(cost, CROWD, SAME_TRIALS)
    pairs = {
        key: (base, in_new_process(cost, CROWD | {key: 10 * CROWD[key]}, SAME_TRIALS))
        for key in CROWD
    }
    pairs["trials"] = [
        in_new_process(cost, CROWD, (f"search.trials={n * TRIALS}",)) for n in (1, 10)
    ]
    ratios = {
        key: [large / small for small, large in zip(*both, strict=True)]
        for key, both in pairs.items()
    }
    cells = [
        f"{key} {seconds:.1f} and {memory:.1f}" for key, (seconds, _, memory) in ratios.items()
    ]
    return f"{', '.join(cells)}. The sampler's time {ratios['trials'][1]:.1f}"
