"""Random faults in real processes and networks. SG_CHAOS_FAULTS makes a run longer, and SG_CHAOS_SEED varies it."""

import collections
import itertools
import os
import random
import re
import time

from harness import Cluster, train, wait_until
from namespaces import HUB_ADDRESS
from tables import SAMPLING, make_rows, split, write_parts

N_FAULTS = int(os.environ.get("SG_CHAOS_FAULTS", "8"))
SEED = int(os.environ.get("SG_CHAOS_SEED", "1"))
LEASE_S = 0.5
# Kills at random are no sign of a poisonous shard.
OPTIONS = ("--lease", LEASE_S, "--checkpoint", 0.05, "--max-shard-kills", 1000)
OPTIONS += ("--reducers", 2)  # On so little data they would not pay.


def wait_for_a_round(cluster, job):
    before = cluster.job(job)["round"]
    cluster.wait_for_job(job, lambda status: status["round"] > before or status["state"] == "succeeded")


def endure(cluster, inflict, heal, n_faults, rounds_per_fault):
    """Inflicts faults on running jobs, as many jobs as that takes, and checks each model."""
    write_parts("data", split(make_rows(6000, "multiclass"), 12))
    faults = collections.Counter()
    for seed in itertools.count():
        settings = ("data", "--label", "y", "--weight", "w", "--max-depth", 3, *SAMPLING, "--seed", seed)
        settings += ("--rounds", rounds_per_fault * n_faults, "--learning-rate", 0.02)
        job = cluster.submit(*settings)
        while (status := cluster.job(job))["state"] in ("queued", "running") and faults.total() < n_faults:
            faults[inflict()] += 1
            # Two faults may fall in one recovery, but the third waits for trees to grow again.
            if faults.total() % 2 == 0:
                heal()
                wait_for_a_round(cluster, job)
        heal()
        assert cluster.model(job) == train(*settings)
        print(f"job {seed}: {dict(faults)} by round {status['round']} of {status['rounds']}")
        if faults.total() == n_faults:
            return


def test_kills_and_freezes():
    draw = random.Random(SEED)
    cluster = Cluster(*OPTIONS, n_workers=3)

    def kill_coordinator():
        cluster.coordinator.kill()
        cluster.start_coordinator()

    def freeze_coordinator():
        cluster.coordinator.freeze()
        time.sleep(draw.uniform(0, 1.5 * LEASE_S))
        cluster.coordinator.thaw()

    def kill_worker():
        victim = cluster.workers.pop(draw.randrange(3))
        assert victim.running, victim.log
        victim.kill()
        cluster.add_worker()

    def freeze_worker():
        """It stays frozen through later faults, until it is drawn to thaw."""
        draw.choice(cluster.workers).freeze()
        time.sleep(draw.uniform(0, 1.5 * LEASE_S))

    deck = []

    def inflict():
        if not deck:
            deck.extend(draw.sample([kill_coordinator, freeze_coordinator, kill_worker, freeze_worker], 4))
        fault = deck.pop()
        fault()
        for worker in draw.sample(cluster.workers, 2):
            worker.thaw()
        time.sleep(draw.uniform(0, 0.15))
        return fault.__name__

    def heal():
        for worker in cluster.workers:
            worker.thaw()

    endure(cluster, inflict, heal, N_FAULTS, rounds_per_fault=25)


def test_partitions_and_packet_loss(network):
    hub, hosts = network
    draw = random.Random(SEED)
    cluster = Cluster(*OPTIONS, endpoint=f"tcp://{HUB_ADDRESS}:7447", prefix=hub.prefix)
    for host in hosts:
        cluster.add_worker(prefix=host.prefix)
    cluster.wait_for_workers(3)

    def heal():
        for host in hosts:
            host.run("nft flush table netfaults")

    def partition():
        cut = draw.sample(range(3), draw.randint(1, 3))
        for i in cut:
            hosts[i].drop(100)
        names = {cluster.workers[i].name for i in cut}
        wait_until(lambda: names.isdisjoint(w["name"] for w in cluster.status()["workers"]), "the lease")

    def packet_loss():
        for host in hosts:
            host.drop(draw.choice((2, 5, 20)))
        time.sleep(1)
        wait_until(lambda: any(re.search(rb"packets [1-9]", host.run("nft list ruleset")) for host in hosts), "a loss")

    faults = itertools.cycle((packet_loss, partition))

    def inflict():
        fault = next(faults)
        fault()
        heal()
        time.sleep(draw.uniform(0, 0.3))
        return fault.__name__

    endure(cluster, inflict, heal, max(N_FAULTS // 4, 2), rounds_per_fault=75)
    cluster.wait_for_workers(3)
