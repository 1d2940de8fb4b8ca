"""Damage one file of a finished run, run every command on it, and hold each to what it promises."""

import io
import re
import shutil
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from search import export, predict, report, results, run
from search.cli.exits import exit_status
from search.errors import REPEAT

COMMANDS = ("predict", "export", "load", "check", "report", "search", "extend")
DAMAGES = ("deleted", "emptied", "cut", "of a twin", "of other answers", "of another name")


def contents(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@dataclass
class Outcome:
    status: int
    said: str
    result: object
    files: dict


class Bench:
    """`source` has a run, its space.yaml and questions.csv. `others` are runs to swap with."""

    refits_differ = False

    def __init__(self, source, others, scratch, trials):
        self._source, self._others, self._trials = source, others, trials
        self._place, self.run = scratch / "place", scratch / "place" / "run"
        self.intact = contents(source / "run")
        self._right = {}

    def check(self, name, damage, random):
        content = self._damaged(name, damage, random)
        if content != self.intact[name]:
            for command in COMMANDS:
                self._hold(command, name, content)

    def _hold(self, command, name, content):
        right = self._right.get(command) or self._on_a_copy(command, {})
        self._right[command] = right
        found = self._on_a_copy(command, {name: content})
        about = f"{command} with a damaged {name} said: {found.said}"
        others = [each for each in self.intact if each != name]
        if found.status:
            assert (found.status, Path(name).name in found.said) == (2, True), about
            assert re.search("(?i)restore|repeat the search|move that", found.said), about
            assert [each for each in others if found.files.get(each) != self.intact[each]] == []
            if REPEAT in found.said and name != "run.json":
                assert self._call("search").status == 0, about
                again = self._call(command)
                assert again.status == 0, about
                assert again.result == right.result or self.refits_differ, about
            return
        if self.refits_differ and "final fits are redone" in found.said:  # It gains findings.
            assert _verdict(found.said) == _verdict(right.said), about
        else:
            assert found.result == right.result, about
        if command == "extend":
            return
        worse = [
            each
            for each in others
            if found.files.get(each) not in (self.intact[each], right.files.get(each))
        ]
        assert self.may_change(command, name, worse, found), f"{worse} changed: {about}"
        if command in ("report", "search") and not name.startswith("state/"):
            mended = found.files.get(name) in (self.intact[name], right.files.get(name))
            assert self.may_stay(command, name) or mended or Path(name).name in found.said, about

    def may_change(self, command, name, worse, found):
        return not worse

    def may_stay(self, command, name):
        return False

    def _damaged(self, name, damage, random):
        own = self.intact[name]
        if damage in ("of a twin", "of other answers"):
            return contents(self._others[damage]).get(name, own)
        if damage == "of another name":
            alike = [each for each in self.intact if Path(each).suffix == Path(name).suffix]
            return self.intact[random.choice(sorted(set(alike) - {name} or self.intact))]
        if damage == "cut":  # Also between two lines, where the rest still looks whole.
            part = own[: random.randrange(len(own) * 9 // 10 + 1)]
            return part[: part.rfind(b"\n") + 1] if random.random() < 0.5 else part
        return {"deleted": None, "emptied": b""}[damage]

    def _on_a_copy(self, command, changes):
        shutil.rmtree(self._place, ignore_errors=True)
        shutil.copytree(self._source, self._place)
        for name, content in changes.items():
            (self.run / name).unlink() if content is None else (self.run / name).write_bytes(
                content
            )
        return self._call(command)

    def _call(self, command):
        with redirect_stdout(io.StringIO()) as said, redirect_stderr(said):
            status, read = getattr(self, f"_{command}")()
        result = None if status else read(said.getvalue())
        return Outcome(status, said.getvalue(), result, contents(self.run))

    def _predict(self):
        out = self._place / "out.csv"
        arguments = [self.run, self._place / "questions.csv", "--out", out]
        return predict.main(list(map(str, arguments))), lambda said: out.read_text()

    def _export(self):
        out = self._place / "export"
        status = export.main([str(self.run), "--trial=1", "--out", str(out)])
        return status, lambda said: contents(out)

    def _load(self):
        tables = []

        def load():
            found = results.load(self.run)
            tables.extend([found.trials(), found.leaderboard(), found.embedding(), found.workers()])

        return exit_status(load), lambda said: [each.to_csv() for each in tables]

    def _check(self):
        return self._search("--check")[0], lambda said: said.splitlines()[-1]

    def _report(self):
        return report.main([str(self.run)]), lambda said: said.splitlines()[0]

    def _search(self, *more):
        status = run.main([str(self._place / "space.yaml"), "--out", str(self.run), *more])
        return status, lambda said: [
            line for line in said.partition("has finished")[2].splitlines() if _is_result(line)
        ]

    def _extend(self):
        def read(said):
            trials = pd.read_parquet(self.run / "trials.parquet")
            new = trials[self._trials :].drop(columns="seconds")
            return trials[: self._trials].to_csv(), new.to_csv()

        return self._search(f"--trials={self._trials + 1}")[0], read


def _verdict(said):
    return re.search(r"(?s)\nWinner .*?\nMap ", said)[0]


def _is_result(line):
    return not line.startswith(("Note", "Files")) and "/run/" not in line
