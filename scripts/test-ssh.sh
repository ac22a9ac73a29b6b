#!/bin/bash
# Tests cluster.sh over a real sshd, in namespaces, and the systemd units. Run it as root.
# It stands apart from test.sh because Debian starts the machine's own sshd when openssh-server is installed;
# the tests do not use that one.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages build test ssh
[[ -f build/build.ninja ]] || configure default
cmake --build build --target statgrove_cli
ctest --test-dir build --output-on-failure --parallel 2 -R '^e2e_(cluster_ssh|systemd)$'
