"""What MkDocs adds to the hand-written pages: the README, the changelog, and the reference made from the code."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from reference import PARTS

ROOT = Path(__file__).parent.parent
OUTSIDE_DOCS = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "examples/quickstart.ipynb": "quickstart.ipynb",
}
MARKER = r"<!-- generated: (\w+) -->(?:\n.+)*"
"""The rest of its paragraph is for those who read the page in the repository, and is replaced with it."""


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for path, name in OUTSIDE_DOCS.items():
        files.append(File.generated(config, name, abs_src_path=str(ROOT / path)))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    """Links are written to work in the repository. On the site, all the pages lie in one folder."""
    markdown = re.sub(r"\]\((?:docs/|\.\./)?([^)#]+)", lambda link: f"]({OUTSIDE_DOCS.get(link[1], link[1])}", markdown)
    return re.sub(MARKER, lambda marker: "\n\n".join(PARTS[marker[1]]()), markdown)
