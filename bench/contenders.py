"""How each trainer fits a workload, alone or as one of several processes. Each fit returns a predictor."""

from __future__ import annotations

import contextlib
import itertools
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import binding
import lightgbm as lgb
import numpy as np
import xgboost as xgb
from network import Network
from workloads import BINS, DEPTH, L2, LEARNING_RATE, MIN_CHILD_WEIGHT, QUERY_ROWS, Workload

Predictor = Callable[[Any], np.ndarray]
PORTS = itertools.count(10_000)  # The namespace is private, so all are free.
RANK_DEPTH = 32  # statgrove's default: pairs count if a row of theirs is among so many at the top.
STEP_SETTINGS = {"learning_rate": LEARNING_RATE, "reg_lambda": L2, "min_child_weight": MIN_CHILD_WEIGHT}


@dataclass(frozen=True)
class Seat:
    """One process's place in a run. Its host has the number of its rank, and a coordinator's is the next."""

    threads: int
    rank: int = 0
    n_ranks: int = 1
    link: Any = None  # What the contender's `meeting` gave.


def settings_of(w: Workload) -> dict[str, Any]:
    return {"max_depth": DEPTH, "max_bin": BINS} | STEP_SETTINGS | w.settings


def softmax_settings(w: Workload, hessian_factor: Callable[[int], float]) -> dict[str, Any]:
    if w.task != "multiclass":
        return {}
    count = int(max(w.y.max(), w.y_test.max())) + 1
    factor = hessian_factor(count) if w.equal_steps else 1
    return {"num_class": count} | {name: factor * value for name, value in STEP_SETTINGS.items()}


def query_sizes(w: Workload) -> np.ndarray | None:
    return np.full(len(w.y) // QUERY_ROWS, QUERY_ROWS) if w.task == "ranking" else None


class XGBoost:
    @contextlib.contextmanager
    def meeting(self, network: Network, n_ranks: int) -> Iterator[Any]:
        tracker = xgb.tracker.RabitTracker(n_workers=n_ranks, host_ip=network.own_address)
        tracker.start()
        yield tracker.worker_args()
        tracker.wait_for()

    def fit(self, w: Workload, seat: Seat) -> Predictor | None:
        objectives = {"binary": "binary:logistic", "multiclass": "multi:softprob", "regression": "reg:squarederror"}
        params = settings_of(w) | softmax_settings(w, lambda _: 2) | {"nthread": seat.threads}
        if w.task == "ranking":
            params |= {"objective": "rank:ndcg", "lambdarank_num_pair_per_sample": RANK_DEPTH}
        else:
            params |= {"objective": objectives[w.task]}
        if "max_leaves" in params:
            params |= {"grow_policy": "lossguide"}
        types = ["c" if column in w.categorical else "q" for column in range(w.x.shape[1])]
        layout = {"max_bin": params["max_bin"], "nthread": seat.threads, "feature_types": types}
        layout |= {"enable_categorical": True}
        with xgb.collective.CommunicatorContext(**seat.link) if seat.link else contextlib.nullcontext():
            rows = xgb.QuantileDMatrix(w.x, w.y, group=query_sizes(w), **layout)
            sets = [(xgb.QuantileDMatrix(w.x_test, w.y_test, ref=rows, **layout), "valid")] if w.evaluates else []
            return xgb.train(params, rows, w.rounds, evals=sets, verbose_eval=False).inplace_predict


@dataclass
class LightGBM:
    quantized: bool = False

    @contextlib.contextmanager
    def meeting(self, network: Network, n_ranks: int) -> Iterator[Any]:
        yield [(network.address(rank), next(PORTS)) for rank in range(n_ranks)]

    def fit(self, w: Workload, seat: Seat) -> Predictor | None:
        params = settings_of(w) | softmax_settings(w, lambda count: count / (count - 1))
        params["num_leaves"] = params.pop("max_leaves", 2 ** params["max_depth"])
        params |= {"objective": w.task, "min_data_in_leaf": 1, "bagging_freq": int("subsample" in params)}
        params |= {"num_threads": seat.threads, "verbose": -1, "use_quantized_grad": self.quantized}
        if w.task == "ranking":
            params |= {"objective": "lambdarank", "lambdarank_truncation_level": RANK_DEPTH}
        if seat.link:
            params |= {"tree_learner": "data", "pre_partition": True, "num_machines": seat.n_ranks}
            params |= {"machines": ",".join(f"{address}:{port}" for address, port in seat.link)}
            params |= {"local_listen_port": seat.link[seat.rank][1]}
        rows = lgb.Dataset(w.x, w.y, group=query_sizes(w), categorical_feature=list(w.categorical))
        sets = [rows.create_valid(w.x_test, w.y_test)] if w.evaluates else None
        return lgb.train(params, rows, w.rounds, valid_sets=sets).predict


@dataclass
class Statgrove:
    encrypted: bool = False
    cpu: str | None = None

    @contextlib.contextmanager
    def meeting(self, network: Network, n_ranks: int) -> Iterator[Any]:
        endpoint = f"{network.address(n_ranks)}:{next(PORTS)}"
        with tempfile.TemporaryDirectory() as state:
            command = [str(binding.BUILD / "statgrove"), "coordinator", "--state", state, "--listen", endpoint]
            command += ["--lease", "600"]  # Dozens of workers on a few cores must not be taken for lost.
            command += [] if self.encrypted else ["--insecure"]
            with (
                tempfile.TemporaryFile("w+") as log,
                subprocess.Popen(
                    command, stdout=subprocess.PIPE, stderr=log, preexec_fn=lambda: network.enter(n_ranks)
                ) as coordinator,
            ):
                try:
                    if not (coordinator.stdout and coordinator.stdout.readline()):
                        log.seek(0)
                        raise ChildProcessError(log.read())
                    yield endpoint
                finally:
                    coordinator.terminate()

    def fit(self, w: Workload, seat: Seat) -> Predictor | None:
        if self.cpu:
            os.environ["SG_CPU"] = self.cpu
        settings = settings_of(w) | {"head": w.task, "rounds": w.rounds}
        queries = np.arange(len(w.y)) // QUERY_ROWS if w.task == "ranking" else None
        rows = binding.table(w.x, w.y, w.categorical, queries)
        if seat.link:
            part = (rows, seat.link, not self.encrypted, str(seat.rank), seat.threads)
            worker = threading.Thread(target=binding.work, args=part, daemon=True)
            worker.start()
            cluster = {"coordinator": seat.link, "holders": seat.n_ranks, "insecure": str(not self.encrypted).lower()}
            model = binding.train(None, settings | cluster) if seat.rank == 0 else None
            worker.join()
        else:
            validation = binding.table(w.x_test, w.y_test, w.categorical) if w.evaluates else None
            model = binding.train(rows, settings | {"threads": seat.threads}, validation)
        return (lambda x: binding.predict(model, x, seat.threads)) if model else None


Contender = XGBoost | LightGBM | Statgrove
CONTENDERS: dict[str, Contender] = {
    "statgrove": Statgrove(),
    "statgrove-avx2": Statgrove(cpu="avx2"),
    "statgrove-encrypted": Statgrove(encrypted=True),
    "xgboost": XGBoost(),
    "lightgbm": LightGBM(),
    "lightgbm-quantized": LightGBM(quantized=True),
}
