"""A coordinator for one fit, beside Dask's scheduler: every worker can reach that host, and the job needs it anyway."""

from __future__ import annotations

import asyncio
import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from distributed import SchedulerPlugin

from .._library import EXECUTABLE
from ..errors import ResourceError

MAX_SOCKET_PATH = 107


class Address(NamedTuple):
    endpoint: str
    key: bytes  # Made for this fit alone.

    @contextlib.contextmanager
    def key_file(self) -> Iterator[str]:
        """It has no name, so a process that is killed leaves no key behind."""
        with tempfile.TemporaryFile(buffering=0) as file:
            file.write(self.key)
            yield f"/proc/self/fd/{file.fileno()}"


def _listen_at(host: str, port: int | None, folder: str) -> str:
    """A scheduler on loopback has everyone on its machine, where a socket in a private folder saves encrypting."""
    path = os.path.join(folder, "socket")
    if port is None and host in ("127.0.0.1", "::1") and len(os.fsencode(path)) <= MAX_SOCKET_PATH:
        return f"ipc://{path}"
    return f"tcp://{f'[{host}]' if ':' in host else host}:{port or '*'}"


class Coordinator(SchedulerPlugin):
    """Lives in the scheduler's process, and ends with the fit, with its client, or with the scheduler."""

    def __init__(self, name: str, client_id: str, host: str, options: dict[str, Any]) -> None:
        self.name, self._client_id = name, client_id
        self._folder = tempfile.TemporaryDirectory(prefix="statgrove-")
        key_file, log = (os.path.join(self._folder.name, name) for name in ("cluster.key", "log"))
        listen = _listen_at(host, options.pop("port", None), self._folder.name)
        if "state" in options:  # It lies in the user's folder. The coordinator says why, if that cannot be made.
            with contextlib.suppress(OSError):
                os.mkdir(os.path.dirname(options["state"]))
        options = {"state": os.path.join(self._folder.name, "state"), "listen": listen} | options
        options |= {"data-root": self._folder.name, "key-file": key_file}
        options |= {"snapshot": options.get("checkpoint", 1)}  # Only a network file system needs it.
        command = [
            EXECUTABLE,
            "coordinator",
            *(f"--{name.replace('_', '-')}={value}" for name, value in options.items()),
        ]
        with open(log, "w+") as errors:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, text=True
            )
            assert self._process.stdout
            with self._process.stdout as output:
                endpoint = output.readline().strip()
            if not endpoint:
                self.stop()
                errors.seek(0)
                raise ResourceError(f"cannot start a coordinator beside the Dask scheduler: {errors.read().strip()}")
        self.address = Address(endpoint, b"" if listen.startswith("ipc") else Path(key_file).read_bytes())

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()
        self._folder.cleanup()

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client_id:
            scheduler.remove_plugin(self.name)
            self.stop()

    async def close(self) -> None:
        self.stop()


async def start(name: str, client_id: str, options: dict[str, Any], dask_scheduler: Any) -> Address:
    address = urlsplit(dask_scheduler.address)
    host = "127.0.0.1" if address.scheme == "inproc" else address.hostname
    coordinator = await asyncio.to_thread(Coordinator, name, client_id, host, options)
    dask_scheduler.add_plugin(coordinator, name=name)
    return coordinator.address


async def stop(name: str, dask_scheduler: Any) -> None:
    coordinator = dask_scheduler.plugins[name]
    dask_scheduler.remove_plugin(name)
    await asyncio.to_thread(coordinator.stop)
