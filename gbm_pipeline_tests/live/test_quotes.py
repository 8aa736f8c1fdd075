import pytest

from gbm_pipeline.sources.source import open_source


def test_the_newest_close_sizes_trades_and_leaves_finished_months_fresh(user, services, names):
    def quote():
        source = open_source(user.settings)
        source.keep_profile()
        return tuple(source.profile.quotes[names[0]])

    user.fetch()
    before = user.files("raw_prices")
    assert quote()[0] > "2021-06-30"

    services.today = "2021-07-20"
    services.split(names[0], "2021-07-12", 2)
    user.fetch(refresh=True)
    day, price = quote()
    assert day > "2021-07-12" and price == pytest.approx(services.prices[names[0]].loc[day, "close"], rel=1e-5)
    assert open_source(user.settings).profile.last == "2021-06" and list(user.files("raw_prices")) == list(before)

    signature = open_source(user.settings).signature("prices")
    services.today = "2021-07-27"
    user.fetch(refresh=True)
    assert quote()[0] > day and open_source(user.settings).signature("prices") == signature
    user.fetch()
    assert quote()[0] > day
