"""Every public function, class and method describes its parameters and its result, with an example that runs."""

import doctest
import inspect
import re

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics import plot

PUBLIC = {name: getattr(fm, name) for name in fm.__all__}
PUBLIC |= {f"plot.{name}": getattr(plot, name) for name in plot.__all__}
METHODS = {
    f"{name}.{member}": method
    for name, cls in PUBLIC.items()
    if inspect.isclass(cls)
    for member, method in inspect.getmembers(cls, inspect.isroutine)
    if not member.startswith("_") and (getattr(method, "__module__", None) or "").startswith("fastmetrics")
}
EVERYTHING = PUBLIC | METHODS


def sections(target):
    _, *parts = re.split(r"^([A-Z][\w ]+)\n-{3,}\n", inspect.getdoc(target) or "", flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2]))


def is_error(target):
    return inspect.isclass(target) and issubclass(target, BaseException)


@pytest.mark.parametrize("name", EVERYTHING)
def test_parameters_and_result_are_described(name):
    target = EVERYTHING[name]
    found = sections(target)
    assert inspect.getdoc(target)
    assert not re.search(r"^\s*\{\w+\}$", inspect.getdoc(target), re.MULTILINE)
    if is_error(target):
        return
    signature = inspect.signature(target)
    text = found.get("Parameters", "") + (found.get("Attributes", "") if inspect.isclass(target) else "")
    described = {
        word for line in re.findall(r"^(\S.*?) :", text, re.MULTILINE) for word in re.findall(r"\w+", line)
    }
    assert set(signature.parameters) - {"self"} <= described
    if not inspect.isclass(target):
        assert described <= set(signature.parameters)
        assert "Returns" in found or "Yields" in found or signature.return_annotation == "None"


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_has_an_example(name):
    assert ">>>" in sections(PUBLIC[name]).get("Examples", "")


@pytest.mark.parametrize(
    "name", [name for name, target in EVERYTHING.items() if ">>>" in (target.__doc__ or "")]
)
def test_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(
        EVERYTHING[name].__doc__, {"fm": fm, "np": np}, name, None, 0
    )
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(example).failed
