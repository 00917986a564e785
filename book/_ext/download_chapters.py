"""Sphinx extension: the notebook behind a chapter's download button works on its own."""

import re
from functools import partial
from pathlib import Path
from urllib.parse import urljoin

import nbformat
from execute_chapters import rewrite_markdown
from link_repository import Publication, publication
from nbformat import NotebookNode
from sphinx.application import Sphinx

LINK_TO_PAGE = re.compile(r"\[([^\]]+)\]\(([\w./-]+)\.(?:ipynb|md)(#[\w-]+)?\)")


def _relink(markdown: str, site: str | None) -> str:
    """Links lead to the published book. Where there is none, only their text stays."""

    def replacement(link: re.Match) -> str:
        text, page, anchor = link.groups("")
        address = urljoin(f"{site}/chapters/", page.replace("../book/", "../"))
        return f"[{text}]({address}.html{anchor})" if site else text

    return LINK_TO_PAGE.sub(replacement, markdown)


def _how_to_install(published: Publication | None) -> str:
    if published:
        where, package = "Install", f"reggnn[book] @ git+{published.repository}@{published.commit}"
    else:
        where, package = "In a clone of reggnn, install", ".[book]"
    return (
        f"This notebook is a chapter of the reggnn book, and needs Python 3.14. {where} "
        f'the library and JupyterLab with:\n\n```sh\npip install "{package}" jupyterlab\n```'
    )


def stand_alone(notebook: NotebookNode, published: Publication | None) -> None:
    """Mend the links of an executed chapter, and say first what it needs."""
    rewrite_markdown(notebook, partial(_relink, site=published.site if published else None))
    notebook.cells.insert(0, nbformat.v4.new_markdown_cell(_how_to_install(published)))


def _write_downloads(app: Sphinx, error: Exception | None) -> None:
    if error or app.builder.name != "html":
        return
    for chapter in Path(app.srcdir).glob("chapters/*.ipynb"):
        notebook = nbformat.read(chapter, 4)
        stand_alone(notebook, publication())
        nbformat.write(notebook, Path(app.outdir, "_sources", "chapters", chapter.name))


def setup(app: Sphinx) -> None:
    app.connect("build-finished", _write_downloads)
