"""The terminal shows the report's figures, whole, at any width."""

import html
import re

import pytest

from gbm_pipeline.cli import output
from gbm_pipeline.cli.summary import show_summary
from gbm_pipeline.report.blocks import Notice, Table
from gbm_pipeline_tests.support import invoke


def printed_rows(command, results):
    lines = invoke(command, "--data-dir", results.snapshot.root).stdout.splitlines()
    return [re.split(r" {2,}", line.strip()) for line in lines]


@pytest.fixture(scope="module")
def report_rows(small):
    """The cells of each table row and card in report.html."""
    page = (small.snapshot.root / "report.html").read_text(encoding="utf-8")
    rows = re.findall(r"<(?:tr|dl)>(.*?)</(?:tr|dl)>", page, re.DOTALL)
    return [[html.unescape(cell) for cell in re.findall(r"<(?:td|dt|dd)[^>]*>(.*?)</", row)] for row in rows]


@pytest.mark.parametrize(
    ("command", "labels"),
    [
        ("stats", ["Net", "Equal-weight universe", "Turnover a month", "Hit rate", "Decile spread", "composite"]),
        ("decay", ["ridge", "ensemble"]),
    ],
)
def test_a_command_prints_the_reports_rows(small, report_rows, command, labels):
    printed = {row[0]: row for row in printed_rows(command, small)}
    assert [printed[label] for label in labels if printed[label] not in report_rows] == []


def test_a_run_and_the_report_give_turnover_as_a_share_of_capital(small, report_rows, capsys):
    show_summary(small)
    lines = capsys.readouterr().out.splitlines()
    printed = next(line.split() for line in lines if line.startswith("ridge"))
    reported = next(row for row in report_rows if row[:1] == ["ridge"] and len(row) == len(printed))
    assert printed == [cell.split()[0] for cell in reported]
    assert printed[-1] == f"{small.table('portfolio_report', 'ridge')['turnover'].mean():.0%}"
    assert lines[-1].startswith("Verdict on ensemble: ")


def test_interactions_gives_each_familys_mean_contribution(small):
    shap = small.table("shap_values", "ensemble").set_index("month")
    value = shap[[name for name, factor in small.snapshot.factors.items() if factor.family == "value" and name in shap]]
    expected = value.sum(axis=1).abs().groupby("month").mean().mean()
    assert ["value", f"{expected:.4f}"] in [row[:2] for row in printed_rows("interactions", small)]


@pytest.mark.parametrize("width", [40, 80, 120])
def test_a_wide_table_goes_on_below_with_no_number_broken(monkeypatch, capsys, width):
    monkeypatch.setattr(output, "PIPED_WIDTH", width)
    cells = [f"+{n}.5% to +{n}9.5%" for n in range(1, 12)]
    output.show_blocks([Table("Title", "", ["Book", *["Return a year"] * len(cells)], [["Net", *cells]])])
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= width
    assert [cell for line in lines if line.startswith("Net") for cell in re.split(r" {2,}", line)[1:]] == cells


def test_text_from_a_file_is_shown_as_text(capsys):
    output.show_blocks([Notice("[bold]A", ["\x1b[2JB"]), Table("T", "", ["[red]C"], [["\x1b[2JD"]])])
    shown = capsys.readouterr().out
    assert "\x1b" not in shown and "[bold]A" in shown and "[red]C" in shown
