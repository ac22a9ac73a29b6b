#!/bin/bash
# Tests the Python package against the libraries in build/, in an environment that it makes.
#   scripts/test-python.sh [PYTEST_OPTION...]
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

environment=${SG_PYTHON_TOOLS:-.venv-test}
python_environment "$environment" numpy scipy pandas polars pyarrow 'scikit-learn>=1.8' matplotlib-base/matplotlib \
    'dask-core/dask[array,dataframe]' distributed pytest
install_packages build
[[ -f build/build.ninja ]] || configure default
cmake --build build --target sg_python
"$environment/bin/python" -m pytest -q -p no:cacheprovider python "$@"
