"""report.html."""

import html

from gbm_pipeline.results import Results


def render_report(results: Results) -> str:
    return "<!doctype html><title>gbm</title>" + "".join(f"<p>{html.escape(line)}</p>" for line in results.limits())
