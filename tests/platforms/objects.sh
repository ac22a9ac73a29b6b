#!/bin/bash
# Data, models, checkpoints and backups in MinIO.
# shellcheck source=tests/platforms/tools.bash
source "$(dirname "$0")/tools.bash"

install_platforms
run_tests tests/platforms/test_objects.py "$@"
