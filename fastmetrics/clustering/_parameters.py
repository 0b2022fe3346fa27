"""The text of the parameters that the clustering functions share."""

from fastmetrics._docstrings import filled_from

documented = filled_from(
    {
        "partitions": """
            labels_true, labels_pred : array-like of shape (rows,)
                Each row's true and predicted cluster. Only which rows share an id matters, so the two need not
                have the same ids, or ids of one type.
            """,
        "average_method": """
            average_method : {"arithmetic", "geometric", "min", "max"}, default "arithmetic"
                Which mean of the two partitions' entropies counts as full agreement.
            """,
        "beta": """
            beta : float, default 1.0
                How many times as much completeness matters as homogeneity, from 0 up.
            """,
    }
)
