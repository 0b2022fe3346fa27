"""The text of the parameters that the regression functions share."""

from fastmetrics._docstrings import filled_from

documented = filled_from(
    {
        "targets": """
            y_true, y_pred : array-like of shape (rows,) or (rows, outputs)
                The true and the predicted values. Two frames with the same column names are paired by name.
            """,
        "single_target": """
            y_true, y_pred : array-like of shape (rows,)
                The true and the predicted values.
            """,
        "multioutput": """
            multioutput : {"uniform_average", "raw_values"} or array-like, default "uniform_average"
                How to combine several outputs: their plain mean, not at all, or their mean with these weights.
            """,
        "multioutput_by_variance": """
            multioutput : str or array-like, default "uniform_average"
                How to combine several outputs: "uniform_average" is their plain mean, "variance_weighted"
                weighs each by the variance of its truth, and "raw_values" keeps them apart. An array gives
                each its weight.
            """,
        "offset": """
            offset : float, default 1.0
                What is added to each value before its logarithm is taken. Values must be above ``-offset``.
            """,
        "force_finite": """
            force_finite : bool, default True
                A constant truth has no variance to explain. It then scores 1 if nothing is left unexplained,
                and otherwise 0. With False it scores NaN and -inf instead.
            """,
        "error": """
            float or ndarray
                The error, from 0 up. With ``multioutput="raw_values"``, an array with one for each output.
            """,
        "share_explained": """
            float or ndarray
                At most 1, and negative for predictions that do worse than the truth's mean. With
                ``multioutput="raw_values"``, an array with one for each output.
            """,
        "share_removed": """
            float or ndarray
                At most 1, and negative for predictions that do worse than the constant. With
                ``multioutput="raw_values"``, an array with one for each output.
            """,
        "deviance": """
            float
                The mean deviance, which is 0 for exact predictions.
            """,
    }
)
