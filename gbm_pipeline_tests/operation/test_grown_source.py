from gbm_pipeline.assets.run import run as run_pipeline
from gbm_pipeline.results import Results
from gbm_pipeline.results.cautions import outdated
from gbm_pipeline.results.orders import share_prices
from gbm_pipeline_tests.operation.helpers import LAST, as_it_was, quick_settings


def test_a_partial_run_leaves_the_book_its_prices_and_picks_ask_for_a_run(tiny_source, tmp_path):
    settings = quick_settings(as_it_was(tiny_source, tmp_path / "source", "2021-10"), tmp_path / "data")
    before = Results(run_pipeline(settings).snapshot)
    assert outdated(before) is None

    as_it_was(tiny_source, tmp_path / "source", LAST)
    assert "has changed" in outdated(before)
    run_pipeline(settings, ("normalised_panel",), until=LAST)
    after = Results.open(settings.data_dir)
    assert share_prices(after, "2021-10").equals(share_prices(before, "2021-10"))
    assert f"reaches {LAST}; `gbm run`" in outdated(after)
    assert outdated(Results(run_pipeline(settings).snapshot)) is None
