import pytest

from gbm_pipeline.errors import GbmError
from gbm_pipeline.sources.holdings import read_holdings


def held(tmp_path, text):
    (tmp_path / "held.csv").write_text(text)
    return read_holdings(tmp_path / "held.csv").to_dict()


@pytest.mark.parametrize("heading", ["side", "Direction", "Long/Short", "Position"])
def test_a_side_column_gives_the_sign(tmp_path, heading):
    text = f"ticker,shares,{heading}\nDD,200,short\nA,5, Long\nB,-3,S\nC,-4,\nE,0,exit\n"
    assert held(tmp_path, text) == {"DD": -200, "A": 5, "B": -3, "C": -4}


def test_a_position_that_is_a_size_is_no_side(tmp_path):
    assert held(tmp_path, "ticker,shares,position\nDD,200,1500.5\n") == {"DD": 200}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ticker,shares,side\nDD,200,hedge\n", "DD the side 'hedge'"),
        ("ticker,shares,side\nDD,-200,long\n", "DD long, with a negative"),
        ("DD,200\nA,5\n", "begin it with ticker,shares"),
        ("ticker,shares\n#N/A,5\nDD,x\n", "'x'"),
    ],
)
def test_what_cannot_be_read_is_refused(tmp_path, text, message):
    with pytest.raises(GbmError, match=message):
        held(tmp_path, text)


def test_a_remark_is_passed_over_however_many_cells_it_has(tmp_path):
    assert held(tmp_path, "ticker,shares\n#JNJ,5\nDD,200\n# sold\n# A, 7\n") == {"DD": 200}
    assert held(tmp_path, "row,ticker,shares\n#1,DD,200\n#N/A,A,5\n#x,B,1\n") == {"DD": 200, "A": 5}
