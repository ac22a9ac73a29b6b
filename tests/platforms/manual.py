"""The examples of the manual that need a platform."""

import re
import shutil

from harness import ROOT


def examples(page, language, need):
    """Also copies the files that they read into the current folder."""
    shutil.copytree(ROOT / "examples", "examples", dirs_exist_ok=True)
    text = (ROOT / "docs" / "guides" / page).read_text()
    found = re.findall(rf"^```{language}\n# Needs {need}\.\n(.*?)^```", text, re.M | re.S)
    assert found
    return "".join(found)
