from gbm_pipeline_tests.operation.helpers import edit_prices, quick_settings
from gbm_pipeline_tests.support import build_quickly


def test_a_move_or_an_early_start_is_no_new_trial(source, data_dir):
    def trials(**sections):
        return build_quickly(quick_settings(source, data_dir, **sections), "oos_predictions")[0].trials

    assert trials() == trials(start="2001-01") == trials(portfolio={"inception": "2021-06"}) == 1
    assert trials(start="2021-08") == 2
    edit_prices(source, lambda prices: prices[prices["ticker"] != prices.loc[prices["date"].idxmin(), "ticker"]])
    assert trials() == 3
