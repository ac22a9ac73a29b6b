#!/bin/bash
# As root: kills a group's leader and deletes its disk, again and again, with freezes and partitions between.
# Checks the clients' histories, the sums and the models, and prints the longest pause, which must be under 5 s.
#   scripts/test-failover.sh [TIMES]      50 by default, in about 5 minutes
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages build test
install_etcd
configure default
cmake --build build --target statgrove_cli history_client
# With CI set, a missing etcd is a failure and not a skip.
CI=true SG_GROUP_LOSSES=${1:-50} pytest-3 -q -s -rs -p no:cacheprovider tests/e2e/test_group_faults.py -k nothing_is_lost
