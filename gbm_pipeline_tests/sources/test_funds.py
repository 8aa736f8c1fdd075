"""A fund's holdings as members and as a benchmark. The samples are made up, in the manner of each issuer."""

import numpy as np
import pandas as pd
import pytest

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.mandate import read_benchmark
from gbm_pipeline.sources.vendors.funds import read_members
from gbm_pipeline_tests.support import SHARED, build_quickly, needs_shared, settings_for

ISHARES = """Made-up Fund
Fund Holdings as of,"Dec 31, 2014"
Inception Date,"May 15, 2000"
\xa0
Ticker,Name,Sector,Asset Class,Market Value,Weight (%)
CASH,PATHWARD,Financials,Equity,"2,000.00",50.00
USD,USD CASH,Cash and/or Derivatives,Cash,"1,000.00",25.00
BRKB,BERKSHIRE,Financials,Equity,996.00,25.00
BRKB,BERKSHIRE,Financials,Equity,4.00,0.00
-,UNLISTED RIGHTS,Financials,Equity,1.00,0.00
\xa0
"The content contained herein is owned or licensed by its owner, and so on."
"""
SPDR = """Fund Name:,Made-up Fund
Holdings:,As of 31-Dec-2014

Name,Ticker,Identifier,Weight,Sector,Shares Held
PATHWARD,CASH,1,50%,-,10
BERKSHIRE,BRKB,2,25%,-,10
US DOLLAR,-,3,25%,-,10

"Past performance is no guarantee, and so on."
"""


def members(path, priced=("BRK-B",)):
    return read_members(path, Data(), lambda: pd.Index(priced))


@pytest.mark.parametrize("text", [ISHARES, SPDR])
def test_stocks_alone_count_from_the_titles_date(tmp_path, text):
    (path := tmp_path / "downloaded_2015-02-03.csv").write_text(text)
    assert read_benchmark(path, Data()).to_numpy().tolist() == [
        [pd.Timestamp("2014-12-31"), "BRKB", pytest.approx(1 / 3)],
        [pd.Timestamp("2014-12-31"), "CASH", pytest.approx(2 / 3)],
    ]
    assert list(members(path)["ticker"]) == ["BRK-B", "CASH"]


def test_a_folder_gives_spells_and_refuses_what_is_unclear(tmp_path):
    for day, held in {"20200131": "AB", "20200228": "B", "20200331": "AB"}.items():
        pd.DataFrame({"Ticker": list(held), "Weight": 1}).to_csv(tmp_path / f"fund_{day}.csv", index=False)
    assert members(tmp_path).to_csv(index=False).split()[1:] == [
        "A,2020-01-31,2020-02-28",
        "A,2020-03-31,",
        "B,2020-01-31,",
    ]
    for name, text, message in [
        ("other_2020-02-28.csv", "Ticker,Weight\nC,1\n", "two different files for 2020-02-28"),
        ("fund_20200430.csv", "Ticker,Weight\n", "lists no stock"),
        ("fund.csv", "Ticker,Weight\nC,1\n", "day in the file's name"),
    ]:
        (tmp_path / name).write_text(text)
        with pytest.raises(GbmError, match=message):
            members(tmp_path)
        (tmp_path / name).unlink()


@needs_shared
def test_a_real_file_agrees_with_the_index():
    path = SHARED / "formats/index/IVV_holdings_20141231.csv"
    read = read_benchmark(path, Data()).set_index("ticker")["weight"]
    published = pd.read_csv(path, index_col="Ticker").query("`Asset Class` == 'Equity'")["Weight (%)"] / 100
    assert set(read.index) == set(published.index) == set(members(path, ())["ticker"])
    np.testing.assert_allclose(read[published.index], published, atol=1.5e-4)


@pytest.mark.slow
def test_a_folder_is_the_universe_and_the_benchmark(source_copy, tmp_path):
    (source_copy / "membership.csv").unlink(missing_ok=True)
    (folder := source_copy / "membership").mkdir()
    names = sorted(pd.read_csv(source_copy / "securities.csv", keep_default_na=False)["ticker"].unique())
    book = {"side": "long_only", "benchmark": str(folder)}
    for day, held in {"2019-01-31": names[:40], "2021-06-30": names[10:50]}.items():
        pd.DataFrame({"Ticker": held, "Weight (%)": 2.5}).to_csv(folder / f"fund_{day}.csv", index=False)
        results = build_quickly(settings_for(source_copy, tmp_path / "d", models=["ridge"], portfolio=book))[0]
        listed, told = (results.table(name, first="2021-06", last="2021-06") for name in ("listings", "mandate"))
        assert list(listed.query("is_member")["ticker"]) == list(told["ticker"]) == held
