"""Each metric straight from its formula, in plain NumPy and float64. Nothing here checks its input.

Functions carry the package's names. Of two classes the greater is positive unless ``pos_label`` says otherwise.
"""

import itertools

import numpy as np


def _floats(values):
    return np.asarray(values, dtype=np.float64)


def _weights(sample_weight, rows):
    return np.ones(rows) if sample_weight is None else _floats(sample_weight)


def _mean(values, sample_weight):
    return np.average(values, axis=0, weights=None if sample_weight is None else _floats(sample_weight))


def _share(values, sample_weight, normalize):
    if normalize:
        return float(_mean(values, sample_weight))
    return float(np.sum(values * _weights(sample_weight, len(values))))


def _divide(above, below):
    above, below = _floats(above), _floats(below)
    return np.divide(above, below, out=np.zeros_like(above), where=below != 0)


def _is_positive(y_true, pos_label=None):
    y_true = np.asarray(y_true)
    return y_true == (np.unique(y_true)[-1] if pos_label is None else pos_label)


def _one_hot(y_true):
    y_true = np.asarray(y_true)
    return y_true == 1 if y_true.ndim == 2 else y_true[:, None] == np.unique(y_true)


# Labels


def binary_confusion(y_true, y_pred, *, threshold=None, pos_label=1, sample_weight=None):
    """(TP, FP, FN, TN)."""
    true = np.asarray(y_true) == pos_label
    said = np.asarray(y_pred) == pos_label if threshold is None else np.asarray(y_pred) > threshold
    cells = (true & said, ~true & said, true & ~said, ~true & ~said)
    if sample_weight is None:
        return tuple(int(cell.sum()) for cell in cells)
    return tuple(float(_floats(sample_weight)[cell].sum()) for cell in cells)


def _codes(y_true, y_pred):
    classes, codes = np.unique(np.concatenate([y_true, y_pred]), return_inverse=True)
    return classes, codes[: len(y_true)], codes[len(y_true) :]


def confusion_matrix(y_true, y_pred, *, sample_weight=None):
    classes, true, pred = _codes(y_true, y_pred)
    size = len(classes)
    w = None if sample_weight is None else _floats(sample_weight)
    return np.bincount(true * size + pred, w, size * size).reshape(size, size)


def _cells(y_true, y_pred, sample_weight):
    """The classes, and each one's TP, FP, FN and TN against the rest."""
    w = _weights(sample_weight, len(y_true))
    if np.ndim(y_true) == 2:
        true, said = _one_hot(y_true), _one_hot(y_pred)
        cells = (true & said, ~true & said, true & ~said, ~true & ~said)
        return np.arange(true.shape[1]), *(w @ cell for cell in cells)
    classes, true, pred = _codes(y_true, y_pred)
    right = true == pred
    tp = np.bincount(true, w * right, len(classes))
    fp = np.bincount(pred, w * ~right, len(classes))
    fn = np.bincount(true, w * ~right, len(classes))
    return classes, tp, fp, fn, w.sum() - tp - fp - fn


def multilabel_confusion_matrix(y_true, y_pred, *, sample_weight=None):
    _, tp, fp, fn, tn = _cells(y_true, y_pred, sample_weight)
    return np.stack([tn, fp, fn, tp], axis=-1).reshape(-1, 2, 2)


def _wrong(y_true, y_pred):
    return (np.asarray(y_true) != np.asarray(y_pred)).reshape(len(y_true), -1)


def accuracy_score(y_true, y_pred, *, normalize=True, sample_weight=None):
    return _share(~_wrong(y_true, y_pred).any(axis=1), sample_weight, normalize)


def zero_one_loss(y_true, y_pred, *, normalize=True, sample_weight=None):
    return _share(_wrong(y_true, y_pred).any(axis=1), sample_weight, normalize)


def hamming_loss(y_true, y_pred, *, sample_weight=None):
    return _share(_wrong(y_true, y_pred).mean(axis=1), sample_weight, True)


def _rate(formula, y_true, y_pred, *, average="binary", pos_label=1, sample_weight=None):
    if average == "samples":
        true, said = _one_hot(y_true), _one_hot(y_pred)
        cells = (cell.sum(axis=1) for cell in (true & said, ~true & said, true & ~said))
        return float(_mean(formula(*cells), sample_weight))
    classes, tp, fp, fn, _ = _cells(y_true, y_pred, sample_weight)
    if average == "micro":
        return float(formula(tp.sum(), fp.sum(), fn.sum()))
    values = formula(tp, fp, fn)
    if average is None:
        return values
    if average == "binary":
        return float(values[classes == pos_label].sum())
    return float(np.average(values, weights=tp + fn if average == "weighted" else None))


def precision_score(y_true, y_pred, **options):
    return _rate(lambda tp, fp, fn: _divide(tp, tp + fp), y_true, y_pred, **options)


def recall_score(y_true, y_pred, **options):
    return _rate(lambda tp, fp, fn: _divide(tp, tp + fn), y_true, y_pred, **options)


def fbeta_score(y_true, y_pred, *, beta, **options):
    def formula(tp, fp, fn):
        return _divide((1 + beta**2) * tp, (1 + beta**2) * tp + beta**2 * fn + fp)

    return _rate(formula, y_true, y_pred, **options)


def f1_score(y_true, y_pred, **options):
    return fbeta_score(y_true, y_pred, beta=1, **options)


def jaccard_score(y_true, y_pred, **options):
    return _rate(lambda tp, fp, fn: _divide(tp, tp + fp + fn), y_true, y_pred, **options)


def precision_recall_fscore_support(y_true, y_pred, *, beta=1.0, average=None, sample_weight=None):
    options = {"average": average, "sample_weight": sample_weight}
    _, tp, _, fn, _ = _cells(y_true, y_pred, sample_weight)
    return (
        precision_score(y_true, y_pred, **options),
        recall_score(y_true, y_pred, **options),
        fbeta_score(y_true, y_pred, beta=beta, **options),
        tp + fn if average is None else None,
    )


def classification_report(y_true, y_pred, *, sample_weight=None, output_dict=True):
    """The dictionary form, for vectors of labels."""
    assert output_dict
    columns = ("precision", "recall", "f1-score", "support")
    table = precision_recall_fscore_support(y_true, y_pred, sample_weight=sample_weight)
    classes = _codes(y_true, y_pred)[0]
    report = {str(name): dict(zip(columns, line)) for name, line in zip(classes, zip(*table))}
    report["accuracy"] = accuracy_score(y_true, y_pred, sample_weight=sample_weight)
    for average, shares in (("macro", None), ("weighted", table[3])):
        means = [np.average(values, weights=shares) for values in table[:3]]
        report[f"{average} avg"] = dict(zip(columns, [*means, table[3].sum()]))
    return report


def balanced_accuracy_score(y_true, y_pred, *, sample_weight=None, adjusted=False):
    _, tp, _, fn, _ = _cells(y_true, y_pred, sample_weight)
    recalls = _divide(tp, tp + fn)[tp + fn > 0]
    chance = 1 / len(recalls) if adjusted else 0
    return float((recalls.mean() - chance) / (1 - chance))


def matthews_corrcoef(y_true, y_pred, *, sample_weight=None):
    _, tp, fp, fn, _ = _cells(y_true, y_pred, sample_weight)
    true, said, total = tp + fn, tp + fp, (tp + fn).sum()
    spread = np.sqrt((total**2 - true @ true) * (total**2 - said @ said))
    return float(_divide(tp.sum() * total - true @ said, spread))


def cohen_kappa_score(y1, y2, *, weights=None, sample_weight=None):
    seen = _floats(confusion_matrix(y1, y2, sample_weight=sample_weight))
    chance = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
    distance = np.abs(np.subtract.outer(np.arange(len(seen)), np.arange(len(seen))))
    cost = {None: distance > 0, "linear": distance, "quadratic": distance**2}[weights]
    return float(1 - (cost * seen).sum() / (cost * chance).sum())


def class_likelihood_ratios(y_true, y_pred, *, sample_weight=None):
    (tn, fp), (fn, tp) = _floats(confusion_matrix(y_true, y_pred, sample_weight=sample_weight))
    return float(tp / (tp + fn) / (fp / (fp + tn))), float(fn / (tp + fn) / (tn / (fp + tn)))


# Probabilities


def log_loss(y_true, y_proba, *, normalize=True, sample_weight=None):
    dtype = np.asarray(y_proba).dtype
    eps = float(np.finfo(dtype if dtype.kind == "f" else np.float64).eps)
    p = _floats(y_proba)
    of_truth = p[_one_hot(y_true)] if p.ndim == 2 else np.where(_is_positive(y_true), p, 1 - p)
    return _share(-np.log(np.clip(of_truth, eps, 1 - eps)), sample_weight, normalize)


def brier_score_loss(y_true, y_proba, *, sample_weight=None, pos_label=None):
    p = _floats(y_proba)
    if p.ndim == 1:
        return _share((_is_positive(y_true, pos_label) - p) ** 2, sample_weight, True)
    return _share(((_one_hot(y_true) - p) ** 2).sum(axis=1), sample_weight, True) / (1 + (p.shape[1] == 2))


def calibration_curve(y_true, y_prob, *, pos_label=None, n_bins=5, strategy="uniform"):
    positive, p = _is_positive(y_true, pos_label), _floats(y_prob)
    edges = np.linspace(0, 1, n_bins + 1)
    edges = edges if strategy == "uniform" else np.percentile(p, edges * 100)
    bins = np.searchsorted(edges[1:-1], p)
    members = [bins == index for index in np.unique(bins)]
    return tuple(np.array([values[rows].mean() for rows in members]) for values in (positive, p))


# Ranked scores


def confusion_matrix_at_thresholds(y_true, y_score, *, pos_label=None, sample_weight=None):
    """(TN, FP, FN, TP, thresholds) for ``score >= threshold``, from the highest score down."""
    w = _weights(sample_weight, len(y_true))
    positive, scores, w = _is_positive(y_true, pos_label)[w > 0], np.asarray(y_score)[w > 0], w[w > 0]
    thresholds, level = np.unique(scores, return_inverse=True)
    tp = np.bincount(level, w * positive)[::-1].cumsum()
    fp = np.bincount(level, w * ~positive)[::-1].cumsum()
    return fp[-1] - fp, fp, tp[-1] - tp, tp, thresholds[::-1]


def roc_curve(y_true, y_score, *, drop_intermediate=True, **options):
    _, fp, _, tp, thresholds = confusion_matrix_at_thresholds(y_true, y_score, **options)
    if drop_intermediate and len(tp) > 2:
        corner = np.r_[True, (np.diff(fp, 2) != 0) | (np.diff(tp, 2) != 0), True]
        fp, tp, thresholds = fp[corner], tp[corner], thresholds[corner]
    return np.r_[0, fp] / fp[-1], np.r_[0, tp] / tp[-1], np.r_[np.inf, _floats(thresholds)]


def precision_recall_curve(y_true, y_score, **options):
    _, fp, _, tp, thresholds = confusion_matrix_at_thresholds(y_true, y_score, **options)
    return np.r_[1, tp / (tp + fp)][::-1], np.r_[0, tp / tp[-1]][::-1], thresholds[::-1]


def det_curve(y_true, y_score, **options):
    fpr, tpr, thresholds = roc_curve(y_true, y_score, drop_intermediate=False, **options)
    part = slice(np.flatnonzero(fpr == 0)[-1], np.flatnonzero(tpr == 1)[0] + 1)
    return fpr[part][::-1], 1 - tpr[part][::-1], thresholds[part][::-1]


def auc(x, y):
    x, y = _floats(x), _floats(y)
    return float(np.sum(np.abs(np.diff(x)) * (y[1:] + y[:-1]) / 2))


def roc_auc_score_quadratic(y_true, y_score, *, sample_weight=None):
    """The weighted share of positive-negative pairs in the right order. For small inputs only."""
    positive, scores, w = _is_positive(y_true), np.asarray(y_score), _weights(sample_weight, len(y_true))
    high, low = scores[positive][:, None], scores[~positive]
    wins = (high > low) + 0.5 * (high == low)
    return float(w[positive] @ wins @ w[~positive] / (w[positive].sum() * w[~positive].sum()))


def _over_columns(binary, y_true, y_score, average, sample_weight):
    scores, w = np.asarray(y_score), _weights(sample_weight, len(y_true))
    if scores.ndim == 1:
        return binary(_is_positive(y_true), scores, w)
    true = _one_hot(y_true)
    if average == "micro":
        return binary(true.ravel(), scores.ravel(), w.repeat(true.shape[1]))
    if average == "samples":
        return float(_mean([binary(*row, None) for row in zip(true, scores)], w))
    values = np.array([binary(*column, w) for column in zip(true.T, scores.T)])
    if average is None:
        return values
    return float(np.average(values, weights=w @ true if average == "weighted" else None))


def roc_auc_score(y_true, y_score, *, average="macro", sample_weight=None, max_fpr=None, multi_class="ovr"):
    """The trapezoidal area under the full curve, from one sort."""

    def binary(positive, scores, w):
        fpr, tpr, _ = roc_curve(positive, scores, pos_label=True, sample_weight=w, drop_intermediate=False)
        if max_fpr in (None, 1):
            return auc(fpr, tpr)
        stop = np.count_nonzero(fpr <= max_fpr)
        last = np.interp(max_fpr, fpr[stop - 1 : stop + 1], tpr[stop - 1 : stop + 1])
        area, chance = auc(np.r_[fpr[:stop], max_fpr], np.r_[tpr[:stop], last]), max_fpr**2 / 2
        return (1 + (area - chance) / (max_fpr - chance)) / 2

    if multi_class != "ovo":
        return _over_columns(binary, y_true, y_score, average, sample_weight)
    true, scores, values, sizes = _one_hot(y_true), np.asarray(y_score), [], []
    for pair in itertools.combinations(range(true.shape[1]), 2):
        rows = true[:, pair].any(axis=1)
        values.append(np.mean([binary(true[rows, side], scores[rows, side], None) for side in pair]))
        sizes.append(rows.sum())
    return float(np.average(values, weights=sizes if average == "weighted" else None))


def average_precision_score(y_true, y_score, *, average="macro", sample_weight=None):
    def binary(positive, scores, w):
        precision, recall, _ = precision_recall_curve(positive, scores, pos_label=True, sample_weight=w)
        return float(np.sum(-np.diff(recall) * precision[:-1]))

    return _over_columns(binary, y_true, y_score, average, sample_weight)


def top_k_accuracy_score(y_true, y_score, *, k=2, normalize=True, sample_weight=None):
    """Of equal scores, the later column ranks higher."""
    best = np.argsort(y_score, axis=1, kind="stable")[:, -k:]
    return _share(np.take_along_axis(_one_hot(y_true), best, axis=1).any(axis=1), sample_weight, normalize)


# Regression


def _over_outputs(values, multioutput):
    values = np.atleast_1d(values)
    if not isinstance(multioutput, str):
        return float(np.average(values, weights=multioutput))
    return values if multioutput == "raw_values" else float(values.mean())


def _mean_loss(loss, y_true, y_pred, *, sample_weight=None, multioutput="uniform_average", root=False):
    means = _mean(loss(_floats(y_true), _floats(y_pred)), sample_weight)
    return _over_outputs(np.sqrt(means) if root else means, multioutput)


def mean_squared_error(y_true, y_pred, **options):
    return _mean_loss(lambda y, p: (y - p) ** 2, y_true, y_pred, **options)


def root_mean_squared_error(y_true, y_pred, **options):
    return mean_squared_error(y_true, y_pred, root=True, **options)


def mean_absolute_error(y_true, y_pred, **options):
    return _mean_loss(lambda y, p: np.abs(y - p), y_true, y_pred, **options)


def mean_absolute_percentage_error(y_true, y_pred, **options):
    return _mean_loss(lambda y, p: np.abs(y - p) / np.maximum(np.abs(y), 2.0**-52), y_true, y_pred, **options)


def mean_pinball_loss(y_true, y_pred, *, alpha=0.5, **options):
    return _mean_loss(lambda y, p: np.where(y > p, alpha, alpha - 1) * (y - p), y_true, y_pred, **options)


def mean_squared_log_error(y_true, y_pred, *, offset=1.0, **options):
    log = np.log1p if offset == 1 else lambda values: np.log(offset + values)
    return _mean_loss(lambda y, p: (log(y) - log(p)) ** 2, y_true, y_pred, **options)


def root_mean_squared_log_error(y_true, y_pred, **options):
    return mean_squared_log_error(y_true, y_pred, root=True, **options)


def mean_tweedie_deviance(y_true, y_pred, *, sample_weight=None, power=0):
    def deviance(y, p):
        if power == 0:
            return (y - p) ** 2
        if power == 1:
            return 2 * (y * np.log(np.where(y > 0, y / p, 1)) - y + p)
        if power == 2:
            return 2 * (np.log(p / y) + y / p - 1)
        one, two = 1 - power, 2 - power
        return 2 * (np.maximum(y, 0) ** two / (one * two) - y * p**one / one + p**two / two)

    return _mean_loss(deviance, y_true, y_pred, sample_weight=sample_weight)


def mean_poisson_deviance(y_true, y_pred, *, sample_weight=None):
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=1)


def mean_gamma_deviance(y_true, y_pred, *, sample_weight=None):
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=2)


def max_error(y_true, y_pred):
    return float(np.abs(_floats(y_true) - _floats(y_pred)).max())


def median_absolute_error(y_true, y_pred, *, multioutput="uniform_average", sample_weight=None):
    errors = np.abs(_floats(y_true) - _floats(y_pred)).reshape(len(y_true), -1)
    if sample_weight is None:
        return _over_outputs(np.median(errors, axis=0), multioutput)
    medians = []
    for column in errors.T:
        order = np.argsort(column)
        below = _floats(sample_weight)[order].cumsum()
        sides = [below.searchsorted(below[-1] / 2, side) for side in ("left", "right")]
        medians.append(column[order][sides].mean())
    return _over_outputs(medians, multioutput)


def _explained(y_true, y_pred, centred, *, sample_weight=None, multioutput="uniform_average"):
    y = _floats(y_true)
    errors = y - _floats(y_pred)
    errors = errors - _mean(errors, sample_weight) if centred else errors
    y = y - y[0]  # Keeps the mean exact for a truth far from zero.
    variance = np.atleast_1d(_mean((y - _mean(y, sample_weight)) ** 2, sample_weight))
    scores = 1 - _mean(errors**2, sample_weight) / variance
    return _over_outputs(scores, variance if str(multioutput) == "variance_weighted" else multioutput)


def r2_score(y_true, y_pred, **options):
    return _explained(y_true, y_pred, False, **options)


def explained_variance_score(y_true, y_pred, **options):
    return _explained(y_true, y_pred, True, **options)


def _class_shares(y_true, sample_weight):
    return np.tile(_mean(_one_hot(y_true), sample_weight), (len(y_true), 1))


def d2_log_loss_score(y_true, y_proba, sample_weight=None):
    constant = _class_shares(y_true, sample_weight)
    model, baseline = (log_loss(y_true, p, sample_weight=sample_weight) for p in (y_proba, constant))
    return 1 - model / baseline


def d2_brier_score(y_true, y_proba, sample_weight=None):
    constant = _class_shares(y_true, sample_weight)
    constant = constant[:, 1] if np.ndim(y_proba) == 1 else constant
    model, baseline = (brier_score_loss(y_true, p, sample_weight=sample_weight) for p in (y_proba, constant))
    return 1 - model / baseline


def d2_tweedie_score(y_true, y_pred, sample_weight=None, power=0):
    constant = np.full(len(y_true), _mean(_floats(y_true), sample_weight))
    options = {"sample_weight": sample_weight, "power": power}
    return 1 - mean_tweedie_deviance(y_true, y_pred, **options) / mean_tweedie_deviance(
        y_true, constant, **options
    )


def d2_pinball_score(y_true, y_pred, sample_weight=None, alpha=0.5):
    w, scores = _weights(sample_weight, len(y_true)), []
    for y, p in zip(*(_floats(values).reshape(len(w), -1).T for values in (y_true, y_pred))):
        order = y.argsort()
        constant = np.full(len(y), y[order][w[order].cumsum().searchsorted(alpha * w.sum())])
        model, baseline = (mean_pinball_loss(y, q, sample_weight=w, alpha=alpha) for q in (p, constant))
        scores.append(1 - model / baseline)
    return np.mean(scores)


def d2_absolute_error_score(y_true, y_pred, sample_weight=None):
    return d2_pinball_score(y_true, y_pred, sample_weight)


def hinge_loss(y_true, pred_decision, sample_weight=None):
    scores = _floats(pred_decision)
    if scores.ndim == 1:
        margins = np.where(_is_positive(y_true), scores, -scores)
    else:
        true = _one_hot(y_true) > 0
        margins = scores[true] - np.where(true, -np.inf, scores).max(axis=1)
    return _mean(np.maximum(1 - margins, 0), sample_weight)


def _reaches(y_score):
    """(row, a, b): whether item b scores at least as high as item a."""
    return np.asarray(y_score)[:, None, :] >= np.asarray(y_score)[:, :, None]


def _gains(y_true, y_score, k=None, log_base=2):
    """Each item has the mean discount of the places that its tie takes."""
    places = np.arange(1, np.shape(y_true)[1] + 1)
    sums = np.append(0, np.cumsum(np.log(log_base) / np.log(places + 1) * (places <= (k or len(places)))))
    last, before = _reaches(y_score).sum(axis=2), (~_reaches(y_score)).sum(axis=1)
    return (_floats(y_true) * (sums[last] - sums[before]) / (last - before)).sum(axis=1)


def dcg_score(y_true, y_score, sample_weight=None, **options):
    return _mean(_gains(y_true, y_score, **options), sample_weight)


def ndcg_score(y_true, y_score, sample_weight=None, k=None):
    return _mean(_divide(_gains(y_true, y_score, k), _gains(y_true, y_true, k)), sample_weight)


def coverage_error(y_true, y_score, sample_weight=None):
    return _mean((_reaches(y_score).sum(axis=2) * _floats(y_true)).max(axis=1), sample_weight)


def label_ranking_average_precision_score(y_true, y_score, sample_weight=None):
    y, reaches = _floats(y_true), _reaches(y_score)
    precisions = (reaches * y[:, None, :]).sum(axis=2) / reaches.sum(axis=2)
    return _mean(
        np.where(y.any(axis=1), _divide((precisions * y).sum(axis=1), y.sum(axis=1)), 1), sample_weight
    )


def label_ranking_loss(y_true, y_score, sample_weight=None):
    pairs = _floats(y_true)[:, :, None] * (1 - _floats(y_true))[:, None, :]
    return _mean(_divide((pairs * _reaches(y_score)).sum(axis=(1, 2)), pairs.sum(axis=(1, 2))), sample_weight)
