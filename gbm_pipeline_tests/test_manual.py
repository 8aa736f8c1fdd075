import os
import re
import subprocess
import sys

import pytest
import typer

from gbm_pipeline.assets.graph import asset_graph
from gbm_pipeline.cli.app import app
from gbm_pipeline.config import Settings
from gbm_pipeline.config.loading import setting_names
from gbm_pipeline.factors.registry import factors_in, set_names
from gbm_pipeline_tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands


def test_the_pages_name_only_commands_flags_and_settings_that_exist():
    text, settings = "\n".join(page.read_text() for page in PAGES), setting_names()
    for command, rest in re.findall(r"(?m)(?:^|`|\$ )gbm ([a-z]+)([^`#\n]*)", text):
        flags = {flag for option in COMMANDS[command].params for flag in option.opts}
        assert set(re.findall(r" (--[a-z-]+)", rest)) <= {*flags, "--help"}, f"gbm {command}{rest}"
    sections = "|".join(
        {name.partition(".")[0] for name in settings} - set(Settings.model_fields).intersection(settings)
    )
    named = set(re.findall(rf"`((?:{sections})\.\w+)", text))
    assert len(named) > 20 and not {name for name in named - set(settings) if not name.endswith((".md", ".py", ".csv"))}


def test_links_lead_to_files_in_the_repository():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


@pytest.mark.slow
def test_the_site_builds_with_the_whole_reference_and_needs_no_network(tmp_path):
    """A strict build fails on a link to a page or heading that is not there."""
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(build, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)

    reference = {
        "commands": [f"gbm {name}" for name in COMMANDS],
        "settings": setting_names(),
        "tables": list(asset_graph()),
        "features": [factor.name for factor in factors_in(set_names())],
    }
    index = (tmp_path / "search/search_index.json").read_text()
    for page, names in reference.items():
        text = (tmp_path / f"{page}.html").read_text()
        assert not [name for name in names if f"<code>{name}</code>" not in text or name not in index]
    for page in tmp_path.glob("*.html"):
        assert not re.findall(r'<(?:script|link|img)[^>]*="(?:https?:)?//|<!-- generated', page.read_text()), page.name
