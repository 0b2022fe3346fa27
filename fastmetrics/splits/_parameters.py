"""The text of the parameters that several splitters, or several ways to cross-validate, share."""

from fastmetrics._docstrings import filled_from

documented = filled_from(
    {
        "n_folds": """
            n_splits : int, default 5
                The number of folds, at least 2.
            """,
        "n_repeats": """
            n_repeats : int, default 10
                How many times the rows are shuffled and cut into folds.
            """,
        "random_state": """
            random_state : int or numpy.random.RandomState, optional
                A seed gives the same splits at every call. A ``RandomState`` is advanced, as scikit-learn
                advances it. By default NumPy's global state is used.
            """,
        "train_size": """
            train_size : float or int, optional
                The size of the training part, as a fraction (rounded down) or a count. By default, all
                that is not tested.
            """,
        "split_data": """
            X : array-like of shape (rows, ...)
                The data. Only its number of rows is read.
            y : array-like of shape (rows,), optional
                Each row's class, for the stratified splitters.
            groups : array-like of shape (rows,), optional
                Each row's group, for the splitters that keep groups whole.
            """,
        "arrays": """
            *arrays : array-like of shape (rows, ...)
                The data to cut. Arrays, tensors, frames and tables keep their type. Sparse matrices come
                back as CSR, and other sequences as lists.
            """,
        "candidates": """
            candidates : dict
                Models by name, each as ``cross_evaluate`` takes it. All get the same folds.
            """,
        "X_and_y": """
            X : array-like of shape (rows, ...)
                The models' input, in any container that they take. For a model that scikit-learn tags as
                pairwise, a square matrix of distances or of kernel values.
            y : array-like of shape (rows,) or (rows, outputs)
                The truth: classes, numbers, or a matrix of label indicators.
            """,
        "metric": """
            metric : str or Metric
                The one metric that decides. It knows whether higher is better.
            """,
        "cv": """
            cv : int, splitter, or iterable of (train, test) rows, default 5
                A number means shuffled folds that keep ``groups`` whole, stratified for classification
                metrics. A fold with a row or a group on both sides is refused.
            """,
        "study_options": """
            groups : array-like of shape (rows,), optional
                Rows with equal values never meet across a split. A search inside a model gets the groups
                too, if its own ``cv`` splits by them.
            query : array-like of shape (rows,), optional
                Each row's query, for metrics such as ``"ndcg"``. Queries are kept whole: they are the default
                ``groups``, and other groups must not split them. A ranker gets them in ``fit``, under its keyword
                ``qid``, ``group`` or ``group_id``.
            sample_weight : array-like of shape (rows,), optional
                How much each row counts in the metrics, and in ``fit`` if the model takes weights. With
                scikit-learn's metadata routing on, the model's requests decide.
            pos_label : label, optional
                The positive one of two classes. Labels 0 and 1, -1 and 1, and booleans need none.
            random_state : int, numpy.random.RandomState or None, default 0
                Shuffles the folds, where they are given as a number.
            threshold : float, optional
                For metrics of predicted labels, a score above it predicts the positive class, in place of
                ``predict``. The score is a probability, or a decision value if the model has no ``predict_proba``.
            n_jobs : int, optional
                How many fits run at once through joblib, with -1 for all cores. By default they run one after
                another in this process.
            """,
    }
)
