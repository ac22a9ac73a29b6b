#!/bin/bash
# Installs what is missing, builds into build/, and trains on the penguins with two worker processes.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages build
say "building"
configure default
cmake --build build --target sg_python

# Every fifth penguin is held out.
demo=build/quickstart
mkdir -p $demo
awk 'NR == 1 || NR % 5 != 0' examples/penguins.csv >$demo/train.csv
awk 'NR == 1 || NR % 5 == 0' examples/penguins.csv >$demo/test.csv

show() {
    say "$*"
    "$@"
}
show build/statgrove train $demo/train.csv --label species --model $demo/penguins.json --workers 2
show build/statgrove eval $demo/penguins.json $demo/test.csv
say "next, try: build/statgrove predict $demo/penguins.json $demo/test.csv"
