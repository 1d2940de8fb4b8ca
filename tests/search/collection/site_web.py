"""What the task page can reach in a test: a static host, jsPsych's CDN and DataPipe."""

import csv
import io
import re
import tarfile
from urllib.parse import urlsplit

import pytest

from tests.helpers import ROOT

HOST = "https://lab.test"
CDN = "https://unpkg.com"
PIPE = "https://pipe.jspsych.org/api"
EXPERIMENT = "abc123"


def pinned_jspsych():
    """Return the page's address for jsPsych, and that file of the package which `make` fetched."""
    page = (ROOT / "search/collection/site/assets/index.html").read_text()
    address, version, name = re.search(rf'({CDN}/jspsych@([\d.]+)/(\S+))"', page).groups()
    package = ROOT / ".venv" / f"jspsych-{version}.tgz"
    if not package.is_file():
        pytest.skip("jsPsych is absent; install npm, and run `make jspsych`")
    with tarfile.open(package) as archive:
        return address, archive.extractfile(f"package/{name}").read()


class DataPipe:
    """A stand-in with DataPipe's documented replies, and the validation of a new experiment.

    Each upload takes the next of `faults`: "offline" stores nothing and "lost" stores the file,
    both without a reply; "queued" is accepted with 202; anything else is a status and a code.
    """

    def __init__(self):
        self.files, self.faults, self.uploads = {}, [], 0
        self.conditions, self.assigned = None, 0
        self.exists = "FILE_EXISTS"

    def reply(self, request):
        """Return the status and the body, or None for a connection that breaks."""
        is_json = request.method == "POST" and request.headers["content-type"] == "application/json"
        body = request.post_data_json if is_json else {}
        saves = request.url == f"{PIPE}/data/"
        if not all(map(body.get, ["experimentID", *(["filename", "data"] if saves else [])])):
            return refusal("MISSING_PARAMETER")
        if body["experimentID"] != EXPERIMENT:
            return refusal("EXPERIMENT_NOT_FOUND")
        return self.save(body["filename"], body["data"]) if saves else self.assign()

    def assign(self):
        if not self.conditions:
            return refusal("CONDITION_ASSIGNMENT_NOT_ACTIVE")
        self.assigned += 1
        return 200, {"message": "Success", "condition": (self.assigned - 1) % self.conditions}

    def save(self, name, data):
        self.uploads += 1
        fault = self.faults.pop(0) if self.faults else None
        if fault == "offline":
            return None
        if isinstance(fault, tuple):
            return refusal(fault[1], fault[0])
        header, *rows = csv.reader(io.StringIO(data))
        if "trial_type" not in header or any(len(row) != len(header) for row in rows):
            return refusal("INVALID_DATA")
        if name in self.files:
            return refusal(self.exists)
        self.files[name] = data
        if fault == "queued":
            return 202, {"error": None, "message": "Queued"}
        return None if fault == "lost" else (201, {"message": "Success"})


def refusal(code, status=400):
    return status, {"error": code, "message": "<b>Refused</b>"}


class Web:
    """Answers every request of its browsers. `faults` are requests to others, and page errors."""

    def __init__(self, browser, folder):
        self.browser, self.folder, self.pipe = browser, folder, DataPipe()
        self.address, self.jspsych = pinned_jspsych()
        self.computers, self.requests, self.faults = [], [], []
        self.unreachable = None  # A part of the addresses that fail.

    def computer(self, width=1280, height=720, **options):
        """Return a page in a browser with its own storage."""
        context = self.browser.new_context(viewport={"width": width, "height": height}, **options)
        self.computers.append(context)
        context.set_default_timeout(20_000)
        context.route("**/*", self.answer)
        context.on("weberror", lambda event: self.faults.append(event.error))
        return context.new_page()

    def answer(self, route):
        url, cors = route.request.url, {"Access-Control-Allow-Origin": "*"}
        self.requests.append(url)
        if self.unreachable and self.unreachable in url:
            route.abort()
        elif url == self.address:
            route.fulfill(body=self.jspsych, content_type="text/javascript", headers=cors)
        elif url in (f"{PIPE}/data/", f"{PIPE}/condition/"):
            if reply := self.pipe.reply(route.request):
                route.fulfill(status=reply[0], json=reply[1], headers=cors)
            else:
                route.abort()
        elif url.startswith(f"{HOST}/"):
            path = self.folder / urlsplit(url).path[1:]
            path = path / "index.html" if path.is_dir() else path
            route.fulfill(**({"path": path} if path.is_file() else {"status": 404}))
        elif url.startswith(f"{self.folder.as_uri()}/"):
            route.continue_()
        else:
            self.faults.append(url)
            route.abort()

    def close(self):
        for context in self.computers:
            context.close()
