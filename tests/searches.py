"""Searches of the toy family as commands, and what they leave on disk."""

import json

import pandas as pd

from search import run
from search.engine import backends
from search.engine.backends import connect
from tests.helpers import finish, start, wait_until
from tests.search.conftest import SMALL
from tests.toy import Toy, read_steps
from trainables.registry import FAMILIES


class Search:
    """A toy search in its own folder, with a log of every step that a worker took."""

    def __init__(self, folder, space, cluster=None):
        folder.mkdir(exist_ok=True)
        (folder / "toy.yaml").write_text(SMALL + space)
        (folder / "home").mkdir()
        self.folder, self.run, self.log = folder, folder / "runs" / "toy", folder / "log"
        self.log.touch()
        env = {"TOY_LOG": str(self.log), "HOME": str(folder / "home")}
        self.options = {"cwd": folder, "env": env | (cluster.env if cluster else {})}
        self._arguments = ["toy.yaml", *(["--address", cluster.address] if cluster else [])]

    def start(self, *more):
        return start("tests.toy", *self._arguments, *more, **self.options)

    def complete(self, *more):
        return finish(self.start(*more))

    def complete_here(self, monkeypatch, *more, gpus=None):
        """Run the command in this process, which saves its imports, and return its status.

        Under `without_ray` it draws no report. A search that was given a cluster still runs there.
        """
        for name in ("toy", "gputoy"):
            monkeypatch.setitem(FAMILIES, name, Toy(name, name == "gputoy", str(self.log), gpus))
        if address := self._arguments[1:]:
            monkeypatch.setattr(backends, "connect", connect)
        return run.main([str(self.folder / "toy.yaml"), "--out", str(self.run), *address, *more])

    def steps(self):
        return [line.split() for line in self.log.read_text().splitlines()]

    def trials(self):
        return pd.read_parquet(self.run / "trials.parquet")

    def step_table(self):
        return read_steps(self.log)

    def wait_for_finished(self, count, process):
        wait_beside(process, lambda: len(outcomes(self.run)) > count)


def outcomes(run):
    """The journal's whole lines that end a trial, read without any of the product's code."""
    journal = run / "state" / "study.journal"
    lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
    records = [json.loads(line) for line in lines]
    ended = {record["trial_id"] for record in records if "datetime_complete" in record}
    return {
        record["trial_id"]: record["user_attr"]["outcome"]
        for record in records
        if "outcome" in record.get("user_attr", ()) and record["trial_id"] in ended
    }


def wait_beside(process, condition):
    def met():
        assert process.poll() is None, process.communicate()
        return condition()

    wait_until(met)
