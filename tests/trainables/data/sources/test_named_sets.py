"""Downloads, from a server of the test's own."""

import http.server
import json
import subprocess
import threading
from types import SimpleNamespace

import pytest

from search.config.plan import make_plan
from search.pipeline.folders import describe
from search.run import main
from trainables.data.sources import named_sets
from trainables.data.sources.simulate import Simulation, simulate

ANSWERS, CATEGORIES = "food_tsclabels.csv", "food_category_list.csv"
CHECK = ["crowdste", "--set", "data.dataset=food", "--check", "--json"]


def blob_id(content):
    done = subprocess.run(["git", "hash-object", "--stdin"], input=content, capture_output=True)
    return done.stdout.decode().strip()


@pytest.fixture
def server(monkeypatch, tmp_path):
    table = simulate(Simulation(objects=6, workers=3, answers=200)).rows.table
    table = table.assign(choice=(table["choice"] == table["left"]).astype(int))
    categories = "".join(f"object{number},{'ab'[number % 2]}\n" for number in range(1, 7))
    files = {
        ANSWERS: table.to_csv(index=False, header=["A", "B", "C", "eval", "worker"]).encode(),
        CATEGORIES: f"index,category\n{categories}".encode(),
    }
    state = SimpleNamespace(files=files, asked=[], cut=None, cache=tmp_path / "cache")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            content = files.get(self.path.removeprefix("/CrowdTSC2021/food/"), b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content[: state.cut])

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as served:
        threading.Thread(target=served.serve_forever, args=[0.01]).start()
        state.stop = lambda: (served.shutdown(), served.server_close())
        monkeypatch.setenv("TRIPLETUNE_MIRROR", f"http://127.0.0.1:{served.server_port}")
        monkeypatch.setenv("TRIPLETUNE_CACHE", str(state.cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(named_sets, "BLOBS", {name: blob_id(files[name]) for name in files})
        yield state
        served.shutdown()


def test_a_set_is_downloaded_once_with_its_labels_and_credit(server, capsys):
    assert main(CHECK) == main(CHECK) == 0
    found = json.loads(capsys.readouterr().out.splitlines()[1])
    assert (found["answers"], found["labels"]["classes"], found["simulated"]) == (200, 2, False)
    assert len(server.asked) == 2
    plan = make_plan("crowdste", (), ["data.dataset=food"])
    assert "Jiyi Li" in describe(plan).data.credit

    (server.cache / ANSWERS).write_bytes(server.files[ANSWERS][:-30])
    assert main(CHECK[:-1]) == 0
    assert "CC BY 4.0" in capsys.readouterr().out
    assert (server.cache / ANSWERS).read_bytes() == server.files[ANSWERS]


@pytest.mark.parametrize("fault", ["cut off", "arrived damaged", "status 404", "could not be"])
def test_a_failed_download_keeps_nothing_and_says_where_to_put_the_file(server, capsys, fault):
    right = server.files[ANSWERS]
    if fault == "cut off":
        server.cut = 500
    elif fault == "could not be":
        server.stop()
    else:
        server.files[ANSWERS] = right.replace(b",1,", b",0,", 1) * (fault == "arrived damaged")
    assert main(CHECK) == 2
    said = capsys.readouterr().err
    assert fault in said
    assert f"put it at {server.cache / ANSWERS}" in said
    assert not list(server.cache.glob("*"))

    server.stop()
    server.cache.mkdir()
    (server.cache / ANSWERS).write_bytes(right)
    assert main(CHECK) == 0
    assert CATEGORIES in json.loads(capsys.readouterr().out)["notices"][0]


def test_data_replaces_a_named_set(server, write):
    space = write("data: {dataset: food}\nspace: {crowdste: {}}", "space.yaml")
    assert len(make_plan(str(space), [str(write(server.files[ANSWERS]))]).dataset.answers) == 200
    assert not server.asked


@pytest.mark.parametrize("name", ["food", "scene"])
def test_the_real_category_lists_have_their_blob_ids(real_data, name):
    file = f"{name}_category_list.csv"
    assert blob_id((real_data / "crowdtsc" / file).read_bytes()) == named_sets.BLOBS[file]
