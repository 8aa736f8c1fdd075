import pytest

from gbm_pipeline.common import months
from gbm_pipeline.sources.live import macro
from gbm_pipeline_tests.live.helpers import JULY, User
from gbm_pipeline_tests.live.services import Services


@pytest.fixture
def services(small_source, monkeypatch, tmp_path):
    """The synthetic market behind the three services. The calendar follows `services.today`."""
    with Services(small_source, JULY) as services:
        services.redirect(monkeypatch)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(months, "newest_finished", lambda: months.shift(services.today[:7], -1))
        monkeypatch.setattr(macro, "REQUESTS_A_SECOND", 1000)
        yield services


@pytest.fixture
def names(services):
    """Tickers that trade throughout, without a split."""
    longest, split = max(map(len, services.prices.values())), {row[0] for row in services.splits}
    return [ticker for ticker, bars in services.prices.items() if len(bars) == longest and ticker not in split]


@pytest.fixture
def user(services, names, tmp_path):
    """Asks for the prices of three names and nothing else."""
    return User(tmp_path / "data", tickers=names[:3], history_start="2021-01", filings=False, macro=[])
