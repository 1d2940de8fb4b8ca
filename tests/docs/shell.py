"""The commands of the manual's `sh` blocks. A command that is not known here fails its test.

The product's commands run in this process, through their entry points. These cannot run in a test,
and are only checked:

- A search with `--address`, or under `sbatch`, runs with `--check`. Its cluster file must pass
  Ray's schema, and the options of `sbatch` must be ones that we know.
- For `ray up` and `ray down`, the cluster file must pass Ray's schema.
- For `pip install`, the target must be this project, with extras that it has.
- For `make`, the Makefile must have the target. Of `make run`, the search itself is run.
- For `source .venv/bin/activate`, the Makefile must create that environment.
"""

import re
import shlex
import tomllib
from importlib import import_module
from pathlib import Path

import yaml

from search.cli.options import is_cluster_file, takes_jobs
from search.engine.nodes import worker_nodes
from tests.helpers import ROOT
from tripletune.__main__ import main

#: The others need a cluster, or take many minutes.
_RUNNABLE = ("run", "predict", "embed", "export", "report", "compare", "align", "design")
_MAKEFILE = (ROOT / "Makefile").read_text()
_SBATCH_OPTION = re.compile(r"--(nodes|gpus-per-node|cpus-per-task)=\d+|--mem(-per-cpu)?=\d+[MG]")


def commands(text):
    """Return the words of each command. Pipes, variables and the like would need a real shell."""
    found = []
    for line in text.replace("\\\n", "").splitlines():
        unquoted = re.sub(r"""'[^']*'|"[^"$`]*"|(^|\s)#.*""", "", line)
        assert not re.search(r"[|&;<>()$`*?~{}\[\]]", unquoted), f"needs a shell: {line}"
        found.append(shlex.split(line, comments=True))
    return [words for words in found if words]


def run_command(words):
    match words:
        case ["tripletune", command, *arguments] if command in _RUNNABLE:
            _succeed(main, [command, *arguments])
        case ["python", "-m", "search.run", *arguments]:
            _succeed(import_module("search.run").main, arguments)
        case ["ray", "up" | "down", file]:
            check_cluster_file(Path(file).read_text("utf-8"))
        case ["sbatch", *arguments]:
            _check_batch_job(arguments)
        case ["pip", "install", target]:
            _check_installation(target)
        case ["make", "run"]:
            run_command(re.search(r"(?m)^run:.*\n\t\$\(BIN\)/(.+)", _MAKEFILE)[1].split())
        case ["make", target]:
            assert f"\n{target}:" in _MAKEFILE, f"the Makefile has no target {target}"
        case ["source", ".venv/bin/activate"]:
            assert " -m venv .venv\n" in _MAKEFILE
        case _:
            raise AssertionError(f"no test knows how to check this: {shlex.join(words)}")


def check_cluster_file(text):
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load(text))
    validate_config(config)
    assert worker_nodes(config)


def _succeed(entry, arguments):
    if address := re.search(r" --address[ =](\S+)", " ".join(["", *arguments])):
        takes_jobs(address[1])  # It refuses what is no address.
        if is_cluster_file(address[1]):
            check_cluster_file(Path(address[1]).read_text("utf-8"))
        arguments = [*arguments, "--check"]
    try:
        status = entry(arguments)
    except SystemExit as stop:
        status = stop.code
    assert status == 0, f"exit status {status}: {shlex.join(arguments)}"


def _check_batch_job(arguments):
    script, *rest = arguments
    if script.startswith("-"):
        assert _SBATCH_OPTION.fullmatch(script), f"an unknown option of sbatch: {script}"
        _check_batch_job(rest)
    else:
        assert Path(script).read_text().endswith(' -m search.run --address slurm "$@"\n')
        run_command(["python", "-m", "search.run", "--address", "slurm", *rest])


def _check_installation(target):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert target in (".", *(f".[{extra}]" for extra in project["optional-dependencies"])), (
        f"neither this project nor one of its extras: {target}"
    )
