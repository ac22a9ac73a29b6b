"""How each trainer fits a workload, alone or as one of several processes. Each fit returns a predictor."""

from __future__ import annotations

import contextlib
import socket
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
from workloads import BINS, DEPTH, L2, LEARNING_RATE, MIN_CHILD_WEIGHT, Workload

HOST = "127.0.0.1"
Predictor = Callable[[Any], np.ndarray]


@dataclass(frozen=True)
class Seat:
    """One process's place in a run."""

    threads: int
    rank: int = 0
    n_ranks: int = 1
    link: Any = None  # What the contender's `meeting` gave.


def n_classes(w: Workload) -> dict[str, int]:
    return {"num_class": int(w.y_test.max()) + 1} if w.task == "multiclass" else {}


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


class XGBoost:
    @contextlib.contextmanager
    def meeting(self, n_ranks: int) -> Iterator[Any]:
        tracker = xgb.tracker.RabitTracker(n_workers=n_ranks, host_ip=HOST)
        tracker.start()
        yield tracker.worker_args()
        tracker.wait_for()

    def fit(self, w: Workload, seat: Seat) -> Predictor | None:
        objectives = {"binary": "binary:logistic", "multiclass": "multi:softprob", "regression": "reg:squarederror"}
        params = {"objective": objectives[w.task], "max_depth": DEPTH, "eta": LEARNING_RATE, "reg_lambda": L2}
        params |= {"min_child_weight": MIN_CHILD_WEIGHT, "max_bin": BINS, "nthread": seat.threads, **n_classes(w)}
        types = ["c" if column in w.categorical else "q" for column in range(w.x.shape[1])]
        with xgb.collective.CommunicatorContext(**seat.link) if seat.link else contextlib.nullcontext():
            rows = xgb.QuantileDMatrix(
                w.x, w.y, max_bin=BINS, nthread=seat.threads, feature_types=types, enable_categorical=True
            )
            return xgb.train(params, rows, w.rounds, verbose_eval=False).inplace_predict


@dataclass
class LightGBM:
    quantized: bool = False

    @contextlib.contextmanager
    def meeting(self, n_ranks: int) -> Iterator[Any]:
        yield free_ports(n_ranks)

    def fit(self, w: Workload, seat: Seat) -> Predictor | None:
        params = {"objective": w.task, "max_depth": DEPTH, "num_leaves": 2**DEPTH, "learning_rate": LEARNING_RATE}
        params |= {"lambda_l2": L2, "min_sum_hessian_in_leaf": MIN_CHILD_WEIGHT, "min_data_in_leaf": 1, "max_bin": BINS}
        params |= {"num_threads": seat.threads, "verbose": -1, "use_quantized_grad": self.quantized, **n_classes(w)}
        if seat.link:
            params |= {"tree_learner": "data", "pre_partition": True, "num_machines": seat.n_ranks}
            params |= {"machines": ",".join(f"{HOST}:{port}" for port in seat.link)}
            params |= {"local_listen_port": seat.link[seat.rank]}
        return lgb.train(params, lgb.Dataset(w.x, w.y, categorical_feature=list(w.categorical)), w.rounds).predict


@dataclass
class Statgrove:
    encrypted: bool = False

    @contextlib.contextmanager
    def meeting(self, n_ranks: int) -> Iterator[Any]:
        endpoint = f"{HOST}:{free_ports(1)[0]}"
        program, security = str(binding.BUILD / "statgrove"), [] if self.encrypted else ["--insecure"]
        with tempfile.TemporaryDirectory() as state:
            command = [program, "coordinator", "--state", state, "--listen", endpoint, *security]
            with subprocess.Popen(command, stderr=subprocess.PIPE) as coordinator:
                assert coordinator.stderr and coordinator.stderr.readline()  # Its first line follows its start.
                try:
                    yield endpoint
                finally:
                    coordinator.terminate()

    def fit(self, w: Workload, seat: Seat) -> Predictor | None:
        settings = {"head": w.task, "rounds": w.rounds, "max-depth": DEPTH, "learning-rate": LEARNING_RATE, "l2": L2}
        settings |= {"min-child-weight": MIN_CHILD_WEIGHT, "max-bins": BINS}
        rows = binding.table(w.x, w.y, w.categorical)
        if seat.link:
            worker = threading.Thread(target=binding.work, args=(rows, seat.link, not self.encrypted, str(seat.rank)))
            worker.start()
            if seat.rank:
                worker.join()
                return None
            cluster = {"coordinator": seat.link, "holders": seat.n_ranks, "insecure": str(not self.encrypted).lower()}
            model = binding.train(None, settings | cluster)
            worker.join()
        else:
            model = binding.train(rows, settings | {"threads": seat.threads})
        return lambda x: binding.predict(model, x, seat.threads)


Contender = XGBoost | LightGBM | Statgrove
ALONE: dict[str, Contender] = {
    "statgrove": Statgrove(),
    "xgboost": XGBoost(),
    "lightgbm": LightGBM(),
    "lightgbm-quantized": LightGBM(quantized=True),
}
# LightGBM's quantized mode diverges or aborts over several processes.
TOGETHER: dict[str, Contender] = {
    "statgrove": Statgrove(),
    "statgrove-encrypted": Statgrove(encrypted=True),
    "xgboost": XGBoost(),
    "lightgbm": LightGBM(),
}
