#!/bin/bash
# The recipes for shap, Optuna and MLflow, and ONNX Runtime on the default models of real tables.
# shellcheck source=tests/platforms/tools.bash
source "$(dirname "$0")/tools.bash"

install_platforms
run_tests tests/platforms/test_neighbours.py "$@"
SG_TUNE_TABLES=1 run_tests python/tests/test_onnx.py -k real_tables
