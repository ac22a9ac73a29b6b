#!/bin/bash
# Tests `train --launcher` under a real Slurm, Open MPI and MPICH, on hosts in namespaces. Run it as root.
#   scripts/test-schedulers.sh [PYTEST_OPTION...]
# It stands apart from test.sh because Debian starts the machine's own munged when munge is installed, and enables
# Slurm's services; the tests do not use those.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

if ((EUID != 0)); then
    say "run this as root: it makes namespaces"
    exit 1
fi
install_packages build test schedulers
[[ -f build/build.ninja ]] || configure default
cmake --build build --target statgrove_cli
PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 -m pytest -v -p no:cacheprovider tests/e2e/check_schedulers.py "$@"
