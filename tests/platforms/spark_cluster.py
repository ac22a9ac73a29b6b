"""A standalone Spark cluster on loopback, whose executors are processes of their own."""

import contextlib
import os
import sys

from pyspark.sql import SparkSession


@contextlib.contextmanager
def two_executors(folder, memory_mb=1024):
    import pyspark

    os.environ |= {
        "SPARK_HOME": os.path.dirname(pyspark.__file__),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_WORKER_DIR": str(folder),
        "PYSPARK_PYTHON": sys.executable,
    }
    settings = {
        "ui.enabled": False,
        "ui.showConsoleProgress": False,
        "driver.host": "127.0.0.1",
        "executor.memory": f"{memory_mb}m",
        "executorEnv.PYTHONPATH": os.environ["PYTHONPATH"],
        "scheduler.minRegisteredResourcesRatio": 1,
        "cores.max": 2,
        "sql.shuffle.partitions": 4,
        "sql.session.timeZone": "UTC",
        "sql.warehouse.dir": str(folder),
    }
    builder = SparkSession.builder.master(f"local-cluster[2,1,{memory_mb}]")
    with builder.config(map={f"spark.{name}": value for name, value in settings.items()}).getOrCreate() as session:
        yield session
