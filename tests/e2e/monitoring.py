"""What the tests of the page, the metrics and the status share."""

import http.client
import json
import os
import re
import shutil
from urllib.parse import urlsplit

import pytest
from harness import PATIENCE_S, ROOT, wait_until
from tables import make_rows, split, write_csv, write_parts

# It outlasts any test, and its trees stay small.
ENDLESS = ("data", "--label", "y", "--valid", "valid.csv", "--rounds", 1_000_000, "--max-depth", 2)
# A slash would end the name of a model's file.
HOSTILE = "<img src=x onerror=alert(1)> \"a' \\n &amp; é"
ROW = "partition,feature,gradient,hessian\n0,1,1,1\n"


def write_data():
    write_parts("data", split(make_rows(1200), 4))
    write_csv("valid.csv", make_rows(300, seed=1))


def write_two_labels():
    """Returns the words of an endless job, one of whose metrics is named after a hostile column."""
    column = HOSTILE + "\nup 0"
    write_csv("two.csv", [row | {column: row["other"]} for row in make_rows(600, "regression")], ("main", "y", column))
    return ("two.csv", "--label", "y", "--label", column, "--head", "regression", "--valid-fraction", 0.2, *ENDLESS[5:])


def tool(name):
    """A program that scripts/test.sh provides on Debian. Without it the test is skipped."""
    path = shutil.which(name, path=f"{ROOT / 'build' / 'tools'}:{os.environ['PATH']}")
    if not path:
        pytest.skip(f"needs {name}")
    return path


class Site:
    """The HTTP server of a process that was started with --http."""

    def __init__(self, process):
        process.wait_for_log("the live page is at")
        self.url = re.search(r"http://\S+/", process.log)[0]
        self.host, self.port = urlsplit(self.url).hostname, urlsplit(self.url).port
        wait_until(lambda: self.get("/status.json").status == 200, "the first report")

    def get(self, path, method="GET", body=None, **headers):
        """The response, with its body in `text`."""
        connection = http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE_S)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def status(self):
        return json.loads(self.get("/status.json").text)

    def wait_for(self, condition):
        """The first status that meets the condition."""
        return wait_until(lambda: condition(status := self.status()) and status, lambda: f"a change in {self.status()}")


def rounds_done(status):
    return status["jobs"][0]["round"] if status["jobs"] else 0
