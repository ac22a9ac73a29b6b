#!/bin/bash
# Fuzzes one of tests/fuzz/fuzz_NAME.c under ASan and UBSan. What it finds stays in build-fuzz/.
#   scripts/fuzz.sh NAME [SECONDS]
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

name=${1:?usage: scripts/fuzz.sh NAME [SECONDS]}
install_packages build clang
configure fuzz
cmake --build --preset fuzz --target "fuzz_$name"
mkdir -p "build-fuzz/corpus/$name"
"build-fuzz/tests/fuzz/fuzz_$name" -max_total_time="${2:-600}" -timeout=20 -artifact_prefix=build-fuzz/ \
    "build-fuzz/corpus/$name" "tests/fuzz/corpus/$name"
