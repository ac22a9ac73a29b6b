"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import base64
import itertools
import json
import os
import select
import signal
import subprocess
from pathlib import Path

from harness import PATIENCE_S, wait_until
from monitoring import tool

FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36, "ArrowRight": 39}
MOST_TABS = 60


class Browser:
    """One tab. `events` collects what it reports, such as requests, exceptions and breaches of the policy."""

    def __init__(self, folder):
        flags = [*FLAGS, f"--user-data-dir={folder}/profile", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        # It reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", tool("chromium"), *flags]
        self.log_path = Path(folder, "chromium.log")
        with self.log_path.open("wb") as log:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, start_new_session=True)
        self.numbers, self.unread, self.events, self.session = itertools.count(1), b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            is_ready = select.select([self.process.stdout], [], [], PATIENCE_S)[0]
            more = is_ready and os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, f"Chromium does not answer:\n{self.log_path.read_text()}"
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, **params):
        number = next(self.numbers)
        request = {"id": number, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != number:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def open(self, url):
        self.call("Page.navigate", url=url)
        self.wait_for_text("#health", "ealthy")

    def leave(self):
        self.call("Page.navigate", url="about:blank")
        wait_until(lambda: self.evaluate("location.href") == "about:blank", "an empty tab")

    def look(self, width=1280, height=900, scheme="light", scale=1):
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale, mobile=False
        )
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def evaluate(self, expression):
        outcome = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in outcome, outcome
        return outcome["result"].get("value")

    def each(self, selector, of="textContent"):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((found) => found.{of})")

    def press(self, *keys):
        """As a keyboard does, so the browser itself moves the focus, clicks and scrolls."""
        for key in keys:
            event = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key]}
            self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" if key == "Enter" else "", **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def has_focus(self, selector):
        return self.evaluate(f"document.activeElement.matches({json.dumps(selector)})")

    def tab_to(self, selector):
        for _ in range(MOST_TABS):
            self.press("Tab")
            if self.has_focus(selector):
                return
        raise AssertionError(f"the keyboard does not reach {selector}")

    def type_into(self, selector, text):
        """In place of what the field had, which tabbing to it selects."""
        self.tab_to(selector)
        self.call("Input.insertText", text=text)

    def box(self, selector):
        return self.each(selector, "getBoundingClientRect().toJSON()")[0]

    def is_on_screen(self, selector):
        box = self.box(selector)
        return box["top"] > -1 and box["bottom"] < self.evaluate("innerHeight") + 1

    def touch(self, selector, across=0.5):
        box = self.box(selector)
        point = {"x": box["left"] + across * box["width"], "y": box["top"] + box["height"] / 2}
        self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[point])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def wait_for_text(self, selector, words):
        def found():
            return any(words in text for text in self.each(selector))

        wait_until(found, lambda: f"{words!r} in {self.each(selector)}; {self.complaints()}")

    def reported(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def complaints(self):
        """Exceptions, and all that the browser logs but failed requests."""
        logged = [params["entry"] for params in self.reported("Log.entryAdded")]
        return self.reported("Runtime.exceptionThrown") + [entry for entry in logged if entry["source"] != "network"]

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
