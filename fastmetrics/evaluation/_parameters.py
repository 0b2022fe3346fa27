"""The text of the parameters that this package's public names share."""

from fastmetrics._docstrings import filled_from

documented = filled_from(
    {
        "y_true": """
            y_true : array-like of shape (rows,) or (rows, columns)
                The truth: class labels, numbers, or a matrix of label indicators or of outputs.
            """,
        "y_pred": """
            y_pred : array-like of shape (rows,) or (rows, columns)
                The prediction. It is a score if ``threshold`` is given or a metric needs scores, and otherwise a
                label or a number. A matrix has a column for each class, label or output.
            """,
        "metrics": """
            metrics : str, Metric, or a list of them
                Names such as ``"roc_auc"``, with any options as in ``"fbeta(beta=2)"``.
            """,
        "threshold": """
            threshold : float, optional
                Scores above it predict the positive class. By default it is 0.5, for scores from 0 to 1.
            """,
        "pos_label": """
            pos_label : label, optional
                The positive class of two. It can be left out for 0 and 1, -1 and 1, and booleans.
            """,
        "labels": """
            labels : array-like, optional
                The classes that an average takes in, or that the columns of scores stand for. By default, those
                that occur, sorted.
            """,
        "y_pred_is": """
            y_pred_is : {"scores"}, optional
                Says that ``y_pred`` holds scores although all the metrics are of predicted labels. Without
                ``threshold``, they must lie in [0, 1] and are cut at 0.5.
            """,
        "flatten": """
            flatten : bool, default False
                Score arrays of any shape, such as images, element by element. Scores for each class lie along one
                more axis at the end. Weights and keys have the truth's shape, or just its first axes.
            """,
        "ignore_label": """
            ignore_label : label, optional
                Leave out the rows whose truth is this label, whatever is predicted for them.
            """,
        "by": """
            by : array-like of shape (rows,), or several in a dict, a frame or a list, optional
                Keys, such as the country or the day. Each group of rows with equal keys gets values of its own.
            """,
        "query": """
            query : array-like of shape (rows,), optional
                Each row's query or user, in any order, for metrics such as ``"ndcg"``. Then ``y_true`` is the
                relevance. Without it, those metrics take matrices with one query in each row.
            """,
        "goal": """
            maximize : str or Metric, optional
                A two-class metric of predicted labels for which higher is better, such as "mcc". By default "f1".
                One from ``count_metric`` is optimised in its own direction.
            beta : float, optional
                Maximise the F-score in which recall matters this many times as much as precision.
            cost_fp, cost_fn : float, optional
                The price of a false positive and of a false negative. Give both, in place of a metric, to minimise
                their total.
            min_precision, min_recall, max_fpr : float, optional
                Limits from 0 to 1 that the cut must meet, up to rounding. If no cut does, the error says what can
                be reached.
            """,
        "spill_dir": """
            spill_dir : str or path, optional
                The folder for rows beyond the memory limit. By default, the system's temporary folder.
            """,
        "ci": """
            ci : float, optional
                The level of a confidence interval for each metric, such as 0.95. By default there is none.
            """,
        "cluster": """
            cluster : array-like of shape (rows,), optional
                A key, such as the user, whose rows were drawn together. By default rows are independent, or
                with ``query`` whole queries are. It must keep each query whole.
            """,
        "method": """
            method : {"auto", "bootstrap", "delong"}, default "auto"
                ``"auto"`` suits the method to each metric, and ``"bootstrap"`` resamples for all of them.
                ``"delong"`` gives the textbook interval and test of a two-class AUC, which need many errors.
            """,
        "weights_are": """
            weights_are : {"counts", "importance"}, optional
                What ``sample_weight`` means, which an interval must know: a row stands for that whole number of
                rows, or it is one row that matters that much.
            """,
        "n_resamples": """
            n_resamples : int, default 1000
                The number of replicates in a bootstrap.
            """,
        "random_state": """
            random_state : int or None, default 0
                The seed of a bootstrap, which gives the same result on any number of threads. None takes a new one.
            """,
    }
)
