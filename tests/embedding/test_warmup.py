"""When ``warmup`` shares the compiling with a second process."""

import subprocess
import sys

import pytest

from fastmetrics._kernels import cache, pool
from fastmetrics.evaluation import _warmup


@pytest.fixture
def started(tmp_path, monkeypatch):
    """The commands that ``warmup`` tries to start, all in vain, in a process with a new cache."""
    commands, halves = [], []

    def refuse(command, **options):
        commands.append(command)
        raise PermissionError

    def warm_up():
        with monkeypatch.context() as patch:
            patch.setattr(subprocess, "Popen", refuse)
            patch.setattr(_warmup, "_call_all", lambda weighted: halves.append(weighted))
            patch.setattr(cache, "_folders", lambda: [tmp_path / "cache"])
            _warmup.warmup()
        assert halves == [False, True]
        return commands

    monkeypatch.setattr(pool, "_threads", 2)
    return warm_up


def test_the_second_process_finds_this_package(started, tmp_path):
    ((executable, flag, code, *path),) = started()
    where = code.replace("_call_all(True)", "print(_call_all.__code__.co_filename)")
    printed = subprocess.check_output([executable, flag, where, *path], cwd=tmp_path, text=True)
    assert printed.strip() == _warmup.__file__


@pytest.mark.parametrize("reason", ["used cache", "no cache", "one thread", "frozen", "embedded"])
def test_no_second_process(started, reason, tmp_path, monkeypatch):
    if reason == "used cache":
        (tmp_path / "cache").mkdir()
        (tmp_path / "cache" / "kernel.nbc").touch()
    elif reason == "no cache":
        (tmp_path / "cache").touch()  # No folder can be made in its place.
    elif reason == "one thread":
        monkeypatch.setattr(pool, "_threads", 1)
    elif reason == "frozen":
        monkeypatch.setattr(sys, "frozen", True, raising=False)
    else:
        monkeypatch.setattr(sys, "executable", "/usr/bin/uwsgi")
    assert not started()
