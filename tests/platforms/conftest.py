"""The tests of scripts/test-platforms.sh have the harness and the sandbox of the end-to-end tests."""

import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in (".", "e2e")]

from e2e.conftest import sandbox  # noqa: F401
