#!/bin/bash
# Installs what is missing, builds, and runs the tests. test-ssh.sh and test-schedulers.sh have the rest.
#   scripts/test.sh [default|asan|tsan] [CTEST_OPTION...]
# With no arguments it also tests the Python package, and what `cmake --install` installs.
# With only a sanitizer's name, it builds and runs the tests that tests/CMakeLists.txt chooses for that sanitizer.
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

if [[ $preset != default ]] && (($# == 0)); then
    build_preset "$preset" --target "${preset}_tests"
    set -- --label-regex "^$preset\$"
else
    build_preset "$preset"
fi
if ((n_arguments == 0)); then
    install_python_test_tools
    set -- --exclude-regex '^e2e_(cluster_ssh|systemd)$' # test-ssh.sh installs what these need, and runs them.
fi

# A cluster recovers when a sanitizer stops one of its processes, and the test may pass. So the reports go to files.
reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT
export {A,T,UB}SAN_OPTIONS="log_exe_name=1 log_path=$reports/report"
status=0
# Tests wait about as long as they compute.
ctest --preset "$preset" --parallel $((2 * $(nproc))) "$@" || status=$?
for report in "$reports"/*; do
    grep -qsE '^SUMMARY: |runtime error: ' "$report" || continue
    say "a sanitizer's ${report##*/}"
    cat "$report"
    status=1
done
((status == 0)) || exit $status

if ((n_arguments == 0)); then
    scripts/test-install.sh c
    scripts/test-python.sh
fi
