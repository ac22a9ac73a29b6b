"""A coordinator as a child of this process."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ._library import EXECUTABLE
from .errors import ResourceError

MAX_SOCKET_PATH = 107
# Its input ends when this process does, however that comes about.
WATCHER = 'read -r _; kill "$0"; rm -rf "$1"'


class Address(NamedTuple):
    """All that it takes to join a coordinator. It holds the key, so send it only where that may go."""

    endpoint: str
    key: bytes

    def __repr__(self) -> str:
        return f"<Address: {self.endpoint}>"

    @contextlib.contextmanager
    def key_file(self) -> Iterator[str]:
        """A path for `key_file=`. The file has no name, so a process that is killed leaves no key behind."""
        with tempfile.TemporaryFile(buffering=0) as file:
            file.write(self.key)
            yield f"/proc/self/fd/{file.fileno()}"


def _listen_at(host: str, port: int | None, folder: str) -> str:
    """On loopback everyone is on this machine, where a socket in a private folder saves encrypting."""
    path = os.path.join(folder, "socket")
    if port is None and host in ("127.0.0.1", "::1", "localhost") and len(os.fsencode(path)) <= MAX_SOCKET_PATH:
        return f"ipc://{path}"
    return f"tcp://{f'[{host}]' if ':' in host and '[' not in host else host}:{port or '*'}"


class Coordinator:
    """Starts `statgrove coordinator`, and returns when it listens. It ends with `stop`, a `with` block or this process.

    `host` is where the workers reach this machine; the port is a free one unless given. `options` are the command's.
    Without them its key and its store are new and temporary, and its jobs may read no files, so workers must hold
    the data.
    """

    address: Address

    def __init__(self, host: str = "127.0.0.1", port: int | None = None, **options: Any) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="statgrove-")
        key_file, state, empty, log = (
            os.path.join(self._folder.name, name) for name in ("key", "state", "data", "log")
        )
        os.mkdir(empty)
        listen = _listen_at(host, port, self._folder.name)
        options = {"state": state, "listen": listen, "data_root": empty, "key_file": key_file} | options
        words = [
            f"--{name.replace('_', '-')}{'' if item is True else f'={item}'}"
            for name, value in options.items()
            for item in (value if isinstance(value, list | tuple) else [value])
            if item is not None and item is not False
        ]
        with open(log, "w+") as errors:
            self._process = subprocess.Popen(
                [EXECUTABLE, "coordinator", *words],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
            watching = ["sh", "-c", WATCHER, str(self._process.pid), self._folder.name]
            self._watcher = subprocess.Popen(
                watching, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
            )
            assert self._process.stdout
            with self._process.stdout as output:
                endpoint = output.readline().strip()
            if not endpoint:
                self.stop()
                errors.seek(0)
                raise ResourceError(f"cannot start a coordinator: {errors.read().strip()}")
        has_key = not (endpoint.startswith("ipc") or options.get("insecure"))
        self.address = Address(endpoint, Path(options["key_file"]).read_bytes() if has_key else b"")

    def stop(self) -> None:
        """Returns once everything is committed."""
        self._watcher.kill()
        self._watcher.communicate()
        self._process.terminate()
        self._process.wait()
        self._folder.cleanup()

    def __enter__(self) -> Coordinator:
        return self

    def __exit__(self, *failure: object) -> None:
        self.stop()
