import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

CONFIG = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))


def versions(requirements, operator):
    return {
        (requirement.name, Version(specifier.version))
        for requirement in map(Requirement, requirements)
        for specifier in requirement.specifier
        if specifier.operator == operator
    }


def test_the_oldest_group_pins_every_lower_bound():
    project = CONFIG["project"]
    declared = sum(project["optional-dependencies"].values(), project["dependencies"])
    bounds = versions(declared, ">=")
    assert bounds == versions(CONFIG["dependency-groups"]["oldest"], "==")
    assert {name for name, _ in bounds} == {Requirement(text).name for text in declared} - {project["name"]}
