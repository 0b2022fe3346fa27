"""The text of the parameters that the classification functions share."""

from fastmetrics._docstrings import filled_from

documented = filled_from(
    {
        "label_vectors": """
            y_true, y_pred : array-like of shape (rows,)
                The true and the predicted labels: whole numbers, booleans, text or dates.
            """,
        "labels_or_indicators": """
            y_true, y_pred : array-like of shape (rows,) or (rows, labels)
                The true and the predicted labels, or two matrices of label indicators, which may be sparse.
                Two frames with the same column names are paired by name.
            """,
        "probabilities": """
            y_true : array-like of shape (rows,) or (rows, classes)
                The true labels, or a matrix with a single 1 in each row.
            y_proba : array-like of shape (rows, classes) or (rows,)
                A column of probabilities for each class, in sorted order or named as the classes. Two classes
                may have only the probability of the positive one, which by default is the greater.
            """,
        "column_labels": """
            labels : array-like, optional
                The classes that the probabilities stand for, in sorted order, if the truth may lack some.
            """,
        "normalize": """
            normalize : bool, default True
                With False, return the total over the rows and not their mean.
            """,
        "chosen_labels": """
            labels : array-like, optional
                The classes to take in, in the order of the result; for indicators, column numbers. By default,
                all that occur in the truth or the prediction, in sorted order.
            """,
        "binary_pos_label": """
            pos_label : label, default 1
                The class that ``average="binary"`` scores.
            """,
        "average": """
            average : {"binary", "micro", "macro", "weighted", "samples"} or None
                "binary" scores the class ``pos_label`` of two. "micro" pools the counts of all classes, "macro"
                is the plain mean of their scores, and "weighted" weighs each by its rows in the truth.
                "samples" is the mean over the rows of indicators. None gives a score for each class.
            """,
        "zero_division": """
            zero_division : {"warn", 0, 1, nan}, default "warn"
                The score where its denominator is 0. "warn" is 0 with an ``UndefinedMetricWarning``, and NaN
                leaves the class out of an average.
            """,
        "beta": """
            beta : float
                How many times as much recall matters as precision: 0 gives precision, and infinity recall.
            """,
        "skill": """
            float
                At most 1, and negative for forecasts that do worse than the classes' shares.
            """,
        "rate": """
            float or ndarray
                The score, from 0 to 1. With ``average=None``, an array with one for each class.
            """,
    }
)
