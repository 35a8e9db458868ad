"""Class shares come in time order from dates in any usual form, and an audit corrects them."""

import copy
import datetime as dt

import numpy as np
import pandas as pd
import pytest

import hetnet
from hetnet.analysis.trends.dates import read_dates
from hetnet.errors import InputError
from hetnet.methods.baselines import TfIdfRetrieval

MONTHS = [f"2024-{month:02}" for month in (9, 10, 11, 12)] + ["2025-02", "2025-03"]


@pytest.fixture(scope="module")
def docs():
    """`late` grows from 10% to 60% at the cost of `rude`. 40% of it reads like `lost`, which stays at 20%."""
    rng, rows = np.random.default_rng(0), []
    for month, late in zip(MONTHS, range(100, 601, 100), strict=True):
        gold = ["late"] * late + ["lost"] * 200 + ["rude"] * (800 - late)
        texts = ["lost" if label == "late" and row % 5 < 2 else label for row, label in enumerate(gold)]
        rows += [
            (text, label, f"{month}-15", rng.choice(["eu", "eu;us", ""]))
            for text, label in zip(texts, gold, strict=True)
        ]
    return pd.DataFrame(rows, columns=["text", "gold", "day", "region"]).sample(
        frac=1, random_state=0, ignore_index=True
    )


@pytest.fixture(scope="module")
def model(docs):
    return TfIdfRetrieval(feedback=0, device="cpu").fit(hetnet.read(docs, labels="late,lost,rude", keep="day"))


def test_periods_are_in_order_and_empty_ones_are_kept(model, docs):
    result = hetnet.trend(model, date="day", every="month")
    shares = result.shares()
    assert list(shares.index) == list(pd.date_range("2024-09-01", "2025-03-01", freq="MS"))
    assert shares.loc["2025-01-01"].isna().all() and shares.loc["2025-03-01"].tolist() == [0.36, 0.44, 0.2]
    weeks = hetnet.trend(model, docs, date="day")
    assert weeks.every == "week" and set(weeks.table.period.dt.day_name()) == {"Monday"}
    assert weeks.table.documents.sum() == len(docs)


def test_an_audit_tells_a_real_trend_from_the_models_errors(model, docs):
    assert hetnet.trend(model, date="day", every="month").changes.verdict.tolist() == ["rising", "rising", "falling"]
    audit = hetnet.Audit(model := copy.copy(model))
    audit.answer({id: docs.gold[int(id)] for id in audit.draw(400).id})
    result = hetnet.trend(model, date="day", every="month")
    assert result.changes.verdict.tolist() == ["rising", "no clear change", "falling"]
    table, truth = result.table.dropna(), pd.crosstab(docs.day, docs.gold, normalize="index").to_numpy().ravel()
    assert ((table.low < truth) & (truth < table.high)).all() and (table.high - table.low).max() < 0.25
    assert abs(table.share - truth).max() < 0.06 < abs(table.predicted - truth).max()
    groups = hetnet.trend(model, docs, by="day").table.sort_values("group", kind="stable")
    assert ((groups.low < truth) & (truth < groups.high)).all()
    assert (groups.share - groups.predicted).groupby(groups.label).std().max() < 0.02


def test_steady_shares_get_no_verdict_and_a_spike_is_no_slope(model, docs):
    steady = docs.assign(day=np.random.default_rng(0).choice(pd.date_range("2025-01-01", periods=31), len(docs)))
    assert set(hetnet.trend(model, steady, date="day").changes.verdict) == {"no clear change"}
    spike = pd.concat([steady, pd.DataFrame({"text": ["lost"] * 300, "day": pd.Timestamp("2025-01-09")})])
    assert hetnet.trend(model, spike, date="day").changes.verdict[1] == "uneven"


def test_an_audit_does_not_magnify_chance(model, docs):
    audit = hetnet.Audit(model := copy.copy(model))
    audit.answer({id: docs.gold[int(id)] for id in audit.draw(400).id})
    steady = docs.assign(day=np.random.default_rng(0).choice(pd.date_range("2025-01-01", periods=40), len(docs)))
    spread = hetnet.trend(model, steady, date="day").table.groupby("label")[["share", "predicted"]].std()
    assert spread.share["late"] < 1.2 * spread.predicted["late"]


def test_groups_come_from_any_column(model, docs):
    table = hetnet.trend(model, docs, by="region").table
    totals = {
        "eu": (docs.region != "").sum(),
        "us": (docs.region == "eu;us").sum(),
        "(blank)": (docs.region == "").sum(),
    }
    assert dict(zip(table.group, table.total, strict=True)) == totals
    assert hetnet.trend(model, docs, by="region", top=1).shares().index.tolist() == ["eu", "(others)", "(blank)"]
    assert hetnet.trend(model, docs[:3].assign(n=[10, 9, 10]), by="n").shares().index.tolist() == ["9", "10"]


@pytest.mark.parametrize(
    "options", [{"date": "day", "every": "month"}, {"by": "region"}, {"date": "day", "by": "region"}]
)
def test_the_plot_shows_the_table_and_keeps_text_as_text(model, docs, options):
    result = hetnet.trend(model, docs.assign(region=docs.region.str.replace("us", "<b>us")), **options)
    figure = hetnet.plot.trend(result)
    drawn = np.concatenate([np.array(trace.customdata)[:, 0] for trace in figure.data if trace.customdata is not None])
    assert np.array_equal(np.sort(drawn), np.sort(result.table.share), equal_nan=True)
    assert "<b>us" not in str(figure.to_dict()) and result.title in result._repr_html_()


@pytest.mark.parametrize(
    "cell",
    [
        "2025-03-31", "2025-03-31T23:30:00-05:00", "2025-03-31 00:10:00.5+0100", "2025-03-31T10:00:00Z", "2025/3/31",
        "20250331", "31/03/2025 14:05", "3/31/25 2:05 PM", "31.03.2025", "31-Mar-25", "March 31, 2025 at 2:05 pm PST",
        "Mon Mar 31 10:00:00 +0000 2025", "Mon, 31 Mar 2025 10:00:00 GMT", "2025年3月31日", "1743415200", 1743415200123,
        45747.5, dt.date(2025, 3, 31), pd.Timestamp("2025-03-31 23:00", tz="US/Pacific"),
    ],
)  # fmt: skip
def test_dates_are_read_as_users_have_them(cell):
    for missing in (None, "n/a"):
        days = read_dates(pd.Series([cell, missing]), "day", None)
        assert days[0] == pd.Timestamp("2025-03-31") and days[1] is pd.NaT


def test_the_order_of_day_and_month_is_never_guessed():
    assert read_dates(pd.Series(["03/04/2025", "13/04/2025"]), "day", None)[0].month == 4
    assert read_dates(pd.Series(["03/04/2025"]), "day", False)[0].month == 3
    for cells, message in [
        (["03/04/2025"], "--day-first"),
        (["13/04/2025", "04/13/2025"], "one way"),
        (["2025-01-01", "2025-02-30"], "'2025-02-30' in document 2"),
        (["eu"], "no dates"),
    ]:
        with pytest.raises(InputError, match=message):
            read_dates(pd.Series(cells), "day", None)
