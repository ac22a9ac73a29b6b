#!/bin/bash
# Builds a wheel that bundles its shared libraries.
#   scripts/wheel.sh [FOLDER]      dist unless named
output=$(realpath -m "${1:-$(dirname "$0")/../dist}")
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages build
python_environment .venv-wheel scikit-build-core auditwheel patchelf
plain=$(mktemp -d)
trap 'rm -rf "$plain"' EXIT
.venv-wheel/bin/python -m pip wheel -q --no-build-isolation --no-deps --no-index -C build-dir=build-wheel -w "$plain" .
PATH=$PWD/.venv-wheel/bin:$PATH auditwheel repair -w "$output" "$plain"/*.whl
