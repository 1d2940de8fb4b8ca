import os
import shutil
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

from search.cli.exits import collect_rarely
from search.engine import allowance
from search.engine.ray.local import import_guarded
from tests.clusters import cluster
from tests.helpers import ROOT, wait_until
from tests.shortcuts import unsaved_figures, without_ray  # noqa: F401
from trainables.data.cache import cache_folder

collect_rarely()
if find_spec("ray"):  # The tests of trainables/ also run on a GPU machine that lacks it.
    import_guarded()  # Before any test module imports Ray.
# Searches with a home folder of their own would each compile the kernel.
os.environ["TRIPLETUNE_CACHE"] = str(cache_folder())
# A developer's machine may have SLURM, where `--check` would refuse no machine.
allowance._SUBMIT_COMMANDS = ()
# At their usual low priority, Ray's workers would starve beside the other tests.
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SLOW_FIXTURES = {"real_ray", "real_data", "browser", "tutorial", "hostile", "unsaved_figures"}
_FILES_WITH_RAY, _SHARED_RAY = set(), ExitStack()


@pytest.fixture(scope="session")
def real_ray():
    """A test or fixture that starts Ray, or drives its launcher, says so by using this."""


@pytest.fixture(scope="session")
def shared_ray(real_ray):
    """One Ray of two CPUs for all tests that need not start or end their own.

    Give a search `--address` with its `address`. Commands inherit its token from this process.
    """
    with _SHARED_RAY:
        yield _SHARED_RAY.enter_context(cluster(cpus=2))


@pytest.fixture
def add_node(shared_ray):
    """Add a node with so many CPUs and GPUs to the shared Ray, for one test."""
    added = []

    def add_node(cpus, gpus=0):
        added.append(shared_ray.add(cpus, gpus))
        return added[-1]

    yield add_node
    for node in added:
        shared_ray.remove(node)
    wait_until(lambda: len(shared_ray.nodes()) == 1)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_ray" in item.fixturenames:
            item.add_marker("ray")
        if SLOW_FIXTURES & {*item.fixturenames}:
            item.add_marker("slow")
    # The files with Ray are the longest. Begun last, one would leave a core idle.
    _FILES_WITH_RAY.update(item.path for item in items if "real_ray" in item.fixturenames)
    items.sort(key=lambda item: item.path not in _FILES_WITH_RAY)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.path not in _FILES_WITH_RAY:
        _SHARED_RAY.close()  # No later file needs it, and even an idle Ray takes processor time.


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("TRIPLETUNE_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "fruit").is_dir():
        pytest.skip("the real sets are absent; set TRIPLETUNE_DATA to their folder")
    return folder


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium, which can resolve no host."""
    from playwright.sync_api import sync_playwright  # The GPU machine lacks it too.

    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("TRIPLETUNE_BROWSER") or next(
        filter(None, map(shutil.which, names)), None
    )
    if not path:
        pytest.skip("no Chromium on the path; install one, or set TRIPLETUNE_BROWSER")
    quiet = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which(path) or path, args=quiet)


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file in the test's folder."""

    def write(content, name="answers.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
