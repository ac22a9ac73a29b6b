#!/bin/bash
# Installs what is missing, builds, and runs the tests. test-ssh.sh and test-schedulers.sh have the rest.
#   scripts/test.sh [default|asan|tsan] [CTEST_OPTION...]
# With no arguments it also tests the Python package, and what `cmake --install` installs.
# With CI set, warnings are errors, and so are the skipped tests that conftest.py does not allow.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

preset=default
n_arguments=$#
if [[ ${1:--} != -* ]]; then
    preset=$1
    shift
fi
install_packages build test
install_monitoring_tools
install_etcd
[[ $preset != tsan ]] || install_packages clang
say "building the $preset preset"
configure "$preset" ${CI:+-DSG_WERROR=ON}
cmake --build --preset "$preset"
if ((n_arguments == 0)); then
    install_python_test_tools
    set -- --exclude-regex '^e2e_(cluster_ssh|systemd)$' # test-ssh.sh installs what these need, and runs them.
fi
ctest --preset "$preset" --parallel "$(nproc)" "$@"
if ((n_arguments == 0)); then
    scripts/test-install.sh c
    scripts/test-python.sh
fi
