"""Searches from a script and from a notebook's kernel, on real Ray."""

import base64
import subprocess
import sys

import nbformat
import psutil
import pytest
from jupyter_client import KernelManager
from nbclient import NotebookClient

import tripletune as tt
from tests.helpers import PATIENCE, ROOT, wait_until
from tests.searches import outcomes

pytestmark = pytest.mark.usefixtures("real_ray")

SEARCH = """
import tripletune as tt
answers = tt.simulate(objects=8, workers=4, answers=800).answers
space = {
    "space": {"crowdste": {"lambda0": {"low": 0.1, "high": 10}}},
    "split": {"folds": 1},
    "search": {"sampler": "random", "diagnostics": False},
    "resources": {"slots": 1},
}
"""
BESIDE_RAY = """
import contextlib, io, os, signal, warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from search.config.spec import Resources
from search.engine.ray.local import LocalRay

def state():
    return dict(os.environ), signal.getsignal(signal.SIGINT), ray.get_runtime_context().gcs_address

own = LocalRay().running(Path("own.log"), Resources())
with own, warnings.catch_warnings(record=True) as notices:
    import ray
    kept, before = ray.put("mine"), state()
    answers.loc[0, "choice"] = None
    out, err = contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said)
    with out, err, ThreadPoolExecutor() as pool:
        run = pool.submit(tt.search, answers, space, trials=2, out="run").result()
        refused = pool.submit(tt.search, answers, space, seed=1, out="run").exception()
    assert (ray.get(kept), state(), said.getvalue()) == ("mine", before, "")
assert (run.path / "report.html").is_file() and len(run.trials()) == 2
assert isinstance(refused, tt.InputError) and "holds another run" in str(refused), refused
assert "Skipped 1 incomplete row." in [str(each.message) for each in notices], notices
"""


def test_a_script_searches_twice_in_a_thread_beside_its_own_ray_and_prints_nothing(tmp_path):
    (tmp_path / "script.py").write_text(SEARCH + BESIDE_RAY)  # With no `if __name__`.
    done = subprocess.run(
        [sys.executable, "script.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_manuals_notebook_goes_from_a_frame_to_a_map(tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "tutorial" / "notebook.ipynb", 4)
    (tmp_path / "colours").symlink_to(ROOT / "docs" / "tutorial" / "colours")
    (tmp_path / "responses.csv.gz").symlink_to(ROOT / "docs" / "tutorial" / "responses.csv.gz")
    NotebookClient(notebook, timeout=PATIENCE).execute(cwd=str(tmp_path))
    outputs = [each for cell in notebook.cells for each in cell.get("outputs", ())]
    pages = "".join(each.get("data", {}).get("text/html", "") for each in outputs)
    assert '<progress value="24" max="24">' in pages
    assert "The best model predicts" in pages
    pictures = [
        each["data"]["image/png"] for each in outputs if "image/png" in each.get("data", {})
    ]
    assert [base64.b64decode(each)[1:4] for each in pictures] == [b"PNG"] * 2
    (printed,) = (each["text"] for each in outputs if each["output_type"] == "stream")
    assert (printed.count("\n"), "Notice: No features of the objects" in printed) == (2, True)


def test_interrupting_the_kernel_loses_nothing_and_the_same_call_resumes(tmp_path):
    manager, folder = KernelManager(), tmp_path / "run"
    manager.start_kernel(cwd=str(tmp_path))
    kernel = manager.blocking_client()
    try:
        kernel.wait_for_ready(PATIENCE)
        call = "tt.search(answers, space, trials=trials, out='run')"
        kernel.execute(f"{SEARCH}\ntrials = 100_000\n{call}")
        wait_until(lambda: outcomes(folder))
        started = psutil.Process(manager.provisioner.pid).children(recursive=True)
        manager.interrupt_kernel()
        assert kernel.get_shell_msg(timeout=PATIENCE)["content"]["ename"] == "KeyboardInterrupt"
        assert psutil.wait_procs(started, timeout=30)[1] == []
        saved = tt.load(folder).trials()
        assert len(saved) == len(outcomes(folder))
        assert "Repeat the search" in repr(tt.load(folder))
        again = f"trials = {saved['trial'].max() + 3}\n{call}"
        assert kernel.execute(again, reply=True, timeout=PATIENCE)["content"]["status"] == "ok"
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
    after = tt.load(folder).trials().set_index("trial")
    assert after["seconds"][saved["trial"]].tolist() == saved["seconds"].tolist()
    assert len(after) > len(saved)
