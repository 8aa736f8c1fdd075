"""Files of executions, made up in the manner of each broker. All buy 100 AAPL and sell 40 BRK-B."""

# ruff: noqa: E501
import pytest

from gbm_pipeline.config.data import Data
from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.vendors.fills import read_fills

SAME = {
    "signed": "date,ticker,shares,price,fees\n2024-03-15,AAPL,100,170.25,1.5\n2024-03-15,BRK-B,-40,408.1,2",
    "sides": "Date;Symbol;Side;Qty;Price;Fee\n15.03.2024;aapl;Cover;100;170,25;1,50\n15.03.2024;BRK.B;Sell Short;40;408,10;2",
    "side under another name": "date,ticker,type,shares,price,fees\n2024-03-15,AAPL,BOT,100,170.25,1.5\n2024-03-15,BRK B,SLD,40,408.1,2",
    "interactive brokers": "CurrencyPrimary,AssetClass,Symbol,TradeID,SettleDate,TradeDate,Quantity,TradePrice,IBCommission,Taxes,ClosePrice,Buy/Sell\n"
    "USD,STK,AAPL,1,20240319,20240315,100,170.25,-1.5,0,172.62,BUY\nUSD,STK,BRK B,2,20240319,20240315,-40,408.1,-2,0,408.13,SELL",
    "schwab": 'Date,Action,Symbol,Description,Quantity,Price,Fees & Comm,Amount\n03/15/2024,Buy,AAPL,APPLE,100,$170.25,$1.50,"-$17,026.50"\n'
    "03/15/2024,Sell,BRK/B,BERKSHIRE,40,$408.10,$2.00,$16322.00\n03/14/2024,Cash Dividend,MSFT,MICROSOFT,,,,$7.50\nTransactions Total,,,,,,,$1",
    "fidelity": "Run Date,Action,Symbol,Quantity,Price ($),Commission ($),Fees ($),Settlement Date\n"
    "03/15/2024,YOU BOUGHT APPLE INC (AAPL) (Cash),AAPL,100,170.25,1,0.5,03/19/2024\n"
    "03/15/2024,YOU SOLD SHORT SALE BERKSHIRE (Short),BRK.B,-40,408.1,,2,03/19/2024",
    "orders, partly filled": "date,ticker,side,quantity,filled qty,price,avg fill price,fees,status\n"
    "2024-03-15,AAPL,buy,300,100,172,170.25,1.5,Partially filled\n2024-03-15,BRK-B,sell,40,40,404,408.1,2,Filled\n"
    "2024-03-15,MSFT,buy,10,0,400,,,Cancelled",
    "a total of fees": "date,ticker,shares,price,commission,total fees\n2024-03-15,AAPL,100,170.25,1,1.5\n2024-03-15,BRK-B,-40,408.1,1,2",
}  # fmt: skip
HEAD = "date,ticker,shares,price"
REFUSED = {
    f"{HEAD},side\n2024-03-15,AAPL,-100,170,buy": "buys a negative number of AAPL",
    f"{HEAD},side\n2024-03-15,AAPL,100,170,journal": "'journal' is no side",
    f"{HEAD},side\n2024-03-15,AAPL,100,170,\n2024-03-15,F,5,12,sell": "is no side",
    f"{HEAD},note\n2024-03-15,AAPL,100,170,sold\n2024-03-15,F,5,12,new": "'note' may give the side",
    f"{HEAD}\n2024-03-15,AAPL,100,": "AAPL with no price",
    f"{HEAD}\n,AAPL,100,170": "AAPL with no date",
    f"{HEAD}\n03/04/2024,AAPL,100,170": "date_order",
    f"{HEAD}\n2024-03-15,AAPL,100,-170": "negative price",
    f"{HEAD},currency\n2024-03-15,SAP,100,170,EUR": "not the execution of a stock in USD",
    f"{HEAD},AssetClass\n2024-03-15,AAPL,1,2.5,OPT": "not the execution of a stock",
    f"{HEAD},status\n2024-03-15,AAPL,100,170,Cancelled": "not the execution",
    f"{HEAD},fees\n2024-03-15,AAPL,100,170,1\n2024-03-15,F,5,12,-1": "both signs",
    "date,ticker,shares,limit_price\n2024-03-15,AAPL,100,170": "no column 'price'",
}


def read(tmp_path, text):
    (path := tmp_path / "fills.csv").write_text(text + "\n")
    return read_fills(path, Data()).rows


@pytest.mark.parametrize("layout", SAME)
def test_every_layout_gives_the_same_fills(tmp_path, layout):
    rows = read(tmp_path, SAME[layout])
    assert set(rows["date"].astype(str)) == {"2024-03-15"}
    assert rows[["ticker", "shares", "price", "fees"]].to_numpy().tolist() == [
        ["AAPL", 100, 170.25, 1.5],
        ["BRK-B", -40, 408.1, 2],
    ]


@pytest.mark.parametrize("text", REFUSED)
def test_what_is_in_doubt_is_refused_with_its_cause(tmp_path, text):
    with pytest.raises(GbmError, match=REFUSED[text]):
        read(tmp_path, text)


def test_equal_fills_are_two_unless_they_share_an_executions_id(tmp_path):
    twice = "\n2024-03-15,NA,100,170,7" * 2
    assert len(read(tmp_path, f"{HEAD},order id{twice}")) == 2
    assert read(tmp_path, f"{HEAD},id{twice}")["ticker"].tolist() == ["NA"]
