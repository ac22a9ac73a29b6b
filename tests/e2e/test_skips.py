"""CI cannot pass by skipping."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT


@pytest.mark.parametrize(
    ("text", "ci", "passes"),
    [
        ("def test(): pytest.skip('needs a tool')", "", True),
        ("def test(): pytest.skip('needs a tool')", "true", False),
        ("pytest.importorskip('no_such_package')", "true", False),
        ("def test(): pytest.skip('/shared/data/ames.csv is absent')\ndef test_other(): pytest.xfail()", "true", True),
    ],
)
def test_ci_fails_on_a_skip_that_is_not_listed(text, ci, passes):
    shutil.copy(ROOT / "conftest.py", ".")
    Path("test_it.py").write_text(f"import pytest\n{text}\n")
    done = subprocess.run([sys.executable, "-m", "pytest"], env=os.environ | {"CI": ci}, capture_output=True, text=True)
    assert (done.returncode == 0) == passes, done.stdout
    assert ("CI allows only" not in done.stdout) == passes
