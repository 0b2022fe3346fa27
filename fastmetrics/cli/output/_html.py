"""The HTML report: one file with the tables and the plots, which needs no network and no script."""

from __future__ import annotations

import base64
import contextlib
import io
import warnings
from collections.abc import Callable, Iterator, Mapping
from importlib import resources

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import fastmetrics as fm
from fastmetrics import plot
from fastmetrics.cli._errors import UsageError, printable
from fastmetrics.cli._scoring import Scorer
from fastmetrics.cli.output._schema import Result
from fastmetrics.cli.output._tables import summary, tables
from fastmetrics.cli.reading._files import File

SHOWN_GROUPS = 1000


def write_report(
    path: str, result: Result, scorer: Scorer, reports: Mapping[str, fm.Report], files: list[File]
) -> None:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rc(
            "svg", fonttype="none", hashsalt="fastmetrics"
        )  # Real text, and the same ids each time.
        matplotlib.rc("font", size=10)
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("legend", frameon=False)
        warnings.simplefilter("ignore")  # About glyphs and layout: the browser draws the text.
        plots = [(caption, _svg(figure)) for caption, figure in _plots(scorer, reports)]
    title = printable(files[0].name)
    if len(files) > 1:
        title += f" and {len(files) - 1:,} more"
    template = resources.files(__package__).joinpath("report.html.j2").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        title=title,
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


def _plots(scorer: Scorer, reports: Mapping[str, fm.Report]) -> Iterator[tuple[str, Figure]]:
    """Each plot that the metrics have the data for, with its caption."""
    job = scorer.job
    if job.task == "regression":
        yield from _residuals(scorer)
    for metric in job.metrics:
        if metric.reads == "queries":
            yield f"{metric} of each query", _query_values(metric, reports)
    if not job.plots_classes:
        return
    ranked = {
        model.name: scorer.evaluators[model.name] for model in job.models if job.has_binary_scores(model)
    }
    if ranked:
        yield "ROC curve", _curves(scorer, plot.roc, ranked)
        yield "Precision and recall", _curves(scorer, plot.precision_recall, ranked)
    if scorer.calibrations:
        caption = "Calibration of the predicted class" if job.task == "multiclass" else "Calibration"
        yield caption, _curves(scorer, plot.calibration, scorer.calibrations)
    yield from _confusion_matrices(scorer)


def _blank() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4, 3.5), layout="constrained")
    return figure, figure.add_subplot()


def _query_values(metric: fm.Metric, reports: Mapping[str, fm.Report]) -> Figure:
    """Each model's queries from best to worst, so that the area under its line is the unweighted mean."""
    figure, ax = _blank()
    for place, (name, report) in enumerate(reports.items()):
        values = report.queries[metric.key]
        values = values[~np.isnan(values)]
        if len(values):
            percents = np.linspace(0, 100, 501)
            quantiles = np.percentile(values, 100 - percents, method="inverted_cdf")
            # Matplotlib takes text between dollar signs for a formula.
            ax.plot(percents, quantiles, color=f"C{place}", label=printable(name).replace("$", r"\$"))
    ax.set(xlabel="Queries, best first (%)", ylabel=metric.key, xlim=(0, 100), ylim=(-0.02, 1.02))
    ax.legend(ax.lines, [str(line.get_label()) for line in ax.lines])  # Also labels that begin with _.
    return figure


def _residuals(scorer: Scorer) -> Iterator[tuple[str, Figure]]:
    sample = scorer.random_rows
    for name, prediction in sample.predictions.items():
        caption = f"Residuals of {printable(name)}"
        if len(prediction) < scorer.rows:
            caption += f", {len(prediction):,} rows drawn at random"
        figure, ax = _blank()
        plot.residuals(sample.truth, prediction, ax=ax)
        yield caption, figure


def _curves(scorer: Scorer, draw: Callable[..., Axes], evaluators: Mapping[str, fm.Evaluator]) -> Figure:
    figure, ax = _blank()
    for place, model in enumerate(scorer.job.models):  # A model has one colour in all plots.
        if model.name in evaluators:
            draw(evaluators[model.name], ax=ax, label=printable(model.name), color=f"C{place}")
    return figure


def _confusion_matrices(scorer: Scorer) -> Iterator[tuple[str, Figure]]:
    positive = scorer.job.two_classes.positive_name
    for name, evaluator in scorer.evaluators.items():
        classes = evaluator.classes if positive is None else [f"not {positive}", positive]
        names = [printable(str(label)) for label in classes]
        figure, ax = _blank()
        with contextlib.suppress(ValueError):  # Scores without a threshold, or too many classes.
            plot.confusion_matrix(scorer.calibrations.get(name, evaluator), ax=ax, names=names)
            yield f"Confusion matrix of {printable(name)}", figure


def _svg(figure: Figure) -> str:
    image = io.BytesIO()
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(image, format="svg", dpi=200, metadata=no_metadata)
    return base64.b64encode(image.getvalue()).decode()
