"""Ken French's monthly files, as downloaded."""

import io
import re
from pathlib import Path

import pandas as pd

from gbm_pipeline.errors import GbmError

FACTORS = ["Mkt-RF", "SMB", "HML", "RMW", "CMA", "Mom", "RF"]
MISSING = [-99.99, -999.0]
MONTHLY_BLOCK = re.compile(r"^,.*\n(?:\s*\d{6}\s*,.*\n?)+", re.MULTILINE)


def read_monthly_blocks(path: Path) -> list[pd.DataFrame]:
    """Each monthly table in the file, as fractions, indexed by month."""
    blocks = []
    for text in MONTHLY_BLOCK.findall(path.read_text(encoding="latin-1")):
        block = pd.read_csv(io.StringIO(text), index_col=0, skipinitialspace=True, na_values=MISSING)
        index = pd.to_datetime(block.index.astype(str), format="%Y%m").as_unit("ms")
        blocks.append(block.rename(columns=str.strip).set_axis(index) / 100)
    return blocks


def read_factors(folder: Path) -> pd.DataFrame:
    """The five factors, momentum and the risk-free rate, from whichever files in `folder` hold them."""
    if not folder.is_dir():
        raise GbmError(f"evaluation.french: {folder} is not a folder")
    firsts = [block for path in sorted(folder.glob("*.[cC][sS][vV]")) for block in read_monthly_blocks(path)[:1]]
    five, momentum = ([block for block in firsts if name in block] for name in ("RMW", "Mom"))
    if not five or not momentum:
        wanted = "F-F_Momentum_Factor.csv" if five else "F-F_Research_Data_5_Factors_2x3.csv"
        raise GbmError(f"evaluation.french: {folder} lacks the monthly file {wanted}")
    return five[0].join(momentum[0][["Mom"]], how="inner")[FACTORS]
