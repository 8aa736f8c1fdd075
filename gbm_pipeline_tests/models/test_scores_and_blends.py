"""Scores made elsewhere, blends, and feature tables that were known at the close."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr, zscore

from gbm_pipeline.assets.graph import asset_graph
from gbm_pipeline.cli.summary import show_summary
from gbm_pipeline.config.loading import validate
from gbm_pipeline.errors import GbmError
from gbm_pipeline.models.catalogue import specs_behind
from gbm_pipeline.report.tabs.comparison import standings
from gbm_pipeline.results.audit import audit
from gbm_pipeline.results.cautions import about_book
from gbm_pipeline.results.picks import explain, picks
from gbm_pipeline.sources.custom import read_feature_table, read_scores, values_known_before
from gbm_pipeline_tests.support import build_quickly, edit_prices, settings_for


@pytest.fixture
def build(small_source, tmp_path):
    def built(*models, target=None, **sections):
        settings = settings_for(small_source, tmp_path / "data", models=list(map(str, models)), **sections)
        return build_quickly(settings, target)[0]

    return built


@pytest.fixture
def ours(small):
    """The ensemble's scores, dated at each month's last close."""
    closes = small.table("raw_prices", columns=["month", "date"]).groupby("month")["date"].max()
    scores = small.table("oos_predictions", "ensemble")
    return scores.assign(date=scores["month"].map(closes))[["date", "ticker", "score"]]


def wide(results, model):
    return results.table("oos_predictions", model).pivot(index="month", columns="ticker", values="score")


@pytest.mark.slow
def test_our_scores_fed_back_give_the_same_ic_and_book(small, build, ours, tmp_path):
    ours.sample(frac=1, random_state=0).to_csv(file := tmp_path / "scores.csv", index=False)
    small.table("oos_predictions", "ensemble").to_parquet(tmp_path / "exported.parquet")
    results = build(file, tmp_path / "exported.parquet")
    for model in ("scores", "exported"):
        for table in ("oos_predictions", "holdings", "portfolio_report"):
            theirs, original = results.table(table, model), small.table(table, "ensemble")
            pd.testing.assert_frame_equal(
                theirs.drop(columns="model"), original.drop(columns="model"), check_exact=True
            )
    assert results.verdict().headline.endswith("the scores in scores.csv cannot be audited for look-ahead")
    assert standings(results).reading.startswith("All on the same names and months")
    assert "look-ahead" not in small.verdict().headline
    found = explain(results, picks(results)["ticker"][0])
    assert found.base_value == found.score and not found.contributions["contribution"].any()

    newest = ours["date"] == ours["date"].max()
    ours.assign(score=ours["score"].mask(newest, -ours["score"])).to_csv(file, index=False)
    edited = build(file, target="oos_predictions")
    pd.testing.assert_series_equal(wide(edited, "scores").iloc[-1], -wide(results, "scores").iloc[-1])
    assert edited.trials == 2


@pytest.mark.slow
def test_scores_of_some_names_and_months_are_judged_beside_other_models(build, ours, tmp_path):
    part = ours[ours["date"].between("2021-02", "2021-10") & (ours["ticker"] > ours["ticker"][15])]
    part.assign(date=part["date"] - pd.Timedelta(days=20)).to_csv(file := tmp_path / "part.csv", index=False)
    for models in ([file, "ridge"], ["ridge", file]):
        results = build(*models)
        findings = list(audit(results, asset_graph(), 2, 9))
        assert {finding.status for finding in findings} == {"pass"}, findings
        assert "part.csv cannot be audited" in findings[0].details[0]
    assert (
        len(results.table("oos_predictions", "part")) == len(part) and results.monthly("part")["rank_ic"].count() == 8
    )
    assert standings(results).reading.startswith("Not all on the same names and months")
    assert "part.csv cannot be audited" in " ".join(about_book(results, "part", "2021-09"))
    limits = " ".join(results.limits())
    assert all(words in limits for words in ("about 20 days before", "% of the eligible names", "end in 2021-09"))


@pytest.mark.slow
def test_scores_that_hold_the_coming_return_void_the_verdict(small, build, tmp_path):
    returns = small.table("monthly_returns").rename(columns={"total_return": "score"})
    returns.assign(month=returns["month"] - pd.DateOffset(months=1)).to_parquet(tmp_path / "seer.parquet")
    assert build(tmp_path / "seer.parquet").verdict().headline == "not to be trusted: seer seems to know the future"


@pytest.mark.slow
def test_blends_weigh_standardised_scores_and_their_shap_adds_up(build, ours, tmp_path):
    ours[ours["ticker"] > ours["ticker"][15]].to_csv(file := tmp_path / "part.csv", index=False)
    members = ["ridge", "momentum", "low_vol"]
    blends = {
        "fixed": {"models": [str(file), "ridge"], "weights": [1, 3]},
        "record": {"models": members, "by_record": True},
    }
    results = build("fixed", "record", file, *members, blends=blends)
    z = {
        m: wide(results, m).apply(zscore, axis=1, nan_policy="omit", result_type="broadcast")
        for m in ["part", *members]
    }
    expected = z["part"].reindex_like(z["ridge"]).fillna(0) / 4 + z["ridge"] * 3 / 4
    pd.testing.assert_frame_equal(wide(results, "fixed"), expected, atol=1e-12)

    returns = results.table("monthly_returns").pivot(index="month", columns="ticker", values="total_return").shift(-1)
    months, is_weighed = z["ridge"].index, False
    ics = pd.DataFrame(
        {
            m: [spearmanr(z[m].loc[t], returns.loc[t, z[m].columns], nan_policy="omit")[0] for t in months[:-1]]
            for m in members
        }
    )
    for count, month in enumerate(months):
        weights = ics[:count].mean().clip(lower=0) if count >= 12 else pd.Series(1.0, members)
        expected = sum(z[m].loc[month] * weights[m] for m in members) / weights.sum()
        np.testing.assert_allclose(wide(results, "record").loc[month], expected, atol=1e-9)
        is_weighed |= weights.nunique() > 1
    assert is_weighed

    shap, scores = results.table("shap_values", "fixed"), results.table("oos_predictions", "fixed")
    np.testing.assert_allclose(shap.select_dtypes(float).sum(axis=1), scores["score"], atol=1e-12)
    ridge, spread = results.table("shap_values", "ridge"), shap["month"].map(wide(results, "ridge").std(axis=1, ddof=0))
    np.testing.assert_allclose(shap["mom_12_1"], 0.75 * ridge["mom_12_1"] / spread, atol=1e-12)
    assert "part.csv cannot be audited" in results.verdict("fixed").headline
    assert "audited" not in results.verdict("record").headline
    assert {finding.status for finding in audit(results, asset_graph(), 1, 9)} == {"pass"}
    alone = settings_for(results.settings.source, tmp_path / "late", models="record", blends=blends, start="2021-12")
    late = build_quickly(alone, "oos_predictions")[0]
    pd.testing.assert_series_equal(wide(late, "record").iloc[0].dropna(), wide(results, "record").iloc[-1].dropna())


@pytest.mark.parametrize(
    ("blends", "message"),
    [
        ({"mix": {"models": "ridge"}}, "at least two"),
        ({"mix": {"models": "ridge,mlp", "weights": "1"}}, "give 2 weights"),
        ({"mix": {"models": "ridge,mlp", "weights": "1,2", "by_record": True}}, "not both"),
        ({"mix": {"models": "ridge,mpl"}}, "unknown model 'mpl'"),
        ({"mix": {"models": "ridge,other"}, "other": {"models": "mix,mlp"}}, "contains itself"),
        ({"mix": {"models": "ridge,mlp"}, "ridge": {"models": "baz,mlp"}}, "two models are called 'ridge'"),
    ],
)
def test_a_blend_that_makes_no_sense_is_refused(blends, message):
    with pytest.raises(GbmError, match=message):
        specs_behind(validate({"blends": blends}), ["mix"])


def test_a_months_score_is_its_latest(tmp_path):
    (file := tmp_path / "s.csv").write_text(
        "Symbol;Date;Prediction\nNA;29.05.2020;0,25\nNA;04.05.2020;9\nb;31.05.2020;-1,5\nNA;01.06.2020;3\nB;30.06.2020;\n"
    )
    found = read_scores(file)
    assert list(zip(found["ticker"], found["month"].dt.month, found["score"], strict=True)) == [
        ("NA", 5, 0.25),
        ("B", 5, -1.5),
        ("NA", 6, 3),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,ticker,a,b\n2020-01-31,A,1,2", "no column 'score'"),
        ("ticker,score\nA,1", "no column 'date'"),
        ("date,ticker,score\n", "has no scores"),
        ("date,ticker,score\n2020-01-31,A,1\n2020-01-31,A,2", "conflicting rows for A"),
        ("month,ticker,score\n2020-01,A,1\n2020-03,A,2", "no score dated in 2020-02"),
        ("date,ticker,model,score\n2020-01-31,A,x,1\n2020-01-31,B,y,2", r"several models \(x, y\)"),
    ],
)
def test_unusable_scores_are_refused(tmp_path, text, message):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(GbmError, match=message):
        read_scores(tmp_path / "s.csv")


def test_known_at_close_reaches_the_close_and_no_further(tmp_path):
    """May 2020 closed on Friday the 29th. B is stamped with the month's end, while C has news at the weekend."""
    (file := tmp_path / "t.csv").write_text(
        "ticker,date,x\nA,2020-05-29,1\nB,2020-05-31,2\nC,2020-05-28,3\nC,2020-05-31,4\nD,2020-05-30,5\nE,2020-06-01,6"
    )
    for known_at_close, expected in ((True, {"A": 1, "B": 2, "C": 3}), (None, {"C": 3})):
        table = read_feature_table(file, None, known_at_close)
        assert values_known_before(np.datetime64("2020-05-29"), table, 45)["x"].to_dict() == expected


@pytest.mark.slow
def test_a_table_dated_at_month_ends_is_late_with_a_note_or_on_time_when_told(build, ours, tmp_path):
    ours.rename(columns={"score": "tip"}).to_csv(file := tmp_path / "tips.csv", index=False)
    dated = ours.pivot(index="date", columns="ticker", values="score")
    for told, row in (({}, -2), ({"known_at_close": True}, -1)):
        results = build("ridge", start="2021-10", features={"tables": [{"path": file, **told}]})
        found = results.table("factor_panel", first="2021-12").set_index("ticker")["tip"]
        np.testing.assert_allclose(found, dated.iloc[row][found.index], atol=1e-8)
        assert any("known_at_close = true" in line for line in results.limits()) == (not told)
    assert next(audit(results, asset_graph(), 1, 9)).status == "pass"


@pytest.mark.slow
def test_scores_and_tables_follow_a_renamed_company_and_a_reused_ticker(source_copy, ours, tmp_path):
    """From 2021-06, the first company trades as NEW, and the second under the first one's old ticker."""
    first, second = sorted(ours.loc[ours["date"] == ours["date"].max(), "ticker"])[:2]

    def renamed(rows):
        ticker = rows["ticker"].astype(str)
        return rows.assign(ticker=ticker.mask(rows["date"] >= "2021-06", ticker.replace({first: "NEW", second: first})))

    edit_prices(source_copy, lambda prices: renamed(prices.assign(permanent_id=prices["ticker"].str[3:].astype(int))))
    renamed(ours).to_csv(file := tmp_path / "theirs.csv", index=False)
    features = {"tables": [{"path": file.with_name("tips.csv"), "known_at_close": True}]}
    renamed(ours).rename(columns={"score": "tip"}).to_csv(features["tables"][0]["path"], index=False)
    settings = settings_for(source_copy, tmp_path / "data", models=[str(file)], features=features, start="2021-12")
    results, expected = build_quickly(settings, "oos_predictions")[0], ours.groupby("ticker")["score"].last()
    for table, column in (("oos_predictions", "score"), ("factor_panel", "tip")):
        found = results.table(table, first="2021-12").set_index("ticker")[column]
        np.testing.assert_allclose(found[[first, second]], expected[[first, second]], atol=1e-8)


@pytest.mark.slow
def test_scores_for_the_newest_month_alone_are_traded_but_not_judged(build, ours, tmp_path, capsys):
    ours[ours["date"] > "2021-12"].to_csv(file := tmp_path / "latest.csv", index=False)
    for models, words in (([file, "ridge"], "cannot be judged"), (["ridge", file], "Verdict on ridge")):
        results = build(*models, start="2021-10")
        show_summary(results)
        assert words in capsys.readouterr().out and len(picks(results, "latest"))
