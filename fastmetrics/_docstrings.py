"""The text of each parameter that many public names share, and the decorator that puts it in place."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Mapping
from typing import TypeVar

Documented = TypeVar("Documented")

SHARED = {
    "sample_weight": """
        sample_weight : array-like of shape (rows,), optional
            How much each row counts: a finite number from 0 up. By default every row counts once.
        """,
    "positive_label": """
        pos_label : label, optional
            The positive class. By default it is 1 or True, which needs labels of 0 and 1, -1 and 1, or booleans.
        """,
    "binary_scores": """
        y_true : array-like of shape (rows,)
            The true labels.
        y_score : array-like of shape (rows,)
            A number that is higher for rows that are more likely positive, such as a probability or a margin.
        """,
}
"""The parameters that mean the same in every package. A package keeps its own in its ``_parameters``."""

_PLACEHOLDER = re.compile(r"^( *)\{(\w+)\}$", re.MULTILINE)


def filled_from(texts: Mapping[str, str]) -> Callable[[Documented], Documented]:
    """A decorator that replaces each docstring line ``{name}`` by that entry of ``texts`` or of ``SHARED``.

    It returns the function or class itself, so editors and type checkers see its real signature.
    """
    known = {name: textwrap.dedent(text).strip() for name, text in {**SHARED, **texts}.items()}

    def fill(target: Documented) -> Documented:
        if target.__doc__:  # `python -OO` strips docstrings.
            target.__doc__ = _PLACEHOLDER.sub(
                lambda line: textwrap.indent(known[line[2]], line[1]), target.__doc__
            )
        return target

    return fill
