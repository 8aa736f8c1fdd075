"""Seconds and peak memory to load a made-up CSV in CRSP's legacy layout: python -m benchmarks.large_file ROWS..."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure, print_header, print_row

DAYS_LISTED = 2500
# Each step has a process of its own, so that its memory is its own.
WRITE = """
import sys, duckdb, pandas
from gbm_pipeline.common.sessions import sessions

rows, listed, path = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
days = pandas.DataFrame({"date": sessions("2000-01", "2023-12")}).reset_index(names="number")
duckdb.execute(f'''
    COPY (
        WITH places AS (SELECT i // {listed} AS stock, i % {listed} AS age FROM range({rows}) AS rows(i)),
        stocks AS (
            SELECT *, (stock * 7919 % {len(days) - listed + 1}) + age AS number,
                40 + 4 * sin(stock + age / 9) AS level, 40 + 4 * sin(stock + (age - 1) / 9) AS before,
                CASE WHEN stock % 3 = 0 AND age < 1000 THEN 2 ELSE 1 END AS factor,
                (hash(stock, age) % 1000)::INTEGER AS chance
            FROM places
        )
        SELECT 10000 + stock AS PERMNO, strftime(date, '%Y-%m-%d') AS date, 11 AS SHRCD, 1 AS EXCHCD,
            'T' || ((stock * 31 + (stock % 5 = 0 AND age > 1200)::INTEGER) % 20011) AS TICKER,
            'MADE UP COMPANY ' || stock AS COMNAM,
            CASE WHEN age = {listed - 1} THEN '-0.300000' END AS DLRET,
            round(level * factor * 0.99, 4) AS BIDLO, round(level * factor * 1.01, 4) AS ASKHI,
            round(level * factor * CASE WHEN chance < 20 THEN -1 ELSE 1 END, 4) AS PRC, 100000 + 100 * chance AS VOL,
            CASE WHEN age = 0 THEN 'C' ELSE printf('%.6f', level / before - 1) END AS RET,
            50000 // factor AS SHROUT, factor AS CFACPR
        FROM stocks JOIN days USING (number)
        -- WRDS repeats the row of a day with two distributions.
        CROSS JOIN LATERAL (SELECT unnest(range(1 + (age = 500)::INTEGER)))
        ORDER BY stock, age
    ) TO '{path}'
''')
"""
LOAD = """
import sys
from pathlib import Path
from gbm_pipeline.config.data import Data
from gbm_pipeline.sources.folder import SourceFolder

assert "delisting returns" in SourceFolder(Path(sys.argv[1]), Data()).profile().provides
"""
STORE = """
import sys
from contextlib import closing
from gbm_pipeline.assets.graph import open_catalog
from gbm_pipeline.config.loading import validate
from gbm_pipeline.engine.build import Build
from gbm_pipeline.engine.plan import plan

checks = {"min_price_coverage": 0}
catalog = open_catalog(validate({"source": sys.argv[1], "data_dir": sys.argv[2], "checks": checks}))
with closing(Build(catalog)) as build:
    build.run(plan(catalog, ["raw_prices"]))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="+")
    counts = parser.parse_args().rows
    print_header("Rows", "File, GB", "Read, s", "Peak, GB", "Read and stored as raw_prices, s", "Peak, GB")
    for rows in counts:
        with tempfile.TemporaryDirectory() as scratch:
            (source := Path(scratch, "source")).mkdir()
            measure(sys.executable, "-c", WRITE, rows, DAYS_LISTED, file := source / "crsp_daily.csv")
            runs = [measure(sys.executable, "-c", code, source, Path(scratch, "data")) for code in (LOAD, STORE)]
            figures = [figure for run in runs for figure in (f"{run.seconds:.1f}", f"{run.gigabytes:.2f}")]
            print_row(f"{rows:,}", f"{file.stat().st_size / 1e9:.2f}", *figures)


if __name__ == "__main__":
    main()
