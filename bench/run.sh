#!/bin/bash
# Builds statgrove and times it beside XGBoost and LightGBM. The arguments are those of bench/train.py.
#   bench/run.sh dense flights --suites one two
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/../scripts/setup.sh"

peers=$(realpath -m "${SG_PEERS:-build-peers}")

install_packages build bench
if [[ ! -x $peers/bin/python ]]; then
    if ! command -v micromamba >/dev/null; then
        say "install micromamba, or set SG_PEERS to an environment with xgboost, lightgbm, scipy, pandas and pyarrow"
        exit 1
    fi
    say "installing the peers into $peers"
    micromamba create -q -y -p "$peers" -c conda-forge python=3.12 'xgboost=*=cpu*' 'lightgbm=*=cpu*' scipy pandas pyarrow
fi
configure default
cmake --build build --target statgrove_cli libstatgrove.so >&2

# The peers listen on every interface. In a namespace of their own they are private, and its counters show their traffic.
exec unshare --net --map-root-user sh -c 'ip link set lo up && exec "$@"' - "$peers/bin/python" bench/train.py "$@"
