import graphlib
import re
from pathlib import Path

import fastmetrics.cli

FOLDER = Path(fastmetrics.cli.__file__).parent


def test_the_commands_modules_import_each_other_without_a_cycle():
    imports = {}
    for path in FOLDER.rglob("*.py"):
        module = ".".join(path.relative_to(FOLDER).with_suffix("").parts)
        imports[module] = re.findall(r"from fastmetrics\.cli\.([\w.]+) import", path.read_text("utf-8"))
    order = list(graphlib.TopologicalSorter(imports).static_order())  # Raises CycleError.
    assert order.index("reading._reader") < order.index("_job") < order.index("output._result")
