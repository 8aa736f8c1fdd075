"""`gbm` in processes forked from one that has done the slow imports, so that a test can afford many."""

import multiprocessing
import os
import resource
import sys
import tempfile
from pathlib import Path

from gbm_pipeline.cli.app import main

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        __name__,
        "gbm_pipeline.assets.wiring.launch",
        "gbm_pipeline.report.page",
        "gbm_pipeline.assets.panel",
        "exchange_calendars",
    ]
)


def _run(arguments, errors, largest_file):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open(errors, os.O_WRONLY), 2)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.argv = ["gbm", *map(str, arguments)]
    main()


class Gbm:
    def __init__(self, folder, *arguments, largest_file=None):
        descriptor, name = tempfile.mkstemp(".log", dir=folder)
        os.close(descriptor)
        self._errors = Path(name)
        self.process = CONTEXT.Process(target=_run, args=(arguments, name, largest_file), daemon=True)
        self.process.start()

    @property
    def stderr(self):
        return self._errors.read_text()

    def wait(self, seconds=None):
        """The exit code, or None if it is still running."""
        self.process.join(seconds)
        return self.process.exitcode

    def succeed(self):
        assert self.wait() == 0, self.stderr

    def kill(self):
        self.process.kill()
        assert self.wait() in (0, -9), self.stderr
