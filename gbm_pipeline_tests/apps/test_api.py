import csv
import io
import re
import shutil
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from gbm_pipeline.apps.api.app import create_app
from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.cli.app import app as cli
from gbm_pipeline.cli.summary import show_summary


@pytest.fixture(scope="module")
def api(small):
    return TestClient(create_app(small.snapshot.root))


def cli_rows(*arguments):
    done = CliRunner().invoke(cli, [*map(str, arguments), "--csv"], catch_exceptions=False)
    return list(csv.DictReader(io.StringIO(done.stdout)))


def test_the_cli_the_report_and_the_api_give_the_same_numbers(api, small, capsys):
    root, answer = small.snapshot.root, api.get("/performance").json()
    report = (root / "report.html").read_text(encoding="utf-8")
    cards = dict(re.findall(r'<dt>(.*?)</dt><dd class="value">(.*?)</dd>', report))
    show_summary(small)
    printed = capsys.readouterr().out
    _, ic, _, _, _, sharpe, net, *_ = next(line.split() for line in printed.splitlines() if line.startswith("ensemble"))
    assert ic == cards["Rank IC"] == f"{answer['signal']['rank_ic']['value']:.3f}"
    assert sharpe == cards["Net Sharpe ratio"] == f"{answer['net']['sharpe']['value']:.2f}"
    assert net == cards["Net return a year"] == f"{answer['net']['mean_return']['value']:+.1%}"
    assert answer["verdict"]["headline"] in printed
    assert answer["verdict"]["headline"][1:] in report

    sql = "SELECT 12 * avg(net_return) AS net FROM portfolio_report WHERE model = 'ensemble'"
    assert float(cli_rows("query", sql, "--data-dir", root)[0]["net"]) == pytest.approx(
        answer["net"]["mean_return"]["value"]
    )

    served = {pick["ticker"]: pick["weight"] for pick in api.get("/picks").json()["items"]}
    assert served == pytest.approx({r["ticker"]: float(r["weight"]) for r in cli_rows("picks", "--data-dir", root)})
    shown = re.findall(r'<td class="text">(\w+)</td>\s*<td class="text">\w+</td>\s*<td data-order="(.*?)"', report)
    assert served == {ticker: float(weight) for ticker, weight in shown}


def test_pages_join_up_to_the_stored_scores_best_first(api, small):
    month, items, offset = small.scored_months[2], [], 0
    while offset is not None:
        page = api.get("/scores", params={"month": month, "model": "ridge", "limit": 17, "offset": offset}).json()
        items, offset = items + page["items"], page["next_offset"]
    stored = small.table("oos_predictions", "ridge", month, month).sort_values("score", ascending=False)
    assert [(item["ticker"], item["score"]) for item in items] == list(
        zip(stored["ticker"], stored["score"], strict=True)
    )
    assert [item["rank"] for item in items] == list(range(1, page["total"] + 1))
    assert page["synthetic"]
    assert api.get("/scores", params={"offset": 10**30}).json()["items"] == []


def test_an_explanation_adds_up_to_the_last_score_in_the_history(api):
    ticker = api.get("/scores").json()["items"][0]["ticker"]
    why, history = (api.get(f"/{path}/{ticker.lower()}").json() for path in ("explanations", "scores"))
    total = why["base_value"] + sum(part["contribution"] for part in why["contributions"])
    assert total == pytest.approx(history["items"][-1]["score"], abs=1e-6)
    assert why["rank"] == history["items"][-1]["rank"] == 1
    assert why["filings"]


def test_unknown_numbers_are_null(api):
    first = api.get("/performance/monthly").json()["items"][0]
    assert first["ic_lag_12"] is None
    assert first["ic_lag_1"] == pytest.approx(first["rank_ic"])


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/explanations/NOPE", 404, "unknown ticker"),
        ("/scores/A'%20OR%201=1", 404, "unknown ticker"),
        ("/picks?model=nope", 404, "they have xgboost"),
        ("/picks?month=1999-01", 404, "these results cover"),
        ("/forecasts/SYN00001", 404, "gbm forecast"),
        ("/picks?month=soon", 422, "month"),
        ("/scores?limit=5001", 422, "5000"),
    ],
)
def test_a_bad_request_says_what_is_wrong(api, path, status, words):
    answer = api.get(path)
    assert answer.status_code == status
    assert words in answer.text


def test_nothing_can_be_written(api):
    assert {method for path in api.get("/openapi.json").json()["paths"].values() for method in path} == {"get"}


def test_it_follows_the_store_from_empty_to_a_new_month_while_a_run_holds_the_lock(small, tmp_path):
    root = tmp_path / "data"
    api = TestClient(create_app(root))
    assert api.get("/health").json()["status"] == "empty"
    assert api.get("/picks").status_code == 404
    assert "gbm run" in api.get("/picks").text
    assert not root.exists()

    shutil.copytree(small.snapshot.root, root)
    with open_catalog(small.settings.model_copy(update={"data_dir": root})).store.writer_lock():
        for month in small.scored_months[-2:]:
            replace(small.snapshot, root=root, settings=small.settings.model_copy(update={"end": month})).save()
            assert api.get("/health").json()["newest_month"] == month
            assert api.get("/picks").json()["items"][0]["month"] == month


def test_a_model_is_named_in_any_case(api):
    assert api.get("/picks?model=LightGBM").json() == api.get("/picks?model=lightgbm").raise_for_status().json()


def test_only_the_named_hosts_are_answered(small):
    app = create_app(small.snapshot.root, ["localhost"])
    assert TestClient(app, base_url="http://localhost").get("/health").status_code == 200
    assert TestClient(app, base_url="http://testserver").get("/health").status_code == 400
