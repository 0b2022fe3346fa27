"""The HTML report: one file with the tables and the plots, which needs no network and no script."""

from __future__ import annotations

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator
from importlib.resources import files as resources
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

import fastmetrics as fm
from fastmetrics import plot
from fastmetrics.cli._errors import UsageError, printable
from fastmetrics.cli._files import File
from fastmetrics.cli._result import Result
from fastmetrics.cli._scoring import Scores
from fastmetrics.cli._tables import summary, tables

SHOWN_GROUPS = 1000
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fastmetrics",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def _axes() -> Any:
    return Figure(figsize=(4, 3.5), layout="constrained").subplots()


def _plots(scores: Scores) -> Iterator[tuple[str, Any]]:
    """Each plot that the metrics have the data for, with its caption."""
    job = scores.job
    names = [printable(model.name) for model in job.models]
    if job.task == "regression":
        part = f", {len(scores.sample):,} rows drawn at random" * (len(scores.sample) < scores.rows)
        for at, name in enumerate(names):
            yield f"Residuals of {name}{part}", plot.residuals(*scores.sample[:, [1, 2 + at]].T, ax=_axes())
        return
    ranked = [own if job.is_scored(model) else None for model, own in zip(job.models, scores.evaluators)]
    forecasts = [scores.forecasts.get(model.name) for model in job.models]
    curves: list[tuple[str, Any, list[Any]]] = [
        ("ROC curve", plot.roc, ranked),
        ("Precision and recall", plot.precision_recall, ranked),
        ("Calibration" + " of the predicted class" * (job.task == "multiclass"), plot.calibration, forecasts),
    ]
    for caption, draw, evaluators in curves:
        ax = _axes()
        for at, evaluator in enumerate(evaluators):
            if evaluator is not None:
                draw(evaluator, ax=ax, label=names[at], color=f"C{at}")
        if ax.lines:
            yield caption, ax
    two = [f"not {job.positive_name}", job.positive_name] if job.task == "binary" else None
    for name, forecast, evaluator in zip(names, forecasts, scores.evaluators):
        classes = [printable(str(label)) for label in two or evaluator.classes]
        with contextlib.suppress(ValueError):  # Scores without a threshold, or too many classes.
            ax = plot.confusion_matrix(forecast or evaluator, ax=_axes(), names=classes)
            yield f"Confusion matrix of {name}", ax


def _svg(ax: Any) -> str:
    image = io.BytesIO()
    ax.figure.savefig(
        image, format="svg", dpi=200, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return base64.b64encode(image.getvalue()).decode()


def write_report(path: str, result: Result, scores: Scores, files: list[File]) -> None:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About glyphs and layout: the browser draws the text.
        plots = [(caption, _svg(ax)) for caption, ax in _plots(scores)]
    source = resources(__package__).joinpath("report.html.j2").read_text("utf-8")
    page = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        title=printable(files[0].name) + f" and {len(files) - 1:,} more" * (len(files) > 1),
        summary=summary(result),
        result=result,
        tables=tables(result, SHOWN_GROUPS),
        plots=plots,
        version=fm.__version__,
    )
    try:
        with open(path, "w", encoding="utf-8") as file:
            file.write(page)
    except OSError as error:
        raise UsageError(f"--report {path} cannot be written: {error.strerror}.") from None
