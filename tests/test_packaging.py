"""Installed away from the checkout, the package finds its code and its spaces."""

import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.specifiers import SpecifierSet

from tests.helpers import ROOT, command

#: With no final fit, only Ray's workers import the kernel.
BRIEF = ["--set=split.folds=1", "--set=search.refit=no", "--set=search.diagnostics=no"]


def call(*arguments, cwd, env=None):
    words, env = [str(each) for each in arguments], os.environ | (env or {})
    subprocess.run(words, cwd=cwd, env=env, check=True, capture_output=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.usefixtures("real_ray")
def test_the_installed_package_runs_a_shipped_space(tmp_path, source):
    project, installed = tmp_path / "project", tmp_path / "installed"
    left_out = shutil.ignore_patterns(".*", "__pycache__", "runs", "tests")
    shutil.copytree(ROOT, project, ignore=left_out)
    pip, offline = (
        [sys.executable, "-m", "pip"],
        ["--no-deps", "--no-build-isolation", "--no-index"],
    )
    if source == "wheel":
        call(*pip, "wheel", *offline, project, cwd=tmp_path)
        (requirement,) = tmp_path.glob("tripletune-*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
            call(*git, *step, cwd=project)
        requirement = f"git+{project.as_uri()}"
    call(
        *pip, "install", *offline, "--no-compile", "--target", installed, requirement, cwd=tmp_path
    )
    shutil.rmtree(project)

    env = {"PYTHONPATH": str(installed), "PYTHONDONTWRITEBYTECODE": ""}
    if source == "wheel":  # pip builds the same wheel from git, so one search serves for both.
        own = tmp_path / "study"  # A user's own modules of our names are never run.
        own.mkdir()
        for name in ("search", "trainables"):
            (own / f"{name}.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
        options = ["--trials=2", *BRIEF, f"--out={tmp_path / 'runs' / 'crowdste'}"]
        done = command("tripletune", "run", "crowdste", *options, cwd=own, env=env)
        assert (done.returncode, (tmp_path / "ran").exists()) == (0, False), done.stderr
        assert (tmp_path / "runs" / "crowdste" / "best" / "embedding.csv").is_file()
        assert (tmp_path / "runs" / "crowdste" / "report.html").is_file()
        assert list(installed.rglob("kernel.*.pyc")), "the workers ran another copy"
    assert (installed / "tripletune" / "py.typed").is_file()
    call(installed / "bin" / "tripletune", "run", "both", "--check", cwd=tmp_path, env=env)
    done = command("search.run", "crowdste", "--set", "x=1", cwd=tmp_path, env=env)
    assert done.stderr.startswith(str(installed / "search" / "spaces" / "crowdste.yaml"))


def test_python_names_a_users_own_module_that_hides_ours(tmp_path):
    (tmp_path / "search.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "script.py").write_text("import tripletune as tt; tt.simulate()")
    said = command("script", cwd=tmp_path).stderr
    assert f"ImportError: {tmp_path / 'search.py'} hides tripletune's own package search" in said
    assert not (tmp_path / "ran").exists()


def test_a_checkout_for_windows_keeps_the_line_endings_of_shell_scripts(tmp_path):
    for name in (".gitattributes", ".ci", "cluster"):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    (tmp_path / "notes.txt").write_bytes(b"text\n")
    for step in (["init"], ["add", "."], ["checkout-index", "--all", "--prefix=windows/"]):
        call("git", "-c", "core.autocrlf=true", *step, cwd=tmp_path)
    files = (path for path in (tmp_path / "windows").rglob("*") if path.is_file())
    converted = {path.name for path in files if b"\r" in path.read_bytes()}
    assert "notes.txt" in converted
    assert not converted & {"run", "install.sh", "activate.sh"}


@pytest.mark.parametrize(("minor", "has_ray"), [(10, False), (11, True), (14, True), (15, False)])
def test_every_installer_accepts_the_same_pythons(minor, has_ray):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert (f"3.{minor}.0" in SpecifierSet(project["requires-python"])) == has_ray
    for name in ("Makefile", "cluster/install.sh"):
        (check,) = re.findall(r"-c '(import sys; .*)'", (ROOT / name).read_text())
        code = f"import sys; sys.version_info = (3, {minor}, 0); {check}"
        done = subprocess.run([sys.executable, "-S", "-c", code], capture_output=True, text=True)
        assert (done.returncode, "needs Python" in done.stderr) == (not has_ray, not has_ray)
