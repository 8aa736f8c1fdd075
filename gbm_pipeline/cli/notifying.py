"""The command that tests notifications."""

from gbm_pipeline.errors import GbmError


def notify() -> None:
    """Send a test message to each address in GBM_NOTIFY, where runs report failures, alarms and each month's result."""
    from gbm_pipeline.cli.output import say
    from gbm_pipeline.notifications.delivery import VARIABLE, addresses, send

    if not (found := addresses()):
        raise GbmError(f"{VARIABLE} is not set; put Apprise URLs, with spaces between, in .env or the environment")
    problems = []
    for number, address in enumerate(found, 1):
        if problem := send(address, "gbm: a test", "Failures, alarms and each month's summary will arrive here."):
            problems.append(f"address {number} of {VARIABLE} was not notified: {problem}")
        else:
            say(f"Sent a test message to address {number} of {len(found)}.")
    if problems:
        raise GbmError("; ".join(problems))


COMMANDS = [notify]
