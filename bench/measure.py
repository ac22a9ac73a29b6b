"""One run of one contender, in fresh processes. The clock covers binning and boosting, from arrays to a model."""

from __future__ import annotations

import multiprocessing
import os
import re
import time
from dataclasses import replace
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from contenders import Contender, Seat
from network import Loopback, Network, switch
from workloads import Workload, loss

Figures = dict[str, float]
FORK = multiprocessing.get_context("fork")  # The arrays are shared, and each contender starts afresh.


def memory_mb(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) / 1024


def take_seat(contender: Contender, w: Workload, seat: Seat, network: Network, barrier: Any, results: Any) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # The peers chatter there, among the tables.
    network.enter(seat.rank)
    if seat.n_ranks > 1:
        w = replace(w, x=w.x[seat.rank :: seat.n_ranks].copy(), y=w.y[seat.rank :: seat.n_ranks].copy())
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = memory_mb("VmRSS")
    barrier.wait()
    start, start_cpu = time.perf_counter(), time.process_time()
    predict = contender.fit(w, seat)
    figures = {"train_s": time.perf_counter() - start, "cpu_s": time.process_time() - start_cpu}
    figures["memory_mb"] = memory_mb("VmHWM") - before
    barrier.wait()
    if predict and seat.rank == 0:
        start = time.perf_counter()
        predicted = predict(w.x_test)
        figures |= {"predict_ms": 1000 * (time.perf_counter() - start), "loss": loss(w, predicted)}
    results.put(figures)


def run_ranks(contender: Contender, w: Workload, seats: list[Seat], network: Network) -> Figures:
    """Each figure is the greatest of the processes', but for their CPU time, which is the sum."""
    barrier, results = FORK.Barrier(len(seats)), FORK.SimpleQueue()
    ranks = [FORK.Process(target=take_seat, args=(contender, w, seat, network, barrier, results)) for seat in seats]
    try:
        for rank in ranks:
            rank.start()
        found: list[Figures] = []
        running: dict[Any, Any] = {rank.sentinel: rank for rank in ranks}
        while running:
            ended = running.pop(wait(list(running))[0])
            ended.join()
            if ended.exitcode:
                raise ChildProcessError(f"a process ended with {ended.exitcode}")
            found.append(results.get())
    finally:
        for rank in ranks:
            if rank.is_alive():
                rank.kill()
    greatest = {key: max(f[key] for f in found if key in f) for key in max(found, key=len)}
    return greatest | {"cpu_s": sum(f["cpu_s"] for f in found)}


def alone(contender: Contender, w: Workload, threads: int) -> Figures:
    return run_ranks(contender, w, [Seat(w.threads or threads)], Loopback())


def together(contender: Contender, w: Workload, n_ranks: int, network: Network) -> Figures:
    with contender.meeting(network, n_ranks) as link:
        traffic = network.traffic_mb()
        figures = run_ranks(contender, w, [Seat(1, rank, n_ranks, link) for rank in range(n_ranks)], network)
        figures["wire_mb"] = network.traffic_mb() - traffic
    return figures


def shaped(contender: Contender, w: Workload, n_ranks: int, rate: str) -> Figures:
    with switch(n_ranks + 1, rate) as network:
        return together(contender, w, n_ranks, network)
