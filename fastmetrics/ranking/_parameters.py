"""The text of the parameters that the ranking functions share."""

from fastmetrics._docstrings import filled_from

documented = filled_from(
    {
        "any_scores": """
            y_true : array-like of shape (rows,) or (rows, labels)
                The true labels, or a matrix of label indicators.
            y_score : array-like of shape (rows,) or (rows, classes)
                For two classes, the positive one's score. Otherwise a column of scores for each indicator, or
                for each class in sorted order. A frame's columns are matched by name where they can be.
            """,
        "average": """
            average : {"macro", "weighted", "micro", "samples"} or None, default "macro"
                How to combine several columns: their plain mean, their mean weighted by their positive rows,
                all cells ranked together, or the mean over rows of each row's cells. None keeps them apart.
                Two classes have one value, whatever the average.
            """,
        "column_labels": """
            labels : array-like, optional
                The classes that the columns of scores stand for, in sorted order, if the truth may lack some.
            """,
        "drop_flat": """
            drop_intermediate : bool, default False
                Leave out each point that has the same recall as both of its neighbours.
            """,
        "graded_rows": """
            y_true, y_score : array-like of shape (rows, items)
                Each item's relevance and its score, with one query in each row.
            """,
        "labelled_rows": """
            y_true, y_score : array-like of shape (rows, labels)
                Label indicators, which may be sparse, and each label's score. Equal scores all get their worst rank.
            """,
        "cut_off": """
            k : int, optional
                How many of a row's first places count. By default, all.
            """,
        "ignore_ties": """
            ignore_ties : bool, default False
                It has no effect: items with equal scores always share their mean relevance, which costs no time.
            """,
        "area": """
            float or ndarray
                The area, from 0 to 1. With several columns and ``average=None``, an array with one for each.
            """,
    }
)
