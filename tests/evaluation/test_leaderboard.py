import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm

RNG, ROWS = np.random.default_rng(0), 240
Y = RNG.integers(0, 2, ROWS)
SCORES = {
    name: 1 / (1 + np.exp(RNG.normal(size=ROWS) - skill * (2 * Y - 1)))
    for name, skill in zip("abcd", (0.6, 1.2, 0.1, 1))
}
KEYS, USERS, WEIGHTS = RNG.choice(["x", "y", "z"], ROWS), RNG.integers(0, 40, ROWS), RNG.integers(1, 4, ROWS)
THREE = RNG.integers(0, 3, ROWS)
MATRICES = {name: RNG.dirichlet(np.ones(3), ROWS) for name in "ab"}
NEARLY_A = np.where(np.arange(ROWS) % 20 == 0, SCORES["b"], SCORES["a"])
OWN = [
    fm.row_metric("cubes", lambda y, p: np.abs(y - p) ** 3, higher_is_better=False),
    fm.function_metric(
        "worst", lambda y, p: np.quantile(np.abs(y - p), 0.9), higher_is_better=False, reads="numbers"
    ),
]
BINARY = ["roc_auc", "average_precision", "log_loss", "f1"]
CASES = {
    "plain": (Y, SCORES, BINARY, {}),
    "few rows differ": (Y, {"a": SCORES["a"], "b": NEARLY_A}, BINARY, {}),
    "words": (np.array(["no", "yes"])[Y].tolist(), SCORES, BINARY, {"pos_label": "no"}),
    "counts": (Y, SCORES, BINARY, {"sample_weight": WEIGHTS, "weights_are": "counts"}),
    "importance": (Y, SCORES, BINARY, {"sample_weight": WEIGHTS / 3, "weights_are": "importance"}),
    "clusters": (Y, SCORES, ["roc_auc", "log_loss"], {"cluster": USERS}),
    "queries": (Y.tolist(), SCORES, ["ndcg(k=3)", "mrr"], {"query": USERS}),
    "classes": (THREE, MATRICES, ["accuracy", "f1_macro", "roc_auc"], {}),
    "numbers": (pd.Series(Y), SCORES, ["rmse", "median_absolute_error", "max_error", *OWN], {}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_board_holds_what_evaluate_and_compare_give(case):
    y, models, metrics, options = CASES[case]
    options = options | {"ci": 0.9, "by": KEYS, "n_resamples": 30}
    board = fm.leaderboard(y, models, metrics, baseline="b", **options)
    for name, prediction in models.items():
        assert board[name].to_dict() == fm.evaluate(y, prediction, metrics, **options).to_dict()
    paired, found = fm.compare(y, models["a"], models["b"], metrics, **options), board.differences["a"]
    for key in paired:
        np.testing.assert_equal(found[key][:6], paired[key][:6])
        np.testing.assert_allclose(
            found.groups[key], board["a"].groups[key] - board["b"].groups[key], atol=1e-12
        )
        assert board.differences["b"][key][:4] == (0, 0, 0, 1)
    np.testing.assert_equal({name: found.groups[name] for name in paired.groups}, dict(paired.groups))


@pytest.mark.parametrize("case", CASES)
def test_a_groups_difference_is_that_of_its_rows_alone(case):
    y, models, metrics, options = CASES[case]
    groups = fm.compare(y, models["a"], models["b"], metrics, by=KEYS, n_resamples=40, **options).groups
    rows = KEYS == "y"
    options = {
        name: value[rows] if isinstance(value, np.ndarray) else value for name, value in options.items()
    }
    alone = fm.compare(
        np.asarray(y)[rows], models["a"][rows], models["b"][rows], metrics, n_resamples=40, **options
    )
    for key, expected in alone.items():
        found = [groups[key + suffix][1] for suffix in ("", "_low", "_high", "_p_value")]
        np.testing.assert_allclose(found, expected[:4], rtol=1e-6, atol=1e-9, err_msg=key)


@pytest.mark.parametrize("weights", [None, RNG.random(ROWS), WEIGHTS * 1e200])
def test_models_that_are_ranked_together_get_the_values_that_they_get_alone(weights):
    metrics = ["roc_auc", "average_precision", "ks", "roc_auc(max_fpr=0.2)", "lift(fraction=0.1)"]
    models = dict(enumerate(RNG.normal(size=(600, ROWS)).round(1))) | {"narrow": SCORES["a"].astype("f4")}
    board = fm.leaderboard(Y, models, metrics, sample_weight=weights)
    assert list(board) == list(models)
    for name in (0, 1, 546, 547, 599, "narrow"):
        assert board[name].to_dict() == fm.evaluate(Y, models[name], metrics, sample_weight=weights).to_dict()


def test_groups_that_are_identical_undefined_or_too_small():
    y, keys = [0, 1, 0, 1, 1, 1, 0], ["same"] * 4 + ["one class"] * 2 + ["tiny"]
    a, b = [0.1, 0.7, 0.6, 0.4, 0.5, 0.6, 0.2], [0.1, 0.7, 0.6, 0.4, 0.9, 0.3, 0.4]
    found = fm.compare(y, a, b, ["roc_auc", "log_loss"], by=keys)
    assert isinstance(found, dict) and list(found) == ["roc_auc", "log_loss"]
    data = json.loads(json.dumps(pickle.loads(pickle.dumps(found)).to_dict(), allow_nan=False))
    assert data["groups"]["roc_auc_p_value"] == [None, 1, None]
    assert data["groups"]["log_loss_low"][1:] == [0, None]
    assert "one class" in data["group_reasons"]["roc_auc"][0]
    assert "one row" in found.groups.reasons["log_loss"][2]
    assert data["differences"]["log_loss"]["p_adjusted"] == found["log_loss"].p_value

    reasons = fm.evaluate(y, a, ["roc_auc", "log_loss"], by=keys, ci=0.9).groups.reasons
    assert sorted(reasons["roc_auc"]) == [0, 2] and "4 rows, fewer than 8" in reasons["log_loss"][1]


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_ranking_in_each_container(container):
    board = fm.leaderboard(Y, container(SCORES), ["roc_auc", "log_loss"])
    assert board.ranking() == board.ranking("log_loss") == ["b", "d", "a", "c"]
    assert (list(board), board.baseline, board.differences) == (list("abcd"), None, {})


def test_an_array_names_models_by_column():
    board = fm.leaderboard(Y, np.column_stack(list(SCORES.values())), "roc_auc", baseline=0, by=KEYS)
    assert board.ranking() == board.to_polars()["model"].to_list() == [1, 3, 0, 2]
    assert board.differences[1]["roc_auc"].difference == board[1]["roc_auc"] - board[0]["roc_auc"]
    assert board.differences[0].groups["roc_auc"].tolist() == [0, 0, 0]


def test_images_are_flattened_and_errors_name_the_element():
    masks = np.array([[[0, 1], [255, 1]], [[1, 1], [0, 0]]])
    models = {"ones": np.ones((2, 2, 2)), "exact": masks.clip(0, 1)}
    options = {"flatten": True, "ignore_label": 255, "by": ["first", "second"]}
    assert fm.leaderboard(masks, models, "accuracy", **options)["ones"]["accuracy"] == 4 / 7
    assert fm.compare(masks, *models.values(), "accuracy", **options).groups["accuracy"] == pytest.approx(
        [-1 / 3, -1 / 2]
    )
    models["ones"][1, 0, 1] = np.nan
    with pytest.raises(fm.InputError, match=r"predictions\['ones'\] .* element \(1, 0, 1\)"):
        fm.leaderboard(masks, models, "accuracy", **options)


def test_equals_share_a_rank_and_nan_comes_last():
    models = {"flat": [1, 1, 1], "up": [1, 2, 4], "down": [3, 2, 1], "twin": [1, 2, 4]}
    board = fm.leaderboard([1, 2, 3], models, ["pearson", "bias"])
    assert board.ranking() == ["up", "twin", "down", "flat"]
    assert board.to_pandas()["rank"].tolist() == [1, 1, 3, 4]
    with pytest.raises(ValueError, match="cannot be ranked by bias"):
        board.ranking("bias")
    with pytest.raises(ValueError, match="Name a baseline"):
        fm.leaderboard([1, 2, 3], models, "bias", ci=0.9)
    assert list(fm.leaderboard([1, 2, 3], models, "bias").to_pandas()) == ["model", "bias"]


@pytest.mark.parametrize(("baseline", "tests"), [("b", 3), (None, 6)])
def test_holm_counts_all_pairs_if_the_data_chose_the_baseline(baseline, tests):
    board = fm.leaderboard(Y, SCORES, "roc_auc", ci=0.95, baseline=baseline, by=KEYS)
    table = board.to_pandas().set_index("model")
    assert board.baseline == "b" and "minus b" in repr(board)
    in_a_group = pd.DataFrame(
        {name: found.groups.to_pandas().iloc[0] for name, found in board.differences.items()}
    ).T
    for found in (table, in_a_group):
        found, so_far = found.drop("b").sort_values("roc_auc_p_value"), 0
        for place, row in enumerate(found.itertuples()):
            so_far = max(so_far, min(1, (tests - place) * row.roc_auc_p_value))
            assert row.roc_auc_p_adjusted == pytest.approx(so_far)


def test_equal_models_are_seldom_told_from_the_lucky_winner():
    rng = np.random.default_rng(1)
    boards = [
        fm.leaderboard(np.zeros(50), 5 + rng.normal(size=(50, 12)), "mae", ci=0.95, n_resamples=40)
        for _ in range(40)
    ]
    smallest = [min(found["mae"].p_adjusted for found in board.differences.values()) for board in boards]
    assert np.mean(np.array(smallest) < 0.2) <= 0.25  # With a correction for 11 tests, it is 0.4.


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        (SCORES | {"c": np.full(ROWS, np.nan)}, {}, r"predictions\['c'\] has .* at row 0"),
        (SCORES | {"d": [0.5]}, {}, r"predictions\['d'\] have different lengths"),
        (SCORES, {"baseline": "e"}, "not among the models"),
        (SCORES["a"], {}, "a column for each model"),
        ({}, {}, "at least one model"),
        (pd.DataFrame(np.zeros((ROWS, 2)), columns=["a", "a"]), {}, "distinct names"),
    ],
)
def test_errors_name_their_cause(predictions, options, message):
    with pytest.raises(ValueError, match=message):
        fm.leaderboard(Y, predictions, "roc_auc", **options)
