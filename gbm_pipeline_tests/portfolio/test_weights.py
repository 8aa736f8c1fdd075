import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gbm_pipeline.config.portfolio import Portfolio
from gbm_pipeline.portfolio.market import Market
from gbm_pipeline.portfolio.quantiles import PLAIN_DECILES, quantile_weights

NAMES = 200


def market_of(months, names=NAMES, seed=0):
    rng = np.random.default_rng(seed)
    fields = {
        "sector": np.tile(rng.integers(-1, 5, names), (months, 1)).astype(float),
        "market_cap": rng.lognormal(22, 1.5, (months, names)),
        "market_beta": rng.normal(1, 0.4, (months, names)),
        **dict.fromkeys(["restricted", "no_short"], np.zeros((months, names))),
        "ewm_vol": rng.uniform(0.15, 0.6, (months, names)),
    }
    tickers = pd.Index([f"T{number}" for number in range(names)])
    return Market(
        [f"2020-{m + 1:02d}" for m in range(months)],
        tickers,
        fields,
        list("abcde"),
        {"VIX": np.array([20.0, 40, np.nan])},
        risk_model=None,
    )


def weights_of(seed=0, **book):
    market = market_of(1, seed=seed)
    scores = np.random.default_rng(seed + 1).normal(size=(1, NAMES)) - market.fields["market_beta"]
    return (
        quantile_weights(scores, market, Portfolio(**book))[0],
        scores[0],
        {k: v[0] for k, v in market.fields.items()},
    )


@given(st.lists(st.integers(0, 3), min_size=2, max_size=80))
def test_legs_are_equal_even_under_ties(scores):
    scores = np.array([scores], float)
    weights = quantile_weights(scores, market_of(1, scores.size), PLAIN_DECILES)
    assert (weights > 0).sum() == (weights < 0).sum() >= 1
    assert weights[weights > 0].sum() == pytest.approx(1) == -weights[weights < 0].sum()
    assert scores[weights > 0].min() >= scores[weights <= 0].max()
    assert scores[weights < 0].max() <= scores[weights >= 0].min()


def test_long_only_top_n_by_value():
    weights, scores, fields = weights_of(side="long_only", top_n=7, weighting="value")
    best = np.argsort(scores)[-7:]
    assert set(np.flatnonzero(weights)) == set(best)
    np.testing.assert_allclose(weights[best], fields["market_cap"][best] / fields["market_cap"][best].sum())


def test_inverse_volatility_scales_each_position_to_the_target():
    weights, _, fields = weights_of(weighting="inverse_vol", quantiles=5)
    np.testing.assert_allclose((np.abs(weights) * fields["ewm_vol"])[weights != 0], np.full(80, 0.15 / 40))


def test_caps_spread_the_excess_and_leave_cash_when_they_must():
    weights, _, _ = weights_of(weighting="value", max_weight=0.08)
    assert np.abs(weights).max() == pytest.approx(0.08) and weights.clip(0).sum() == pytest.approx(1)
    assert weights_of(max_weight=0.01)[0].clip(0).sum() == pytest.approx(0.2)


@given(st.integers(0, 1000), st.sampled_from(["equal", "value", "inverse_vol"]), st.booleans(), st.booleans())
def test_neutral_books_are_neutral_within_their_caps(seed, weighting, by_sector, by_beta):
    weights, scores, fields = weights_of(
        seed, weighting=weighting, sector_neutral=by_sector, beta_neutral=by_beta, max_weight=0.1
    )
    assert np.abs(weights).max() <= 0.1 + 1e-12 and np.abs(weights).sum() > 0.3
    assert scores[weights > 0].mean() > scores[weights < 0].mean()
    assert not by_beta or abs(weights @ fields["market_beta"]) < 1e-9
    assert not by_sector or pd.Series(weights).groupby(fields["sector"]).sum().abs().max() < 1e-9


def test_a_held_name_stays_inside_the_band_and_leaves_outside_it():
    scores = np.tile(np.arange(20.0), (3, 1))
    scores[1, 19], scores[2, 19] = 14.5, 12.5  # From first, to fifth, to seventh of twenty; the band holds six.
    weights = quantile_weights(scores, market_of(3, 20), Portfolio(exit_band=3, smoothing=0))
    assert [list(np.flatnonzero(row > 0)) for row in weights] == [[18, 19], [18, 19], [17, 18]]


def test_smoothing_follows_an_exponential_average_of_ranks():
    scores = np.random.default_rng(0).normal(size=(6, NAMES))
    weights = quantile_weights(scores, market_of(6), Portfolio(exit_band=1, smoothing=0.6))
    smoothed = pd.DataFrame(scores).rank(axis=1).ewm(alpha=0.4, adjust=False).mean().iloc[-1]
    assert set(np.flatnonzero(weights[-1] > 0)) == set(smoothed.nlargest(20).index)


def test_a_gate_scales_the_book_only_while_its_rule_holds():
    book = Portfolio(gates=[{"series": "VIX", "above": 30, "exposure": 0.25}])
    weights = quantile_weights(np.random.default_rng(0).normal(size=(3, NAMES)), market_of(3), book)
    np.testing.assert_allclose(np.abs(weights).sum(1), [2, 0.5, 2])


def test_a_cap_does_not_absorb_a_gate():
    book = Portfolio(top_n=5, max_weight=0.1, gates=[{"series": "VIX", "above": 30, "exposure": 0.5}])
    weights = quantile_weights(np.random.default_rng(0).normal(size=(2, NAMES)), market_of(2), book)
    np.testing.assert_allclose(np.abs(weights).sum(1), [1, 0.5])


def test_a_wide_long_only_book_still_follows_the_scores():
    scores = np.array([np.arange(30.0), -np.arange(30.0)])
    weights = quantile_weights(scores, market_of(2, 30), Portfolio(side="long_only", top_n=10))
    assert list(np.flatnonzero(weights[1])) == list(range(10))
