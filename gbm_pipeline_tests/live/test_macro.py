"""FRED's replies, sound and faulty, through the real fredapi."""

import logging
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest

from gbm_pipeline.errors import GbmError
from gbm_pipeline.factors.macro import known_by_month
from gbm_pipeline_tests.live.helpers import AUGUST, adds_one_month, first_quick, stored_bytes
from gbm_pipeline_tests.live.services import FAULTS, FRED_KEY
from gbm_pipeline_tests.support import SHARED, needs_shared


@pytest.fixture
def user(user, names):
    user.live |= {"macro": ["VIXCLS"], "tickers": names[:1]}
    return user


def at_month_ends(user, series):
    table = user.table("macro")
    return known_by_month(table, "2021-01", f"{table['month'].max():%Y-%m}")[series].tolist()


@pytest.mark.slow
def test_the_default_series_arrive_whole_across_pages_and_lag_a_day(user, services):
    del user.live["macro"]
    services.page_rows = 250
    assert user.fetch() == ""
    counts = user.folder.macro.groupby("series").size().to_dict()
    truth = services.macro["VIXCLS"].set_index("date")["value"]
    assert counts == dict.fromkeys(["BAA10Y", "DGS3MO", "T10Y2Y", "VIXCLS"], len(truth["2020-01-01":"2021-06-29"]))
    assert at_month_ends(user, "VIXCLS")[-1] == truth["2021-06-29"]


def test_a_revised_series_uses_the_vintage_known_at_the_time(user, services):
    vintages = [("2020-10-01", "2021-01-28", 1), ("2020-10-01", "2021-02-25", 2), ("2021-01-01", "2021-04-30", 3)]
    vintages += [("2020-10-01", "2021-07-15", 4), ("2021-01-01", "2021-07-15", 5)]
    services.macro["GDP"] = pd.DataFrame(vintages, columns=["date", "realtime_start", "value"])
    services.frequency["GDP"] = "Q"
    user.fetch(macro=["gdp"])
    services.today = AUGUST
    assert user.fetch() == ""
    assert at_month_ends(user, "GDP") == [1, 2, 2, 2, 3, 3, 5]


@pytest.mark.slow
@needs_shared
def test_real_vintages_of_gdp(user, services):
    recorded = pd.read_json(SHARED / "formats/fred/GDP_all_releases.json", typ="series")["observations"]
    services.files["/fred/series/observations"] = (SHARED / "formats/fred/GDP_all_releases.CONVERTED.xml").read_bytes()
    services.macro["GDP"], services.frequency["GDP"] = None, "Q"
    assert user.fetch(macro=["GDP"]) == ""
    current = [row for row in recorded if row["realtime_start"] <= "2021-06-29" <= row["realtime_end"]]
    assert at_month_ends(user, "GDP")[-1] == float(max(current, key=lambda row: row["date"])["value"])


def test_a_declared_lag_is_used(user, services):
    user.sections["data"] = {"macro_lags": {"VIXCLS": 7}}
    user.fetch()
    assert at_month_ends(user, "VIXCLS")[-1] == services.macro["VIXCLS"].set_index("date")["value"]["2021-06-22"]


@pytest.mark.slow
def test_revised_and_late_values_change_no_finished_month_until_a_refresh(user, services):
    rows = services.macro["VIXCLS"]
    rows.loc[rows["date"] == "2021-06-29", "realtime_start"] = "2021-07-20"
    user.fetch()
    before = user.files("macro")
    rows.loc[rows["date"] == "2021-05-27", "value"] = 99.0
    services.today = AUGUST
    assert user.fetch().startswith("FRED has changed past values")
    assert adds_one_month(before, user.files("macro"))
    assert user.fetch(refresh=True) == "Revised macro series: VIXCLS (observations: 1)."
    assert at_month_ends(user, "VIXCLS")[4] == 99


def test_without_a_key_the_run_goes_on_and_says_so(user, services, monkeypatch):
    monkeypatch.delenv("FRED_API_KEY")
    assert (said := user.fetch()) == "Macro series are missing (FRED_API_KEY is not set): DGS3MO, VIXCLS."
    assert not services.asked("/fred/")
    assert said in user.build("macro").snapshot.source.notes


@pytest.mark.parametrize("fault", first_quick(["wrong key", *FAULTS]))
def test_a_failure_is_named_and_the_key_is_nowhere(user, services, monkeypatch, caplog, capsys, fault):
    caplog.set_level(logging.DEBUG)
    user.fetch(timeout=1 if fault == "hang" else 30, attempts=1)
    services.today, key = AUGUST, "wrong0key" if fault == "wrong key" else FRED_KEY
    monkeypatch.setenv("FRED_API_KEY", key)
    services.fail("/fred/", None if fault == "wrong key" else fault)
    said = user.fetch()
    assert said.startswith("Macro series are out of date since 2021-06-30") and "VIXCLS" in said
    assert user.folder.macro["date"].max() == pd.Timestamp("2021-06-29")
    assert key not in said + caplog.text + "".join(capsys.readouterr())
    assert key.encode() not in stored_bytes(user.data_dir)


def test_an_odd_series_id_is_refused_before_any_request(user, services):
    with pytest.raises(GbmError, match="not a FRED series id"):
        user.fetch(macro=["T10 Y2Y"])
    assert not services.requests


def test_a_certificate_that_cannot_be_verified_is_named_as_the_cause(user, services, monkeypatch, tmp_path):
    pem = tmp_path / "own.pem"
    make = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout {pem} -out {pem}"
    subprocess.run(make.split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("FRED_BASE_URL", f"https://127.0.0.1:{server.server_port}")
        said = user.fetch()
        server.shutdown()
    assert "certificate" in said and FRED_KEY not in said
