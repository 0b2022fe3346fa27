import pytest

from fastmetrics._inputs.options import nearest

NAMES = ["accuracy", "poisson_deviance", "rmse", "roc_auc"]


@pytest.mark.parametrize(
    ("word", "expected"),
    [("rocauc", "roc_auc"), ("Acuracy", "accuracy"), ("rsme", "rmse"), ("ndcg", None), ("", None)],
)
def test_only_a_close_name_is_suggested(word, expected):
    assert nearest(word, NAMES) == expected
