"""The manual holds together: its links and paths lead somewhere, and its generated pages are current."""

import re
import runpy
from pathlib import Path

from links import broken_links, is_broken, links, without_blocks

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
MANUAL = sorted(DOCS.rglob("*.md"))
PAGES = [*MANUAL, *ROOT.glob("*.md"), ROOT / "examples" / "README.md"]
FOLDERS = [item.name for item in ROOT.iterdir() if item.is_dir() and item.name.isalpha() and item.name != "build"]


def test_every_link_leads_somewhere():
    assert broken_links(PAGES) == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `title`\n[good](#a-title) [no anchor](page.md#other) [no file](gone.md) `[code](gone.md)`")
    assert broken_links([page]) == [f"{page}: {page}#other", f"{page}: {tmp_path}/gone.md#"]


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert set(MANUAL) - {file for file, _ in links(index)} == {index}


def test_the_source_files_that_pages_name_exist():
    pattern = rf"`((?:{'|'.join(FOLDERS)})/[a-z0-9_./-]*)[` ]"  # Capitals stand for any name.
    named = [(page.name, path) for page in PAGES for path in re.findall(pattern, without_blocks(page))]
    assert named
    assert [(page, path) for page, path in named if not (ROOT / path).exists()] == []


def test_the_pages_that_sources_name_exist():
    files = [file for folder in FOLDERS for file in (ROOT / folder).rglob("*")]
    sources = [file for file in files if file.suffix in (".c", ".h", ".py", ".proto", ".sh", ".yml", ".cmake")]
    pattern = r"\b(docs/[\w/-]+\.md)(?:#([\w-]+))?"
    named = [(file, *found) for file in sources for found in re.findall(pattern, file.read_text())]
    assert named
    assert [f"{file}: {page}#{anchor}" for file, page, anchor in named if is_broken(ROOT / page, anchor)] == []


def test_the_references_are_current():
    for page, text in runpy.run_path(str(ROOT / "scripts" / "reference.py"))["pages"]().items():
        assert page.read_text() == text, f"{page.name} is stale: run scripts/reference.py"


def test_the_references_are_complete():
    headers = "".join(header.read_text() for header in (ROOT / "include" / "statgrove").glob("*.h"))
    functions = set(re.findall(r"\bsg_\w+\(", headers))
    assert functions == set(re.findall(r"\bsg_\w+\(", (DOCS / "reference" / "c-api.md").read_text()))
    exported = re.search(r"__all__ = \[(.*?)\]", (ROOT / "python" / "statgrove" / "__init__.py").read_text(), re.S)[1]
    described = re.findall(r"^### (\w+)", (DOCS / "reference" / "python-api.md").read_text(), re.M)
    assert set(re.findall(r"\w+", exported)) <= set(described)
