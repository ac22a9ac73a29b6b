"""Running the commands, and writing tables for them."""

import csv
import io
import json
import os
import struct
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXECUTABLE = os.environ.get("SG_EXECUTABLE", str(ROOT / "build" / "statgrove"))


def run(*args, code=0, stdin=b""):
    done = subprocess.run([EXECUTABLE, *map(str, args)], input=stdin, capture_output=True, timeout=120, check=False)
    assert done.returncode == code, done.stderr.decode()
    return (done.stderr if code else done.stdout).decode()


def train(*args, model="model.json", **options):
    run("train", *args, "--model", model, "--rounds", 10, "--max-depth", 3, "--learning-rate", 0.5, **options)
    return model


def predictions(*args, **options):
    return list(csv.DictReader(io.StringIO(run("predict", *args, **options))))


def metrics(*args):
    return json.loads(run("eval", *args, "--json"))


def write(name, contents):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return name


def as_csv(rows):
    return "".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows)


def as_libsvm(rows, base):
    return "".join(f"{y} " + " ".join(f"{i}:{x}" for i, x in enumerate(xs, base) if x) + "\n" for y, *xs in rows)


def as_npy(rows, order, fortran):
    header = repr({"descr": order + "f8", "fortran_order": fortran, "shape": (len(rows), len(rows[0]))}) + "\n"
    cells = [cell for line in (zip(*rows, strict=True) if fortran else rows) for cell in line]
    return (
        b"\x93NUMPY\1\0"
        + struct.pack("<H", len(header))
        + header.encode()
        + struct.pack(f"{order}{len(cells)}d", *cells)
    )
