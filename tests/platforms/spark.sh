#!/bin/bash
# The estimators on a standalone Spark cluster of two executors.
# shellcheck source=tests/platforms/tools.bash
source "$(dirname "$0")/tools.bash"

install_platforms
run_tests tests/platforms/test_spark.py "$@"
