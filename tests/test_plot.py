import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.ndimage import binary_dilation
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import fastmetrics as fm
from fastmetrics import plot
from tests.metrics import sample


def axes():
    return Figure().subplots()


def rows(size, share=1.0):
    random = np.random.default_rng(0)
    p = random.random(size)
    return random.random(size) < p * share, p


def pixels(ax):
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba(), int)


@pytest.mark.parametrize("streamed", [False, True])
def test_curves_are_scikit_learns(streamed):
    y, p = rows(300)
    given = [fm.Evaluator(["roc_auc", "ece"]).update(y, p)] if streamed else [y, p]
    for draw, expected in (
        (plot.roc, sk.roc_curve(y, p, drop_intermediate=False)[:2]),
        (plot.precision_recall, sk.precision_recall_curve(y, p)[1::-1]),
        (plot.calibration, calibration_curve(y, p, n_bins=10)[::-1]),
    ):
        np.testing.assert_allclose(draw(*given, ax=axes()).lines[0].get_data(), expected)


@pytest.mark.parametrize("draw", [plot.roc, plot.precision_recall])
@pytest.mark.parametrize("share", [1, 0.002])
def test_thinning_is_not_visible(draw, share):
    y, p = rows(400_000, share)
    thin, whole = draw(y, p, ax=axes()), draw(y, p, ax=axes(), max_points=None)
    assert len(thin.lines[0].get_xdata()) <= plot.MAX_POINTS < len(whole.lines[0].get_xdata())
    inks = [pixels(ax).min(axis=2) < 128 for ax in (thin, whole)]
    for one, other in (inks, inks[::-1]):  # Smoothing may move an edge by a pixel.
        assert not (one & ~binary_dilation(other, np.ones((3, 3)))).any()


def test_models_share_an_ax_and_labels_stay_text():
    ax = axes()
    for label in ("_old", "$x^$"):
        plot.roc(*rows(50), ax=ax, label=label)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_old", "$x^$"]
    assert len(ax.lines) == 3 and pixels(ax).min() == 0


def test_confusion_matrices():
    y, p = rows(300)
    ax = plot.confusion_matrix(y, p, threshold=0.3, ax=axes())
    np.testing.assert_array_equal(ax.images[0].get_array(), sk.confusion_matrix(y, p > 0.3))
    ax = plot.confusion_matrix(list("abcc"), list("abbc"), ax=axes())
    assert [text.get_text() for text in ax.get_yticklabels()] == list("abc")
    assert "".join(text.get_text() for text in ax.texts) == "100010011"
    assert not plot.confusion_matrix(np.arange(100), np.arange(100), ax=axes()).texts


def test_a_sample_of_residuals_keeps_the_extremes():
    y, p = np.random.default_rng(0).normal(size=(2, 50_000))
    points = np.asarray(plot.residuals(y, p, ax=axes(), max_points=500).collections[0].get_offsets())
    assert len(points) <= 500
    assert points.max(axis=0).tolist() == [p.max(), (y - p).max()]


def test_bad_input():
    with pytest.raises(ValueError, match="row 1"):
        plot.residuals([1, 2], [1, np.nan], ax=axes())
    with pytest.raises(ValueError, match="alone"):
        plot.roc(fm.Evaluator("roc_auc"), [0.5], ax=axes())
    with pytest.raises(ValueError, match="predictions"):
        plot.roc([0, 1], ax=axes())


@pytest.mark.parametrize("draw", [plot.roc, plot.precision_recall, plot.calibration])
def test_two_columns_of_probabilities_are_read_by_name(draw):
    y, p = sample("probabilities", 40)
    expected = draw(y, p, ax=Figure().subplots()).lines[0].get_xydata()
    frame = pd.DataFrame({"1": p, "0": 1 - p})
    np.testing.assert_array_equal(draw(y, frame, ax=Figure().subplots()).lines[0].get_xydata(), expected)
    with pytest.raises(ValueError, match="two columns that sum to"):
        draw(y, np.c_[p, p], ax=Figure().subplots())
