import ast
from pathlib import Path

import pytest

import fastmetrics as fm
from fastmetrics import acceleration, classification, clustering, evaluation, ranking, regression, splits
from fastmetrics._summaries.kind import Kind

PACKAGE = Path(fm.__file__).parent
LAYERS = [
    {"__main__"},
    {"cli"},
    {"plot"},
    {"__init__"},
    {"acceleration"},
    {"splits"},
    {"evaluation"},
    {"classification", "clustering", "ranking", "regression"},
    {"_formulas"},
    {"_summaries"},
    {"_inputs"},
    {"_kernels"},
    {"_types", "_docstrings"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def nodes(path):
    return ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def imports(path):
    for node in nodes(path):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down_and_only_the_compiler_imports_numba():
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for package, part, *_ in (f"{name}.".split(".") for name in imports(path)):
            if package == "fastmetrics" and part != layer:
                assert DEPTH.get(part, DEPTH["__init__"]) > DEPTH[layer], f"{path} imports {part}"
            assert package != "sklearn"
            assert package not in ("numba", "llvmlite") or path.name in (
                "compile.py",
                "target.py",
                "cache.py",
            )


def test_the_command_uses_public_names_only():
    allowed = {"cli", "_types", "plot", "__version__", *fm.__all__}
    for path in (PACKAGE / "cli").rglob("*.py"):
        for name in imports(path):
            if name.startswith("fastmetrics."):
                assert name.split(".")[1] in allowed, f"{path} imports {name}"
        for node in nodes(path):
            if isinstance(node, ast.Attribute):
                assert node.attr != "recipe", f"{path}:{node.lineno}"
                if ast.unparse(node.value) == "fm":
                    assert node.attr in allowed, f"{path}:{node.lineno}"


def with_subclasses(base):
    return [base, *(found for child in base.__subclasses__() for found in with_subclasses(child))]


def branch_subjects(node):
    """The expressions by which a comparison, a case or a test of a type or a prefix tells things apart."""
    if isinstance(node, ast.Compare):
        return [node.left, *node.comparators]
    if isinstance(node, ast.match_case):
        return [node.pattern]
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("isinstance", "issubclass", "swith")):
        return node.args
    return []


def branches_on_names(found):
    """The lines that ask for a certain kind of summary or a certain metric."""
    kinds = with_subclasses(Kind)
    classes = {kind.__name__ for kind in kinds}
    metric_names = set(fm.metric_names())
    kind_names = {kind.name for kind in kinds if isinstance(getattr(kind, "name", None), str)}
    lines = []
    for node in found:
        parts = [part for subject in branch_subjects(node) for part in ast.walk(subject)]
        texts = {part.value for part in parts if isinstance(part, ast.Constant)}
        names = {getattr(part, "id", None) or getattr(part, "attr", None) for part in parts}
        # "counts" is also a value of weights_are, so a kind's name counts only beside a kind or a name.
        asks_kind = texts & kind_names and names & {"kind", "kinds", "of_kind", "name"}
        if names & classes or texts & metric_names or asks_kind:
            lines.append(parts[0].lineno)
    return lines


@pytest.mark.parametrize("package", ["evaluation", "splits", "cli"])
def test_no_branch_on_a_kind_or_a_metric(package):
    for path in (PACKAGE / package).rglob("*.py"):
        assert not branches_on_names(nodes(path)), path


@pytest.mark.parametrize(
    "code",
    ["isinstance(kind, Ranks)", "kind.name == 'counts'", "m.name in ('f1', 'mae')", "key.startswith('f1')"],
)
def test_such_a_branch_would_be_found(code):
    assert branches_on_names(ast.walk(ast.parse(code))) == [1]


def test_every_public_name_is_exported_once():
    parts = (classification, clustering, ranking, regression, evaluation, splits, acceleration)
    others = ["InputError", "UndefinedMetricWarning", "get_num_threads", "set_num_threads"]
    assert sorted(fm.__all__) == sorted(others + [name for part in parts for name in part.__all__])
    assert all(getattr(fm, name) is getattr(part, name) for part in parts for name in part.__all__)
