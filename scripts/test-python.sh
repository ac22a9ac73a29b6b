#!/bin/bash
# Tests the Python package against the libraries in build/, in an environment that it makes.
#   scripts/test-python.sh [PYTEST_OPTION...]
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_python_test_tools
install_packages build
[[ -f build/build.ninja ]] || configure default
cmake --build build --target sg_python
# Without SCIPY_ARRAY_API, scikit-learn skips one of its estimator checks.
SCIPY_ARRAY_API=1 "$test_tools/bin/python" -m pytest -q -rs -p no:cacheprovider python "$@"
