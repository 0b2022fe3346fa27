"""The manual's examples run as written, and its links and names are real."""

import re
import shlex
from pathlib import Path

import pytest

import fastmetrics as fm
from fastmetrics._formulas.table import TABLE
from fastmetrics.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize(
    "page", [path for path, text in PAGES.items() if "```" in text], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    blocks = re.findall(r"^```python\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)
    commands = re.findall(r"^fastmetrics score examples/.*", PAGES[page], re.MULTILINE)
    assert blocks or commands
    exec(compile("".join(blocks), page.name, "exec"), {})
    for command in commands:
        capsys.readouterr()
        assert main(shlex.split(command)[1:]) == 0
        assert capsys.readouterr().out


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", text):
            linked = (page.parent / target).read_text(encoding="utf-8") if target else text
            headings = re.findall(r"^#+ (.*)", linked.lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page.name} links to {target}#{anchor}"


def test_every_metric_and_function_is_documented():
    names = set(re.findall(r"\w+", "".join(PAGES.values())))
    assert {re.sub("_(macro|micro|weighted)$", "", name) for name in TABLE} <= names
    assert {name for name in fm.__all__ if name.islower()} <= names
