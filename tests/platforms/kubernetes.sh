#!/bin/bash
# The chart on a real API server, and its containers' commands as processes.
# shellcheck source=tests/platforms/tools.bash
source "$(dirname "$0")/tools.bash"

install_platforms
install_etcd
run_tests tests/platforms/test_kubernetes.py "$@"
