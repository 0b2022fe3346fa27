import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._kernels.pool import run


def test_a_request_too_large_to_hold_is_refused_with_the_limit():
    labels = np.arange(1_000_000)
    for call in (
        lambda: fm.confusion_matrix(labels, labels),
        lambda: fm.confusion_matrix([0, 1], [0, 1], labels=labels),
        lambda: fm.cohen_kappa_score(labels, labels, weights="linear"),
        lambda: fm.evaluate(labels, labels, "f1_macro", by=labels),
    ):
        with pytest.raises(ValueError, match="1,000,000 classes .* the limit is 268,435,456"):
            call()


def test_more_than_two_to_the_31_rows_are_counted():
    rows = 2**31 + 5
    ones = np.broadcast_to(np.uint8(1), rows)
    assert fm.binary_confusion(ones, ones) == (rows, 0, 0, 0)


def test_set_num_threads_refuses_nonsense():
    for count in (0, -1, 10**6):
        with pytest.raises(ValueError, match="between 1 and"):
            fm.set_num_threads(count)


@pytest.mark.parametrize("then", [None, id])
def test_an_error_in_a_task_reaches_the_caller_and_the_pool_goes_on(then):
    with pytest.raises(ZeroDivisionError):
        run(lambda index: 1 / (index - 37), 500, then)
    assert run(lambda index: index, 500) == list(range(500))
