"""Runs the operators' scripts, as they are in the checkout."""

import json
import os
import subprocess

from harness import EXECUTABLE, PATIENCE_S, ROOT


def script(name, *args, code=0, prefix=(), **options):
    done = subprocess.run(
        [*prefix, ROOT / "scripts" / name, *map(str, args)],
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE_S,
        env={**os.environ, "SG_EXECUTABLE": EXECUTABLE},
        check=False,
        **options,
    )
    assert code is None or done.returncode == code, f"{args} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


class Operator:
    """Drives one cluster with cluster.sh."""

    def __init__(self, folder, prefix=()):
        self.folder, self.prefix = folder, prefix

    def __call__(self, *args, **options):
        common = ("--dir", self.folder, "--timeout", PATIENCE_S)
        return script("cluster.sh", *common, *args, prefix=self.prefix, **options)

    def report(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def states(self, *args, **options):
        """{HOST/PROCESS: its state}"""
        return {f"{row['host']}/{row['process']}": row["state"] for row in self.report(*args, **options)["processes"]}

    def pids(self):
        rows = self.report("status", code=None)["processes"]
        return {f"{row['host']}/{row['process']}": row["pid"] for row in rows}
