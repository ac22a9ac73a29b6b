import subprocess
import sys
from pathlib import Path

import statgrove
from statgrove._library import EXECUTABLE

CHECKOUT = Path(__file__).resolve().parents[2]
PACKAGES = Path(statgrove.__file__).parents[1]
SETTINGS = {"n_estimators": 30, "max_depth": 4}


def command(*words, native=False, code=0):
    program = [EXECUTABLE] if native else [sys.executable, "-m", "statgrove"]
    done = subprocess.run([*program, *map(str, words)], capture_output=True, text=True, timeout=120)
    assert done.returncode == code, done.stderr
    return done


def script(text, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", text, *map(str, arguments)], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
