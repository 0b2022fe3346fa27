"""Slices, gates, many models, and their plots."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm

BOTH = "preds.csv --truth y --pred old --pred new --metrics roc_auc --slice day --slice country"


@pytest.fixture
def data(tmp_path):
    """The new model is the better one, but its scores are inverted in one small country."""
    random, size = np.random.default_rng(0), 1500
    y, country = random.integers(0, 2, size), random.choice(["de", "fr", "nz"], size, p=[0.5, 0.46, 0.04])
    new = 1.8 * y + random.normal(size=size)
    frame = pd.DataFrame(
        {"y": y, "country": country, "day": random.integers(1, 4, size), "user": np.arange(size) // 5}
    )
    frame["old"], frame["new"] = y + random.normal(size=size), np.where(country == "nz", 1.8 - new, new)
    for skill in range(6):
        frame[f"m_{skill}"] = skill / 4 * y + random.normal(size=size)
    frame.round(5).to_csv(tmp_path / "preds.csv", index=False)
    return frame.round(5)


def test_an_inverted_country_fails_the_gate_that_all_rows_pass(run, data):
    rules = ["--require", "new:roc_auc.difference_low>-0.001", "--require", "each country new:roc_auc>=0.75"]
    status, out, err = run(
        f"{BOTH} --baseline old --query user --ci 0.95 --metrics mrr --report out.html", *rules
    )
    inverted = data[data.country == "nz"]
    value = fm.roc_auc_score(inverted.y, inverted.new)
    assert status == 1
    assert err == f"fastmetrics: new fails each country roc_auc>=0.75 in 1 of 3 groups: nz ({value:.4f}).\n"
    assert all(
        title in out for title in ("By day\n", "By country, minus old", "Mean over the groups of country")
    )
    assert "roc_auc minus old by country, worst first" in Path("out.html").read_text("utf-8")


def test_a_colon_may_follow_the_key_of_each(scored, data):
    plain, *others = (
        scored(f"{BOTH} --require", f"each day{gap}new:roc_auc>0.5")["requirements"]
        for gap in (" ", ":", " : ")
    )
    assert others == [plain, plain] and plain[0]["groups"] == 3


@pytest.mark.parametrize("ci", ["", "--ci 0.9"])
def test_each_slice_is_what_by_gives_alone(scored, data, ci):
    result = scored(f"{BOTH} --by day --by country --baseline old {ci}")
    assert len(result["models"]["new"]["groups"]) == 9
    for key in ("day", "country"):
        alone = scored(
            f"preds.csv --truth y --pred old --pred new --metrics roc_auc --by {key} --baseline old {ci}"
        )
        for name, model in result["models"].items():
            assert model["slices"][key] == {
                field: alone["models"][name][field] for field in ("groups", "group_means")
            }
    paired = fm.compare(data.y, data.new, data.old, "roc_auc", by=data.country, ci=0.9).groups
    found = [
        group["differences"]["roc_auc"] for group in result["models"]["new"]["slices"]["country"]["groups"]
    ]
    assert [each["difference"] for each in found] == pytest.approx(paired["roc_auc"])
    if ci:
        assert [each["low"] for each in found] == pytest.approx(paired["roc_auc_low"])


def test_a_rule_tests_the_part_that_it_names(scored, data):
    parts = ["low", "high", "difference", "difference_low", "difference_high"]
    rules = [f"--require=new:roc_auc.{part}>-1" for part in parts]
    result = scored(f"{BOTH} --baseline old --ci 0.9", *rules, "--require=each Day roc_auc.difference <= 1")
    new = result["models"]["new"]
    difference = [new["differences"]["roc_auc"][field] for field in ("difference", "low", "high")]
    largest = max(group["differences"]["roc_auc"]["difference"] for group in new["slices"]["day"]["groups"])
    values = [check["value"] for check in result["requirements"]]
    assert values == [*new["intervals"]["roc_auc"], *difference, largest]


def test_an_undefined_group_fails_and_has_a_reason(run):
    Path("few.csv").write_text("y,p,the shop\n0,0.1,a\n1,0.9,a\n1,0.8,\n")
    status, out, err = run(
        "few.csv --truth y --pred p --metrics log_loss --ci 0.9 --by",
        "the shop",
        '--require=each "the shop" roc_auc>0',
    )
    assert status == 1 and "in 1 of 2 groups: (missing) (undefined)" in err
    assert "a, p, log_loss: there is no interval, because it rests in effect on 2 rows" in out
    assert "(missing), p, roc_auc: the truth has only one class" in out and "(without 1 undefined)" in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--require=roc_auc.low>0"], "add --ci"),
        (["--require=roc_auc.difference>0"], "needs --baseline"),
        (["--require=roc_auc.lower>0"], "none of .low"),
        (["--require=each user roc_auc>0"], "add --slice 'user'"),
        (["--baseline=old", "--require=old:roc_auc.difference>0"], "other than the baseline"),
        (["--pred=x*"], "matches no free column"),
    ],
)
def test_wrong_usage(refused, data, options, message):
    assert message in refused(2, BOTH, *options)


def test_a_bad_value_in_a_paired_test_is_laid_to_its_model(refused, data):
    data.assign(new=data.new.mask(data.index == 6, np.inf)).to_csv("preds.csv", index=False)
    assert "column 'new', row 7" in refused(3, f"{BOTH} --baseline old --ci 0.9")


def test_csv_has_slices_their_differences_and_their_means(run, data):
    lines = list(csv.DictReader(io.StringIO(run(f"{BOTH} --baseline old --format csv").out)))
    *groups, mean = [line for line in lines if (line["model"], line["slice"]) == ("new", "country")]
    assert [(line["scope"], line["country"], line["day"]) for line in groups] == [
        ("group", key, "") for key in ("de", "fr", "nz")
    ]
    assert float(groups[2]["difference"]) < -0.5 and mean["scope"] == "group_mean"
    assert float(mean["value"]) == pytest.approx(np.mean([float(line["value"]) for line in groups]))


def test_a_pattern_gives_many_models_as_ranked_rows(run, scored, data):
    words = "preds.csv --truth y --pred m_* --metrics roc_auc --baseline m_0 --ci 0.95"
    out = run(f"{words} --slice day --report out.html").out
    assert re.findall(r"^(\d) +(m_\d) +0\.", out, re.MULTILINE)[:6] == [
        (str(6 - n), f"m_{n}") for n in range(5, -1, -1)
    ]
    page = Path("out.html").read_text("utf-8")
    assert "Models by roc_auc, best first" in page and "drawn for m_5, m_4, m_3, m_0" in page
    board = fm.leaderboard(data.y, data.filter(like="m_"), "roc_auc", baseline="m_0", ci=0.95)
    found = scored(words)["models"]["m_2"]
    assert found["differences"]["roc_auc"]["p_adjusted"] == board.differences["m_2"]["roc_auc"].p_adjusted
    everything = scored("preds.csv --truth y --pred new --pred * --by country --slice day --slice user")
    assert list(everything["models"]) == ["new", "old", *board]


@pytest.mark.parametrize("classes", ["012", "abc"])
def test_each_class_has_curves_even_if_one_has_no_rows(run, classes):
    a, b, c = classes
    Path("three.csv").write_text(f"y,p{a},p{b},p{c}\n{b},0.2,0.7,0.1\n{a},0.6,0.3,0.1\n{b},0.5,0.1,0.4\n")
    assert run("three.csv --truth y --proba p* --report out.html").status == 0
    assert "Precision and recall of each class, p*" in Path("out.html").read_text("utf-8")
