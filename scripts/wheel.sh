#!/bin/bash
# Builds a wheel that bundles its shared libraries, with their notices. With micromamba, on x86-64, it runs on glibc
# 2.28; otherwise it needs this machine's.
#   scripts/wheel.sh [FOLDER]      dist unless named
output=$(realpath -m "${1:-$(dirname "$0")/../dist}")
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages build
tools=$PWD/.venv-wheel
builders=(scikit-build-core auditwheel patchelf wheel)
settings=(-C build-dir=build-wheel)
if command -v micromamba >/dev/null && [[ $(uname -m) == x86_64 ]]; then
    # Later builds of ZeroMQ need a newer libstdc++ than systems with glibc 2.28 have.
    python_environment "$tools" "${builders[@]}" gcc_linux-64=14 gxx_linux-64=14 sysroot_linux-64=2.28 pkg-config \
        zeromq=4.3.4 'lmdb<0.9.90' jansson isa-l xxhash libutf8proc zlib zstd libmicrohttpd libcurl
    # conda-forge's LMDB has no file for pkg-config.
    printf 'Name: lmdb\nDescription:\nVersion: 0.9\nCflags: -I%s/include\nLibs: -L%s/lib -llmdb\n' "$tools" "$tools" \
        >"$tools/lib/pkgconfig/lmdb.pc"
    export CC=$tools/bin/x86_64-conda-linux-gnu-gcc CXX=$tools/bin/x86_64-conda-linux-gnu-g++
    # Debian has the libraries that are only headers, and nanopb.
    export CFLAGS="-idirafter /usr/include" CXXFLAGS="-idirafter /usr/include"
    export LDFLAGS="-static-libstdc++ -Wl,-rpath-link,$tools/lib"
    settings+=(-C "cmake.define.CMAKE_PREFIX_PATH=$tools" -C cmake.define.nanopb_DIR=/usr/lib/x86_64-linux-gnu/cmake/nanopb)
    repair=(env "LD_LIBRARY_PATH=$tools/lib" auditwheel repair --plat manylinux_2_28_x86_64 --only-plat)
else
    python_environment "$tools" "${builders[@]}"
    repair=(auditwheel repair)
fi
export PATH=$tools/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python -m pip wheel -q --no-build-isolation --no-deps --no-index "${settings[@]}" -w "$work/plain" .
"${repair[@]}" -w "$work/repaired" "$work"/plain/*.whl
wheel unpack -d "$work/unpacked" "$work"/repaired/*.whl
python scripts/wheel_notices.py "$work"/unpacked/*
mkdir -p "$output"
wheel pack -d "$output" "$work"/unpacked/*
