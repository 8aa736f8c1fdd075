import pytest

from gbm_pipeline.sources.opening import open_source
from gbm_pipeline_tests.live.helpers import adds_one_month


def test_the_newest_close_sizes_trades_and_leaves_finished_months_alone(user, services, names):
    user.fetch()
    before = user.files("raw_prices")
    services.today = "2021-08-20"
    services.split(names[0], "2021-08-10", 2)
    for _ in range(2):  # The second fetch asks for nothing, and reads the kept profile.
        user.fetch()
        source = open_source(user.settings)
        source.keep_profile()
        day, price = source.profile.quotes[names[0]]
        assert day > "2021-08-10" and price == pytest.approx(services.prices[names[0]].loc[day, "close"], rel=1e-5)
        assert source.profile.last == "2021-07" and adds_one_month(before, user.files("raw_prices"))
