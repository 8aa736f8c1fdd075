"""The SEC's replies, sound and faulty."""

import copy
import gzip
import json

import numpy as np
import pytest

from gbm_pipeline.errors import FetchError, GbmError
from gbm_pipeline.sources.live.sectors import sector_of
from gbm_pipeline_tests.live.helpers import AUGUST, SEPTEMBER, adds_one_month, first_quick, stored_bytes
from gbm_pipeline_tests.live.services import CONTACT
from gbm_pipeline_tests.support import SHARED, needs_shared


@pytest.fixture
def user(user, names):
    user.live |= {"filings": True, "tickers": names[:2]}
    return user


@pytest.fixture
def cik(services, names):
    return services.ciks[names[0]]


def assets(services, cik):
    return services.company(cik)["facts"]["us-gaap"]["Assets"]["units"]["USD"]


def file_assets(services, cik, filed, value):
    fact = {"end": "2021-05-31", "val": value, "filed": filed, "accn": f"extra-{filed}", "form": "10-Q/A"}
    assets(services, cik).append(fact)


def month_known(user, value):
    facts = user.table("edgar_facts")
    return [f"{month:%Y-%m}" for month in facts.loc[facts["value"] == value, "month"]]


def sec_requests(services):
    return [request for request in services.requests if request.path.endswith((".json", ".zip"))]


@pytest.mark.slow
def test_requests_carry_the_contact_keep_to_the_limit_and_are_traceable(user, services, names, cik):
    services.sic[cik] = "2834"
    user.fetch(tickers=names[:8], connections=8)
    requests = sec_requests(services)
    assert {request.agent for request in requests} == {CONTACT}
    # A slow machine only spreads them further; unpaced, they would arrive together.
    assert len(requests) == 17 and np.ptp([request.at for request in requests]) >= 1.4
    assert user.table("listings", names[0])["sector"].unique().tolist() == ["Health Care"]
    (kept,) = user.data_dir.glob(f"live/raw/*/sec/*/companyfacts/CIK{cik:010d}.json.gz")
    assert gzip.decompress(kept.read_bytes()) == services.answer(f"/api/xbrl/companyfacts/{kept.stem}", {}, CONTACT)[1]
    stored = user.table("edgar_facts").query("cik == @cik and tag == 'Assets'")
    filed = {(fact["accn"], fact["val"]) for fact in assets(services, cik) if fact["filed"] < "2021-06-30"}
    assert set(zip(stored["accession"], stored["value"], strict=True)) == filed
    assert CONTACT.encode() not in stored_bytes(user.data_dir)


@pytest.mark.parametrize("contact", ["", "Mozilla/5.0", "Zoë zoe@example.com", "a@b.c\r\nX-Other: 1"])
def test_no_request_is_made_without_a_contact(user, services, monkeypatch, contact):
    monkeypatch.setenv("SEC_USER_AGENT", contact)
    with pytest.raises(GbmError, match=r"SEC_USER_AGENT=.*live\.filings=false"):
        user.fetch()
    assert not services.requests and not user.data_dir.exists()


def test_the_contact_may_come_from_a_dotenv_file(user, services, monkeypatch, tmp_path):
    monkeypatch.delenv("SEC_USER_AGENT")
    (tmp_path / ".env").write_text("SEC_USER_AGENT=Ann Lee ann@example.com\n", encoding="utf-8-sig")
    user.fetch()
    assert {request.agent for request in sec_requests(services)} == {"Ann Lee ann@example.com"}


@pytest.mark.slow
def test_changes_to_the_past_wait_for_a_refresh_and_new_filings_count_when_filed(user, services, names, cik):
    user.fetch()
    before = {table: user.files(table) for table in ("listings", "fundamentals")}
    assets(services, cik)[0]["val"] = 111.0
    file_assets(services, cik, "2021-06-29", 222.0)  # The earlier payload lacked it.
    file_assets(services, cik, "2021-07-20", 333.0)
    file_assets(services, cik, "2021-07-30", 444.0)  # On the month's last day, so perhaps after the close.
    services.sic[cik], services.today = "6021", AUGUST
    said = user.fetch()
    assert "changed past facts" in said and "counts from the first new month" in said
    assert all(adds_one_month(files, user.files(table)) for table, files in before.items())
    services.today = SEPTEMBER
    user.fetch()
    assert [month_known(user, value) for value in (111, 222, 333, 444)] == [[], ["2021-07"], ["2021-07"], ["2021-08"]]

    said = user.fetch(refresh=True)
    assert f"Revised filings: {names[0]}" in said and f"{names[0]} (Financials)" in said
    assert [month_known(user, value) for value in (111, 222)] == [["2021-01"], ["2021-06"]]


@pytest.mark.slow
def test_a_successor_cik_counts_from_now_and_the_old_one_is_remembered(user, services, names, cik):
    user.fetch()
    before = user.files("fundamentals")
    services.set_company(77, copy.deepcopy(services.company(cik)))
    file_assets(services, 77, "2021-07-20", 5e11)
    services.ciks[names[0]], services.today = 77, AUGUST
    assert f"new CIK, whose filings count from now on: {names[0]} (77)" in user.fetch()
    assert adds_one_month(before, user.files("fundamentals"))
    assert user.table("listings", names[0])["ciks"].iloc[-1] == f"77,{cik}"
    assert month_known(user, 5e11) == ["2021-07"]


@pytest.mark.slow
def test_ciks_can_be_given_for_a_ticker_that_the_sec_does_not_list(user, services, names, cik):
    del services.ciks[names[0]]
    assert f"lists no CIK for them (live.ciks can supply one): {names[0]}" in user.fetch()
    assert f"months that were finished will change: {names[0]}" in user.fetch(ciks={names[0].lower(): cik})
    assert len(user.table("fundamentals", names[0])) == 6


def test_a_404_means_no_facts(user, services, names, cik):
    services.set_company(cik, None)
    assert user.fetch() == f"No fundamentals, as the SEC has no US-GAAP facts for them: {names[0]}."
    assert len(services.asked(f"companyfacts/CIK{cik:010d}")) == 1
    assert set(user.table("fundamentals")["ticker"]) == {names[1]}


@pytest.mark.parametrize("fault", first_quick(["500", "404", "html", "empty", "hollow", "truncated", "hang"]))
def test_a_failed_company_keeps_its_facts_is_named_and_is_filled_in_later(user, services, names, cik, fault):
    user.fetch(timeout=1 if fault == "hang" else 30, attempts=1)
    stored = user.folder.facts().to_pandas().query("cik == @cik")
    file_assets(services, cik, "2021-07-20", 333.0)
    services.today = AUGUST
    services.fail(f"companyfacts/CIK{cik:010d}", fault)
    assert (said := user.fetch()).startswith("Filings or sectors are missing") and said.endswith(f": {names[0]}.")
    assert len(user.folder.facts().to_pandas().query("cik == @cik")) == len(stored) > 0
    services.recover()
    assert user.fetch() == f"Filings arrived late, so months that were finished will change: {names[0]}."
    assert 333 in user.folder.facts()["value"].to_pylist()


@pytest.mark.parametrize(
    ("fault", "advice"), [("429", "10 minutes"), ("threshold", "10 minutes.*AGENT"), ("403", "AGENT")]
)
def test_a_refusal_is_not_hammered_and_the_next_fetch_resumes(user, services, names, fault, advice):
    services.fail("companyfacts/", fault)
    with pytest.raises(FetchError, match=advice):
        user.fetch(tickers=names[:3], connections=1)
    assert len(services.asked("companyfacts/")) == 1
    services.recover()
    services.requests.clear()
    assert user.fetch() == ""
    assert len(services.requests) == len(services.asked("companyfacts/")) == 3


@pytest.mark.parametrize("fault", first_quick([None, "truncated", "html"]))
def test_the_bulk_zip_gives_the_same_facts(user, services, tmp_path, fault):
    user.fetch()
    one_by_one = user.folder.facts()
    user.data_dir = tmp_path / "bulk"
    services.requests.clear()
    services.fail("companyfacts.zip", fault)
    assert ("bulk zip failed" in user.fetch(bulk_from=2)) == bool(fault)
    assert len(services.asked("/api/xbrl/")) == (2 if fault else 0)
    assert user.folder.facts().equals(one_by_one)


@needs_shared
def test_recorded_replies(user, services, names):
    recorded = SHARED / "formats/sec"
    services.prices |= {"AAPL": services.prices[names[0]], "BRK-B": services.prices[names[1]]}
    services.files = {
        "/files/company_tickers.json": (recorded / "company_tickers.json").read_bytes(),
        "/submissions/CIK0000320193.json": gzip.decompress(
            (recorded / "submissions_CIK0000320193.json.gz").read_bytes()
        ),
    }
    services.set_company(1067983, json.loads(gzip.decompress((recorded / "ifrs_CIK0001997711.json.gz").read_bytes())))
    assert "no US-GAAP facts for them: AAPL, BRK-B" in user.fetch(tickers=["AAPL", "BRK.B"])
    securities = user.folder.securities.set_index("ticker")
    assert securities.loc["AAPL"].tolist() == [320193, "Information Technology", "Apple Inc."]
    assert securities.at["BRK-B", "cik"] == 1067983


def test_sectors_of_well_known_codes():
    expected = {"6021": "Financials", "6798": "Real Estate", "2911": "Energy", "4911": "Utilities", "": "", "9995": ""}
    expected |= {"3711": "Consumer Discretionary", "3674": "Information Technology", "2080": "Consumer Staples"}
    assert {code: sector_of(code) for code in expected} == expected


def test_a_new_holding_company_is_named_with_the_remedy(user, services, names, cik):
    for concept in (concept for tags in services.company(cik)["facts"].values() for concept in tags.values()):
        concept["units"] = {unit: [f for f in facts if f["filed"] > "2021"] for unit, facts in concept["units"].items()}
    said = user.fetch(history_start="2019-01")
    assert "live.ciks" in said and names[0] in said and names[1] not in said


@pytest.mark.parametrize("reply", ["no facts", "hollow"])
def test_a_file_without_facts_is_a_company_without_facts_until_it_has_some(user, services, names, cik, reply):
    services.fail(f"companyfacts/CIK{cik:010d}", reply)
    assert user.fetch() == f"No fundamentals, as the SEC has no US-GAAP facts for them: {names[0]}."
    services.recover()
    user.fetch()
    assert user.folder.facts().to_pandas().query("cik == @cik")["filed"].min().year < 2021


def test_a_refused_bulk_zip_falls_to_a_file_for_each_company(user, services):
    services.fail("companyfacts.zip", "403")
    assert user.fetch(bulk_from=1).startswith("Companies were asked for one by one")
    assert len(set(user.folder.facts()["cik"].to_pylist())) == 2
