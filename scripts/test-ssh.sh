#!/bin/bash
# Tests cluster.sh over a real sshd, in namespaces, and the systemd units. Run it as root.
# It stands apart from test.sh because Debian starts the machine's own sshd when openssh-server is installed;
# the tests do not use that one.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages build test ssh
install_etcd
[[ -f build/build.ninja ]] || configure default
cmake --build build --target statgrove_cli
OMP_WAIT_POLICY=passive PYTHONDONTWRITEBYTECODE=1 \
    pytest-3 -q -rs -p no:cacheprovider tests/e2e/test_cluster_ssh.py tests/e2e/test_systemd.py
