"""A coordinator for one fit, beside Dask's scheduler: every worker can reach that host, and the job needs it anyway."""

from __future__ import annotations

import asyncio
import contextlib
import os
from typing import Any
from urllib.parse import urlsplit

from distributed import SchedulerPlugin

from ..coordinator import Address, Coordinator


class Plugin(SchedulerPlugin):
    """Lives in the scheduler's process, and ends with the fit, with its client, or with the scheduler."""

    def __init__(self, name: str, client_id: str, host: str, options: dict[str, Any]) -> None:
        self.name, self._client_id = name, client_id
        if "state" in options:  # It lies in the user's folder. The coordinator says why, if that cannot be made.
            with contextlib.suppress(OSError):
                os.mkdir(os.path.dirname(options["state"]))
        # Only a network file system needs the snapshots.
        self.coordinator = Coordinator(host, snapshot=options.get("checkpoint", 1), **options)

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client_id:
            scheduler.remove_plugin(self.name)
            self.coordinator.stop()

    async def close(self) -> None:
        self.coordinator.stop()


async def start(name: str, client_id: str, options: dict[str, Any], dask_scheduler: Any) -> Address:
    address = urlsplit(dask_scheduler.address)
    host = "127.0.0.1" if address.scheme == "inproc" else address.hostname
    plugin = await asyncio.to_thread(Plugin, name, client_id, host, options)
    dask_scheduler.add_plugin(plugin, name=name)
    return plugin.coordinator.address


async def stop(name: str, dask_scheduler: Any) -> None:
    plugin = dask_scheduler.plugins[name]
    dask_scheduler.remove_plugin(name)
    await asyncio.to_thread(plugin.coordinator.stop)
