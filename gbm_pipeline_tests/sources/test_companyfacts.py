import json
import zipfile
from datetime import date

import pytest

from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.vendors import companyfacts
from gbm_pipeline.sources.vendors.companyfacts import absent_companies, read_companyfacts


def company(cik, assets=5, taxonomy="us-gaap", unit="USD"):
    fact = {"end": "2020-12-31", "filed": "2021-02-15", "val": assets, "accn": "0-21-1", "form": "10-K", "fy": None}
    tags = {"Assets": {"label": None, "units": {unit: [fact]}}, "Unwanted": {"units": {"USD": [{"val": "text"}]}}}
    return json.dumps({"cik": cik, "entityName": "Acme", "facts": {taxonomy: tags}})


def zipped(tmp_path, files):
    with zipfile.ZipFile(tmp_path / "companyfacts.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return tmp_path / "companyfacts.zip"


FILES = {
    "CIK0000000002.json": company("0000000002", 20),
    "nested/acme.JSON": "\ufeff" + company(1, 10),
    "CIK0000000003.json": company(3, taxonomy="ifrs-full"),
    "CIK0000000004.json": company(4, unit="EUR"),
    "CIK0000000005.json": "{}",
    "CIK0000000099.json": "not asked for, so never opened",
    "__MACOSX/._CIK0000000002.json": "\0",
}


def test_a_zip_and_a_folder_give_the_us_gaap_dollar_facts(write, tmp_path):
    for name, text in FILES.items():
        write(f"companyfacts/{name}", text)
    shared = {"tag": "Assets", "start": None, "end": date(2020, 12, 31), "filed": date(2021, 2, 15)}
    shared |= {"accession": "0-21-1", "form": "10-K"}
    for path in (tmp_path / "companyfacts", zipped(tmp_path, FILES)):
        rows = read_companyfacts(path, range(1, 7)).to_pylist()
        assert rows == [{"cik": 1, "value": 10, **shared}, {"cik": 2, "value": 20, **shared}]


def test_companies_without_a_file_are_counted(tmp_path):
    assert absent_companies(zipped(tmp_path, {"CIK0000000001.json": "{}"}), {1, 2}) == {2}


def test_a_second_file_for_a_company_must_agree(tmp_path):
    assert len(read_companyfacts(zipped(tmp_path, {"a.json": company(1), "b.json": company(1)}), {1})) == 1
    with pytest.raises(GbmError, match="two different files for CIK 1"):
        read_companyfacts(zipped(tmp_path, {"a.json": company(1), "b.json": company(1, 6)}), {1})


@pytest.mark.parametrize(
    "text", ["<html>Too many requests</html>", company(1)[:90], company(1).replace("12-31", "13-31")]
)
def test_a_file_that_is_not_companyfacts_is_named(tmp_path, text):
    with pytest.raises(GbmError, match=r"CIK0000000001\.json is not the SEC's"):
        read_companyfacts(zipped(tmp_path, {"CIK0000000001.json": text}), {1})


@pytest.mark.parametrize("damage", [lambda raw: raw[:-30], lambda raw: raw[:48] + b"\xff" * 20 + raw[68:]])
def test_a_damaged_zip_is_named(tmp_path, damage):
    path = zipped(tmp_path, {"CIK0000000001.json": company(1)})
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(GbmError, match="not a whole zip file"):
        read_companyfacts(path, {1})


@pytest.mark.parametrize("limit", ["MAX_COMPANY_BYTES", "MAX_TOTAL_BYTES"])
def test_a_zip_that_unpacks_past_a_limit_is_refused_unopened(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(companyfacts, limit, 50_000)
    with pytest.raises(GbmError, match="unpacks to more than the limit of 50,000 bytes"):
        read_companyfacts(zipped(tmp_path, {"CIK0000000001.json": "x" * 100_000}), {1})
