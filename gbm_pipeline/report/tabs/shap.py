"""What drives the scores."""

import numpy as np
import pandas as pd

from gbm_pipeline.report import plots
from gbm_pipeline.report.blocks import Block, Chart, Notice, table_of
from gbm_pipeline.results import Results
from gbm_pipeline.results.attribution import ROLLING_MONTHS, Attribution

FEATURES_SHOWN = 18
SWARM_POINTS = 150
SWARM_BINS = 40
FIGURES = ",.3~r"
"""Three significant figures, never with an exponent."""
STRENGTH = "Mean |contribution|"


def attribution(results: Results, model: str) -> list[Block]:
    drivers = Attribution(results, model)
    importance = drivers.importance()
    top = importance[importance > 0].head(FEATURES_SHOWN)
    if top.empty:
        return [Notice("No feature moves these scores.", [f"Every contribution of {model} is zero."], wide=True)]
    of_all = f" The top {len(top)} of {len(importance)} features." if len(top) < len(importance) else ""
    meanings = [f"{name}: {results.snapshot.factors[name].description}" for name in top.index]
    dates = {"x": plots.days(drivers.monthly.index), "colorscale": plots.SEQUENTIAL, "zmin": 0}
    by_family = drivers.by_family()
    families = by_family.rolling(ROLLING_MONTHS, min_periods=1).mean()
    means = by_family.mean().sort_values(ascending=False)
    shares = pd.DataFrame({"family": means.index, "mean": means, "share": means / means.sum()})
    return [
        Chart(
            "shap_importance",
            "SHAP importance",
            f"The longer the bar, the more the feature moves a typical score, up or down.{of_all}",
            plots.ranking(top.to_frame("importance"), plots.axis(STRENGTH, FIGURES), meanings),
        ),
        _beeswarm(drivers, list(top.index)),
        Chart(
            "shap_rolling",
            f"Importance over a rolling {ROLLING_MONTHS} months",
            "Darker means more relied on, so a row that fades is a feature the model gave up.",
            plots.heat_map(
                drivers.rolling()[top.index].T, {"type": "date", "hoverformat": "%b %Y"}, STRENGTH, FIGURES, **dates
            ),
        ),
        Chart(
            "shap_families",
            "Importance by family",
            f"Rolling {ROLLING_MONTHS}-month means; related features are added up first, so they can cancel.",
            plots.over_time(
                [plots.line(name, families[name]) for name in families if families[name].any()],
                plots.axis(STRENGTH, FIGURES, rangemode="tozero"),
                height=max(130 + plots.rows_height(list(top.index)), plots.HEIGHT),
                showlegend=True,
            ),
            table=table_of(
                f"{model}: contribution by family",
                "How far each family of factors moves a typical score, up or down.",
                shares,
                family="Family",
                mean=("Mean |SHAP|", ".4f"),
                share=("Share", ".0%"),
            ),
        ),
        _pairs(drivers.strongest_pairs()),
        *([_conditions(effects)] if len(effects := drivers.conditional().dropna()) else []),
    ]


def _beeswarm(drivers: Attribution, features: list[str]) -> Chart:
    generator = np.random.default_rng(0)
    sample = generator.choice(len(drivers.shap), min(SWARM_POINTS, len(drivers.shap)), replace=False)
    shap, ranks = (frame[features].iloc[sample].to_numpy().T for frame in (drivers.shap, drivers.ranks))
    # Points spread out in proportion to how many share their stretch of the axis.
    bins = np.digitize(shap, np.linspace(shap.min(), shap.max(), SWARM_BINS))
    crowd = np.array([np.bincount(row)[row] for row in bins])
    spread = 0.38 * np.sqrt(crowd / crowd.max(1, keepdims=True)) * generator.uniform(-1, 1, shap.shape)
    scale = {"tickvals": [0, 1], "ticktext": ["low", "high"], "thickness": 8, "len": 0.5, "outlinewidth": 0}
    points = {
        "type": "scatter",
        "mode": "markers",
        "x": plots.values(shap.ravel()),
        "y": (np.arange(len(features))[:, None] + spread).ravel().round(2).tolist(),
        "marker": {
            "color": plots.values(ranks.ravel().round(2)),
            "colorscale": plots.LOW_TO_HIGH,
            "cmin": 0,
            "cmax": 1,
            "size": 4,
            "colorbar": scale | {"title": {"text": "Feature's rank", "side": "right"}},
        },
        "hoverinfo": "skip",
    }
    x, height = plots.axis("Contribution", FIGURES, nticks=4), 90 + plots.rows_height(features)
    return Chart(
        "shap_beeswarm",
        "Which way each feature pushes",
        f"Blue on the right means that high values raise the score; a dot for each of {len(sample)} sampled scores.",
        plots.figure([points], x, plots.rows_axis(features), height=height),
    )


def _pairs(pairs: pd.DataFrame) -> Block:
    if pairs.empty:
        return Notice("No interactions.", ["No feature's effect on the score depends on another's."])
    strengths = pd.DataFrame({"strength": pairs["strength"].to_numpy()}, pairs["first"] + ", " + pairs["second"])
    caption = "Strongest interactions", "The stronger a pair, the more one's effect depends on the level of the other."
    table = table_of(*caption, pairs, first="Feature", second="With", strength=("Strength", ".4f"))
    figure = plots.ranking(strengths, plots.axis("Strength, in score units", FIGURES))
    return Chart("shap_pairs", *caption, figure, table=table)


def _conditions(effects: pd.DataFrame) -> Chart:
    ends = {"lowest_decile": ("Lowest tenth", "+.4f"), "highest_decile": ("Highest tenth", "+.4f")}
    by_end = effects.set_index(effects["feature"] + " by " + effects["given"])[list(ends)]
    figure = plots.ranking(
        by_end.set_axis(["lowest tenth", "highest tenth"], axis=1), plots.axis("Effect on the score", FIGURES)
    )
    title = "When a feature matters"
    reading = "What a top-half value of the first feature adds among names lowest, and highest, in the second."
    table = table_of(title, reading, effects, feature="Feature", given="Given", **ends)
    return Chart("shap_conditions", title, reading, figure, table=table)
