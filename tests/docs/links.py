"""Finds the broken links of the Markdown pages under a folder: python3 tests/docs/links.py FOLDER"""

import re
import sys
from pathlib import Path


def without_blocks(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", without_blocks(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link that is not a URL."""
    text = re.sub(r"`[^`\n]*`", "code", without_blocks(page))
    for target in re.findall(r"(?<!\\)\]\(([^)\s:]+)\)", text):
        path, _, anchor = target.partition("#")
        yield (page.parent / path if path else page).resolve(), anchor


def is_broken(file, anchor):
    return not file.exists() or bool(anchor and anchor not in anchors(file))


def broken_links(pages):
    return [f"{page}: {file}#{anchor}" for page in pages for file, anchor in links(page) if is_broken(file, anchor)]


if __name__ == "__main__":
    found = sorted(Path(sys.argv[1]).rglob("*.md"))
    sys.exit("\n".join(broken_links(found)) or (0 if found else "there are no pages"))
