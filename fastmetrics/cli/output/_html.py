"""The HTML report: one file with the tables and the plots, which needs no network and no script."""

from __future__ import annotations

import base64
import contextlib
import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import resources
from itertools import cycle

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import fastmetrics as fm
from fastmetrics import plot
from fastmetrics.cli._errors import UsageError, printable
from fastmetrics.cli._scoring import MOST_CLASS_CURVES, Scorer
from fastmetrics.cli.output._forest import add_legend, forest_plots
from fastmetrics.cli.output._schema import FEW_MODELS, Result, shown_order
from fastmetrics.cli.output._tables import summary, tables
from fastmetrics.cli.reading._files import File
from fastmetrics.cli.reading._labels import ClassLabel

SHOWN_GROUPS = 1000
_CLASS_CURVE_POINTS = 2000
_DASHES = ("-", "--", "-.", ":")
"""Models share many values of queries, and a solid line would hide those before it."""


def write_report(
    path: str, result: Result, scorer: Scorer, reports: Mapping[str, fm.Report], files: list[File]
) -> None:
    with matplotlib.rc_context(), warnings.catch_warnings():
        # Real text, and the same ids each time.
        matplotlib.rc("svg", fonttype="none", hashsalt="fastmetrics")
        matplotlib.rc("font", size=10)
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("legend", frameon=False)
        warnings.simplefilter("ignore")  # About glyphs and layout: the browser draws the text.
        colors = _colors(result)
        forests = [(caption, _svg(figure)) for caption, figure in forest_plots(scorer.job, result, colors)]
        plots = [(caption, _svg(figure)) for caption, figure in _plots(scorer, reports, colors)]
    title = printable(files[0].name)
    if len(files) > 1:
        title += f" and {len(files) - 1:,} more"
    template = resources.files(__package__).joinpath("report.html.j2").read_text("utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        title=title,
        summary=summary(result),
        result=result,
        tables=tables(result, SHOWN_GROUPS),
        forests=forests,
        plots=plots,
        plot_notes=_plot_notes(result, colors),
        version=fm.__version__,
    )
    try:
        with open(path, "w", encoding="utf-8") as file:
            file.write(page)
    except OSError as error:
        raise UsageError(f"--report {path} cannot be written: {error.strerror}.") from None


def _colors(result: Result) -> dict[str, str]:
    """The models that are drawn, each with its colour in all plots: the baseline, and the best few others."""
    names, baseline = shown_order(result)[:FEW_MODELS], result["baseline"]
    if baseline is not None and baseline not in names:
        names[-1] = baseline
    return {name: f"C{place}" for place, name in enumerate(names)}


def _plot_notes(result: Result, colors: Mapping[str, str]) -> list[str]:
    models, notes = result["models"], []
    if len(colors) < len(models):
        notes.append(
            printable(f"Of the {len(models):,} models, groups and curves are drawn for {', '.join(colors)}.")
        )
    if any(len(model.get("classes", ())) > MOST_CLASS_CURVES for model in models.values()):
        notes.append(f"Each class gets curves of its own only if there are at most {MOST_CLASS_CURVES}.")
    return notes


def _plots(
    scorer: Scorer, reports: Mapping[str, fm.Report], colors: Mapping[str, str]
) -> Iterator[tuple[str, Figure]]:
    """Each plot that the metrics have the data for, with its caption."""
    job = scorer.job
    if job.plots_residuals:
        yield from _residuals(scorer, colors)
    for metric in job.metrics:
        if metric.reads == "queries":
            yield f"{metric} of each query", _query_values(metric, reports, colors)
    if not job.plots_classes:
        return
    ranked = {
        model.name: scorer.main_evaluator(model.name) for model in job.models if job.has_binary_scores(model)
    }
    if ranked.keys() & colors.keys():
        yield "ROC curve", _curves(plot.roc, ranked, colors)
        yield "Precision and recall", _curves(plot.precision_recall, ranked, colors)
    models = {model.name: model for model in job.models}
    for name in colors:
        if of_classes := scorer.class_curves(models[name]):
            yield f"ROC curve of each class, {printable(name)}", _class_curves(plot.roc, of_classes)
            yield (
                f"Precision and recall of each class, {printable(name)}",
                _class_curves(plot.precision_recall, of_classes),
            )
    if scorer.calibrations.keys() & colors.keys():
        caption = "Calibration of the predicted class" if job.task == "multiclass" else "Calibration"
        yield caption, _curves(plot.calibration, scorer.calibrations, colors)
    yield from _confusion_matrices(scorer, colors)


def _blank() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4, 3.5), layout="constrained")
    return figure, figure.add_subplot()


def _query_values(metric: fm.Metric, reports: Mapping[str, fm.Report], colors: Mapping[str, str]) -> Figure:
    """Each model's queries from best to worst, so that the area under its line is the unweighted mean."""
    figure, ax = _blank()
    drawn = []
    for (name, color), dashes in zip(colors.items(), cycle(_DASHES)):
        values = reports[name].queries[metric.key]
        values = values[~np.isnan(values)]
        if len(values):
            percents = np.linspace(0, 100, 501)
            quantiles = np.percentile(values, 100 - percents, method="inverted_cdf")
            ax.plot(percents, quantiles, color=color, linestyle=dashes)
            drawn.append(name)
    ax.set(xlabel="Queries, best first (%)", ylabel=metric.key, xlim=(0, 100), ylim=(-0.02, 1.02))
    add_legend(figure, list(ax.lines), drawn)
    return figure


def _residuals(scorer: Scorer, names: Iterable[str]) -> Iterator[tuple[str, Figure]]:
    sample = scorer.random_rows
    for name in names:
        prediction = sample.predictions[name]
        caption = f"Residuals of {printable(name)}"
        if len(prediction) < scorer.rows:
            caption += f", {len(prediction):,} rows drawn at random"
        figure, ax = _blank()
        plot.residuals(sample.truth, prediction, ax=ax)
        yield caption, figure


def _curves(
    draw: Callable[..., Axes], evaluators: Mapping[str, fm.Evaluator], colors: Mapping[str, str]
) -> Figure:
    figure, ax = _blank()
    for name, color in colors.items():
        if name in evaluators:
            draw(evaluators[name], ax=ax, label=printable(name), color=color)
    return figure


def _class_curves(draw: Callable[..., Axes], evaluators: Mapping[ClassLabel, fm.Evaluator]) -> Figure:
    """Each class against the rest. There are ten colours, so further classes are dashed."""
    figure, ax = _blank()
    with matplotlib.rc_context(
        {"legend.fontsize": min(10, 140 / len(evaluators)), "legend.labelspacing": 0.2}
    ):
        for place, (label, evaluator) in enumerate(evaluators.items()):
            style = {"color": f"C{place}", "linestyle": "-" if place < 10 else "--", "linewidth": 1.2}
            draw(
                evaluator,
                ax=ax,
                label=f"{printable(str(label)):.20}",
                max_points=_CLASS_CURVE_POINTS,
                **style,
            )
    return figure


def _confusion_matrices(scorer: Scorer, models: Iterable[str]) -> Iterator[tuple[str, Figure]]:
    positive = scorer.job.two_classes.positive_name
    for name in models:
        evaluator = scorer.main_evaluator(name)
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
