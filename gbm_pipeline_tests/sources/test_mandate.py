import pandas as pd
import pytest

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.mandate import read_benchmark, read_ticker_list
from gbm_pipeline_tests.support import SHARED, needs_shared

WEIGHTS = "date,ticker,weight\n"


def rows(frame):
    return frame.to_csv(index=False, header=False).splitlines()


@pytest.mark.parametrize(
    "text",
    [
        WEIGHTS + "2020-06-30,A,1\n2020-03-31,brk.b,0.75\n2020-03-31,A,0.25\n2020-03-31,A,0.25\n",
        WEIGHTS + "2020-03-31,A,1.5%\n2020-03-31,BRK/B,4.5 %\n2020-06-30,A,0.3\n",
        "Index\n\nSymbol;Name;Weight (%);Date\nA;a;12,5;31.03.2020\nBRK-B;b;37,5;31.03.2020\nA;a;99;30.06.2020\n",
    ],
)
def test_weights_in_any_unit_add_up_to_one_on_each_date(write, text):
    weights = read_benchmark(write("index.csv", text), Data())
    assert list(weights) == ["date", "ticker", "weight"]
    assert rows(weights) == ["2020-03-31,A,0.25", "2020-03-31,BRK-B,0.75", "2020-06-30,A,1.0"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (WEIGHTS, "lists no weights"),
        ("ticker,weight\nA,1\n", "no column 'date'"),
        (WEIGHTS + "2020-03-31,A,2\n2020-03-31,B,-1\n", "B has the weight -1 on 2020-03-31"),
        (WEIGHTS + "2020-03-31,A,2\n2020-03-31,B,\n", "B with no weight"),
        (WEIGHTS + "2020-03-31,A,2\n,B,1\n", "B with no date"),
        (WEIGHTS + "2020-03-31,A,2\n2020-03-31,a,1\n", "conflicting rows for A on 2020-03-31"),
        (WEIGHTS + "2020-03-31,A,0\n", "all zero"),
        (WEIGHTS + "2020-03-31,A,50%\n2020-03-31,B,0.5\n", "with and without a % sign"),
    ],
)
def test_bad_weights_are_refused_with_the_cause(write, text, cause):
    with pytest.raises(GbmError, match=cause):
        read_benchmark(write("index.csv", text), Data())


@needs_shared
def test_a_real_index():
    path = SHARED / "index500" / "index_weights.csv"
    written = pd.read_csv(path, keep_default_na=False, parse_dates=["date"]).set_index(["date", "ticker"])["weight"]
    read = read_benchmark(path, Data()).set_index(["date", "ticker"])["weight"]
    assert read.to_dict() == pytest.approx(written.to_dict(), rel=1e-5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("Ticker,Reason\n", []),
        ("# None today\n", []),
        ("aapl", ["AAPL"]),
        ("\ufeffAAPL\r\n\r\n# Deals, pending\r\nbrk.b,\r\nNA\r\n7203\r\nAAPL\r\n", ["AAPL", "BRK-B", "NA", "7203"]),
        ("TIC\nTO\nCODE\n", ["TIC", "TO", "CODE"]),
        ("A\nCODE\nB\n", ["A", "CODE", "B"]),
        ("".join(f"T{n}\n" for n in range(100)), [f"T{n}" for n in range(100)]),
        ("Restricted list\n\nSymbol\nAAPL\nTIC\n", ["AAPL", "TIC"]),
        ('Company,Ticker,Reason\nApple,AAPL,"Deal, pending"\nNano,NA\n', ["AAPL", "NA"]),
    ],
)
def test_undated_lists(write, text, expected):
    listed = read_ticker_list(write("restricted.txt", text), Data())
    assert rows(listed) == [f"{ticker},," for ticker in expected]
    pd.testing.assert_frame_equal(listed, read_ticker_list(tuple(map(str.lower, expected)), Data()))


@pytest.mark.parametrize(
    "header", ["ticker,start_date,end_date", "Symbol,From,To", "Code,Date,Until", "Ticker,Effective Date,Expires"]
)
def test_dated_lists(write, header):
    text = f"{header},Added by\nA,2020-01-31,2020-01-31,me\nA,2021-01-04,,me\nb,,2020-06-30\n"
    listed = read_ticker_list(write("restricted.csv", text), Data())
    assert list(listed) == ["ticker", "start_date", "end_date"]
    assert rows(listed) == ["A,2020-01-31,2020-01-31", "A,2021-01-04,", "B,,2020-06-30"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("AAPL MSFT\n", "'AAPL MSFT' is not one ticker"),
        ("AAPL,MSFT\n", "'AAPL,MSFT' is not one ticker"),
        ("AAPL,deal\nTIC,deal\nMSFT,deal\n", "no column 'ticker'"),
        ("ticker,name\nA,Agilent\n,Apple\n", "rows with no ticker"),
        ("ticker,name\n,Apple\nA,Agilent\n", "rows with no ticker"),
        ("ticker,from,to\nA,2020-02-01,2020-01-01\n", "A ends on 2020-01-01, before"),
        ("ticker,from,added\nA,2020-02-01,2020-01-01\n", "both 'from' and 'added'"),
        ("ticker,from\nA,01/02/2020\n", "day first or month first"),
    ],
)
def test_a_list_that_could_lose_a_name_is_refused(write, text, cause):
    with pytest.raises(GbmError, match=cause):
        read_ticker_list(write("restricted.csv", text), Data())


def test_a_missing_list_and_two_tickers_in_one_are_refused(tmp_path):
    with pytest.raises(GbmError, match=r"absent\.txt does not exist"):
        read_ticker_list(tmp_path / "absent.txt", Data())
    with pytest.raises(GbmError, match="not one ticker"):
        read_ticker_list(("AAPL,MSFT",), Data())
