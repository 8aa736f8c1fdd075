import logging
import shutil

import dagster as dg
import pytest
from dagster._core.errors import ScheduleExecutionError
from typer.testing import CliRunner

from gbm_pipeline.assets.wiring.schedule import JOB
from gbm_pipeline.cli.app import app
from gbm_pipeline.errors import GbmError
from gbm_pipeline.notifications.news import notify
from gbm_pipeline.notifications.outbox import FAILURE, News, post
from gbm_pipeline.results import Results
from gbm_pipeline_tests.live.helpers import stored_bytes
from gbm_pipeline_tests.live.services import CONTACT, FRED_KEY
from gbm_pipeline_tests.operation.helpers import (
    as_it_was,
    edit_prices,
    load,
    quick_flags,
    quick_settings,
    run_requests,
    spoil,
    tick,
)
from gbm_pipeline_tests.operation.receivers import PASSWORD, RECIPIENT, TOKEN, Receivers

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")
SECRETS = (PASSWORD, TOKEN, RECIPIENT, FRED_KEY, CONTACT)


@pytest.fixture
def inbox(tmp_path, monkeypatch, caplog, capfd):
    """Addresses in .env, with every log at its most talkative. Afterwards no log or stored file may hold a secret."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GBM_NOTIFY")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("apprise", "urllib3"):
        caplog.set_level(logging.DEBUG - 1, name)
    with Receivers() as receivers:
        (tmp_path / ".env").write_text(f'GBM_NOTIFY="{receivers.mailbox} {receivers.webhook}"\n')
        receivers.printed = []
        yield receivers
    logged = [record.getMessage() for record in caplog.get_records("call") if record.name != "mail.log"]
    seen = "".join([*logged, *capfd.readouterr(), *receivers.printed]).encode() + stored_bytes(tmp_path / "data")
    assert not [secret for secret in SECRETS if secret.encode() in seen]


def command(inbox, *arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)))
    inbox.printed += [done.output, str(done.exception)]
    return done


@pytest.fixture(params=["cron", "schedule"])
def running(request, inbox, kept_instance, tmp_path):
    """`running(source, ...)` gives a function that does what cron or the schedule does each hour."""

    def on(source, **live):
        if request.param == "cron":
            assigned = [
                f"--set=live.{key}={value}".replace("'", '"').replace("False", "false") for key, value in live.items()
            ]
            return lambda: command(inbox, "run", *quick_flags(source, tmp_path / "data"), *assigned)
        settings = quick_settings(source, tmp_path / "data", live=live)
        definitions = load(settings)
        return lambda: tick(definitions, settings, kept_instance)

    return on


@pytest.mark.slow
def test_a_summary_and_a_failed_check_each_arrive_once(running, inbox, tiny_source, set_clock, tmp_path):
    set_clock("2021-07-30 18:05")
    run = running(source := as_it_was(tiny_source, tmp_path / "source", "2021-07"))
    run(), run()
    (summary,) = inbox.take()
    results = Results.open(tmp_path / "data")
    (earned,) = results.table("portfolio_report", first="2021-07")["net_return"]
    for words in ("book for 2021-08", "orders are ready", f"{100 * earned:+.2f}%", "too short a record", "ynthetic"):
        assert words in summary

    set_clock("2021-08-31 18:05")
    edit_prices(as_it_was(tiny_source, source, "2021-08"), spoil("2021-08"))
    run(), run()
    (failure,) = inbox.take()
    assert "a check failed" in failure and "2021-08" in failure and "checks.max_bad_prices" in failure

    as_it_was(tiny_source, source, "2021-08")
    run()
    (summary,) = inbox.take()
    assert "book for 2021-09" in summary and "check failed" not in summary

    edit_prices(source, spoil("2021-08"))
    run()
    assert "a check failed" in inbox.take()[0]


@pytest.mark.slow
def test_a_dead_feed_arrives_once(running, inbox, feed, set_clock):
    set_clock("2021-07-06 12:05")
    run = running("live", **feed.live)
    run()
    assert "book for 2021-07" in inbox.take()[0]

    feed.fail("/", "dropped")
    for time in ("2021-07-30 18:05", "2021-07-30 19:05", "2021-08-01 00:05"):
        set_clock(time)
        run()
    (failure,) = inbox.take()
    assert "the download failed" in failure and "Yahoo could not be reached" in failure

    feed.recover()
    feed.today = "2021-08-01"
    set_clock("2021-08-01 12:05")
    run()
    assert "book for 2021-08" in inbox.take()[0]


@pytest.mark.slow
def test_a_folder_that_stops_updating_is_one_alarm_a_month(running, inbox, tiny_source, set_clock, tmp_path):
    set_clock("2021-07-06 12:05")
    run = running(as_it_was(tiny_source, tmp_path / "source", "2021-06"))
    run()
    inbox.take()
    arrived = []
    for day in ("2021-08-02", "2021-08-10", "2021-08-11", "2021-09-10"):
        set_clock(f"{day} 12:05")
        run()
        arrived.append(inbox.take())
    assert list(map(len, arrived)) == [0, 1, 0, 1]
    assert "The source ends with 2021-06, though 2021-07 is over" in arrived[1][0]


@pytest.mark.slow
def test_a_failed_delivery_fails_no_run_and_is_made_good(running, inbox, tiny_source, set_clock, tmp_path):
    set_clock("2021-07-30 18:05")
    run = running(as_it_was(tiny_source, tmp_path / "source", "2021-07"))
    inbox.status = 500
    done = run()
    assert getattr(done, "success", None) or (done.exit_code == 0 and "Address 2 of GBM_NOTIFY" in done.output)
    assert Results.open(tmp_path / "data").scored_months[-1] == "2021-07"
    assert (len(inbox.mails), len(inbox.posts)) == (1, 0)
    inbox.status = 200
    run(), run()
    (summary,) = inbox.take()
    assert "book for 2021-08" in summary


def test_a_source_that_has_gone_is_told_by_the_tick_and_a_killed_run_too(inbox, source, kept_instance, tmp_path):
    definitions = load(settings := quick_settings(source, tmp_path / "data"))
    kept_instance.add_run(dg.DagsterRun(JOB, status=dg.DagsterRunStatus.FAILURE))
    assert run_requests(definitions, kept_instance)
    assert "was killed" in inbox.take()[0]
    shutil.rmtree(source)
    for _ in range(2):
        with pytest.raises(ScheduleExecutionError):
            tick(definitions, settings, kept_instance)
    (failure,) = inbox.take()
    assert "is not a folder" in failure


def test_a_broken_settings_file_is_told_once(inbox, tmp_path):
    (tmp_path / "gbm.toml").write_text("source = ")
    assert command(inbox, "run").exit_code == command(inbox, "run").exit_code == 1
    (failure,) = inbox.take()
    assert "gbm.toml" in failure


def test_a_dead_address_does_not_keep_a_new_failure_from_the_others(inbox, tmp_path):
    inbox.status, failure = 500, News("download", FAILURE, "the download failed", "No prices.")
    for news in ([failure], [failure], [], [], [failure]):
        post(tmp_path, news, recovered=not news, warn=lambda _: None)
    assert len(inbox.mails) == 2


def test_errors_carry_no_secret(inbox, monkeypatch, tmp_path):
    monkeypatch.setenv("FRED_API_KEY", FRED_KEY)
    monkeypatch.setenv("SEC_USER_AGENT", CONTACT)
    ours = GbmError(f"{CONTACT} was refused {FRED_KEY} at https://vendor.example/members?token={TOKEN} today")
    notify(tmp_path / "data", pytest.fail, [ours, KeyError(PASSWORD)])
    (failure,) = inbox.take()
    assert "[hidden] was refused [hidden] at [hidden] today" in failure and "KeyError" in failure
    assert not [secret for secret in SECRETS if secret in failure]


def test_text_from_data_stays_text_in_mail_and_slack(inbox, monkeypatch, tmp_path):
    from apprise.plugins.slack import NotifySlack

    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{inbox.web_host}")
    monkeypatch.setenv("GBM_NOTIFY", f"{inbox.mailbox}, slack://T1/B2/C3")
    notify(tmp_path / "data", pytest.fail, [GbmError("no price for <!channel> *A&B* <b>x</b>")])
    (mail,), (posted,) = inbox.mails, inbox.posts
    assert mail.get_content_type() == "text/plain" and "<!channel> *A&B* <b>x</b>" in mail.get_content()
    assert "&lt;!channel&gt; *A&amp;B* &lt;b&gt;" in posted["attachments"][0]["text"] and posted["mrkdwn"] is False


def test_the_test_message_says_which_address_is_wrong(inbox, monkeypatch):
    assert command(inbox, "notify").exit_code == 0
    assert "gbm: a test" in inbox.take()[0]
    wrong = inbox.mailbox.replace(PASSWORD, PASSWORD + "2")
    monkeypatch.setenv("GBM_NOTIFY", f"{wrong} nosuch://{TOKEN}\n{inbox.webhook}")
    done = command(inbox, "notify")
    assert "address 3 of 3" in done.output and (len(inbox.mails), len(inbox.posts)) == (0, 1)
    assert "address 1 of GBM_NOTIFY was not notified: the service" in str(done.exception)
    assert "address 2 of GBM_NOTIFY was not notified: Apprise cannot read it" in str(done.exception)
    monkeypatch.setenv("GBM_NOTIFY", "")
    assert "GBM_NOTIFY is not set" in str(command(inbox, "notify").exception)
