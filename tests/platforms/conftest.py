"""These tests have the sandbox of the end-to-end tests."""

import runpy
from pathlib import Path

sandbox = runpy.run_path(str(Path(__file__).parents[1] / "e2e" / "conftest.py"))["sandbox"]
