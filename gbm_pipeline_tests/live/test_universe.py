"""Which names are downloaded, and when a change of them counts."""

import pytest

from gbm_pipeline.errors import FetchError, GbmError
from gbm_pipeline.sources.live import is_due
from gbm_pipeline_tests.live.helpers import AUGUST


def members(user, month):
    listings = user.table("listings")
    return sorted(listings.loc[listings["is_member"] & (listings["month"] == f"{month}-01"), "ticker"])


def publish(user):
    user.build("listings").snapshot.save()


@pytest.mark.parametrize(
    "text", ["{0}\n\n{1}  # a remark\n", "\ufeff{0}, {1}", 'Name,Symbol\r\n"One, Inc.",{0}\r\nTwo,{1}\r\n']
)
def test_a_file_of_tickers(user, names, tmp_path, text):
    (path := tmp_path / "names.csv").write_text(text.format(names[0].lower(), names[1]))
    user.fetch(tickers=[], universe_file=path)
    assert members(user, "2021-06") == names[:2]
    assert not is_due(user.settings)
    path.write_text(names[0])
    assert is_due(user.settings)


@pytest.mark.slow
def test_a_membership_table_by_url_with_renames_and_members_that_are_gone(user, services, names, tmp_path):
    a, b, c = names[:3]
    table = f"ticker,start_date,end_date\n{a},2001-01-02,2021-03-15\nOLD,2001-01-02,2021-05-03\n{b},2021-05-03,\n"
    table += "".join(f"GONE{n},2001-01-02,2021-02-01\n" for n in range(4)) + "ANCIENT,1996-01-02,1999-01-04\n"
    services.files["/members.csv"] = table.encode()
    (aliases := tmp_path / "aliases.csv").write_text(f"ticker,former_ticker,until\n{b},OLD,2021-05-03\n")
    said = user.fetch(tickers=[], membership=f"{services.url}/members.csv", aliases=aliases)
    assert said.endswith(": GONE0, GONE1, GONE2, GONE3.") and not services.asked("ANCIENT")
    assert (members(user, "2021-02"), members(user, "2021-03")) == ([a, b], [b])

    publish(user)
    services.files["/members.csv"] += f"{c},2021-04-01,\n".encode()  # Backdated.
    services.today = AUGUST
    assert f"--refresh` would revise it: {c}." in user.fetch()
    assert (members(user, "2021-06"), members(user, "2021-07")) == ([b], [b, c])

    services.fail("/members.csv", "500")
    with pytest.raises(FetchError, match=r"live\.membership"):
        user.fetch()


@pytest.mark.slow
def test_a_new_list_replaces_the_old_until_results_are_published_and_then_counts_from_the_next_month(
    user, services, names
):
    a, b, c = names[:3]
    user.fetch(tickers=[c])
    user.fetch(tickers=[a, b, "TYPO"])
    assert members(user, "2021-06") == [a, b, "TYPO"]
    publish(user)
    assert user.fetch(tickers=[b, c]).endswith(f"would revise it: {a}, {c}.")
    services.today = AUGUST
    user.fetch()
    assert (members(user, "2021-06"), members(user, "2021-07")) == ([a, b], [b, c])
    assert f"belong to the universe: {a}, {c}." in user.fetch(refresh=True)
    assert members(user, "2021-06") == [b, c]


def test_the_start_of_history_is_fixed_once_results_are_published(user):
    user.fetch()
    publish(user)
    with pytest.raises(GbmError, match=r"begins in 2021-01.*--refresh"):
        user.fetch(history_start="2020-10")
    user.fetch(refresh=True)
    assert next(iter(user.files("raw_prices"))) == "2020-10"


def test_the_first_month_to_score_does_not_shorten_the_history(user):
    del user.live["history_start"]
    user.sections["start"] = "2021-03"
    user.fetch()
    assert next(iter(user.files("raw_prices"))) == "2018-09"


@pytest.mark.parametrize(
    ("live", "message"),
    [
        ({"tickers": []}, "name the stocks"),
        ({"tickers": ["../../etc"]}, "is not a ticker"),
        ({"tickers": ["US0378331005"]}, "is not a ticker"),
        ({"tickers": [f"T{n}" for n in range(20_001)]}, "20,000"),
        ({"membership": "members.csv"}, "keep one"),
        ({"tickers": [], "universe_file": "absent.txt"}, "absent.txt"),
        ({"history_start": "2090-01"}, "not a finished month"),
        ({"sec_rate": 11}, "10"),
    ],
)
def test_mistakes_are_refused_before_any_request(user, services, live, message):
    with pytest.raises(GbmError, match=message):
        user.fetch(**live)
    assert not services.requests
