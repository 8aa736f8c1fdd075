import json
import shutil
from dataclasses import asdict, replace
from threading import Event, Thread

from gbm_pipeline.config.data import Demo
from gbm_pipeline.sources.demo import write_demo
from gbm_pipeline.store.files import digest_of
from gbm_pipeline.store.manifests import Store
from gbm_pipeline.store.trials import count_trials
from gbm_pipeline_tests.operation.helpers import TINY_DEMO, edit_prices, quick_settings
from gbm_pipeline_tests.support import build_quickly


def test_a_move_or_an_early_start_is_no_new_trial(source, data_dir):
    def trials(**sections):
        return build_quickly(quick_settings(source, data_dir, **sections), "oos_predictions")[0].trials

    assert trials() == trials(start="2001-01") == trials(portfolio={"inception": "2021-06"}) == 1
    assert trials(start="2021-08") == 2
    edit_prices(source, lambda prices: prices[prices["ticker"] != prices.loc[prices["date"].idxmin(), "ticker"]])
    assert trials() == 3


def test_another_market_is_counted_apart_and_a_renamed_one_is_not(source, data_dir, tmp_path):
    def scored(folder, **sections):
        return build_quickly(quick_settings(folder, data_dir, **sections), "oos_predictions")[0]

    first = scored(source, costs={"spread_bps": 5})
    write_demo(Demo(**TINY_DEMO | {"seed": 4}), other := tmp_path / "other")  # The same tickers, at other prices.
    assert (first.trials, scored(other).trials) == (2, 1)
    assert count_trials(first.snapshot) == scored(source).trials == 2
    assert scored(shutil.copytree(source, tmp_path / "renamed"), costs={"spread_bps": 6}).trials == 3


def test_a_trial_of_store_format_1_counts_unless_it_is_known_to_be_of_another_market(undisturbed, data_dir):
    snapshot = replace(undisturbed.snapshot, root=data_dir)

    def count_with(source, quotes=None):
        trial = {"format": 1, "model": "ridge", "settings": {"source": source}}
        (data_dir / f"trials/synthetic/ridge-{digest_of(source)}.json").write_text(json.dumps(trial))
        if quotes:
            kept = {"format": 1, "of": "", "profile": asdict(replace(snapshot.source, quotes=quotes))}
            (data_dir / "profiles").mkdir(exist_ok=True)
            (data_dir / f"profiles/{digest_of(source)}.json").write_text(json.dumps(kept))
        return count_trials(snapshot)

    assert count_with("demo") == count_with("/elsewhere/india", {"INFY": ("2021-12-31", 1887.75)}) == 1
    assert count_with("/elsewhere/old name", snapshot.source.quotes) == 2
    assert count_with("/elsewhere/unknown") == 3
    (data_dir / "trials/synthetic/ridge-damaged.json").write_text("{")
    assert count_trials(snapshot) == 4


def test_threads_take_turns_at_the_writers_lock_and_one_may_enter_again(tmp_path):
    waiting, entered = Event(), Event()

    def second_writer():
        with Store(tmp_path).writer_lock(lambda _: waiting.set()):
            entered.set()

    with Store(tmp_path).writer_lock(), Store(tmp_path).writer_lock():
        (thread := Thread(target=second_writer)).start()
        assert waiting.wait(10)
        assert not entered.is_set()
    thread.join(10)
    assert entered.is_set()
    assert not Store(tmp_path).has_writer()
