# shellcheck shell=bash
# Sourced by the other scripts: moves to the top of the checkout, and lists and installs Debian packages.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

declare -A package_groups=(
    [build]="gcc g++ libc6-dev cmake ninja-build pkg-config protobuf-compiler nanopb libnanopb-dev libzmq3-dev
             liblmdb-dev libjansson-dev libisal-dev libxxhash-dev libutf8proc-dev zlib1g-dev libzstd-dev
             libmicrohttpd-dev libcurl4-openssl-dev libcsv-dev libfast-float-dev uthash-dev check libsubunit-dev
             python3-pytest"
    [test]="iproute2 nftables procps openmpi-bin bindfs openssl"
    [ssh]="openssh-server openssh-client systemd strace"
    [schedulers]="slurmctld slurmd slurm-client munge mpich"
    [browser]="chromium"
    [package]="dpkg-dev file"
    [arm]="gcc-aarch64-linux-gnu g++-aarch64-linux-gnu qemu-user"
    [venv]="python3-venv"
    [bench]="iproute2 util-linux dataset-fashion-mnist"
    [clang]="clang libomp-dev libclang-rt-dev llvm"
    [lint]="clang-format clang-tidy libomp-dev shellcheck python3-venv git"
)

say() {
    printf '==> %s\n' "$*" >&2
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# One unreachable source fails the update, though the others may have all that is needed.
update_package_lists() {
    as_root apt-get update -qq || say "apt-get update failed; trying the package lists at hand"
}

# install_packages GROUP...: installs those that are missing.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        say "not Debian or Ubuntu: going on with what is installed (scripts/setup.sh lists what is needed)"
        return
    fi
    local group package missing=()
    for group in "$@"; do
        for package in ${package_groups[$group]}; do
            [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
                missing+=("$package")
        done
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)) && ! command -v sudo >/dev/null; then
        say "there is no sudo; as root, run: apt-get install ${missing[*]}"
        exit 1
    fi
    say "installing ${missing[*]}"
    update_package_lists
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2
}

# unpack_tool PROGRAM PACKAGE...: puts the program into build/tools, from the first of the packages that apt knows.
# Installing the package would start a server.
unpack_tool() {
    local program=$1 package
    ! command -v "$program" >/dev/null && [[ ! -x build/tools/$program ]] || return 0
    say "unpacking $program into build/tools"
    update_package_lists # They may be old or absent, if nothing had to be installed.
    for package in "${@:2}"; do
        [[ -z $(apt-cache pkgnames "$package") ]] || break
    done
    mkdir -p build/tools
    (
        cd build/tools
        apt-get download -qq "$package"
        dpkg-deb --fsys-tarfile "$package"_*.deb | tar -x --strip-components=3 "./usr/bin/$program"
        rm "$package"_*.deb
    )
}

# For the tests of groups, which start an etcd of their own.
install_etcd() {
    ! command -v dpkg-query >/dev/null || unpack_tool etcd etcd-server
}

# Chromium and promtool, for the tests of the live page and the metrics, which skip without them. Ubuntu has Chromium
# only as a snap.
install_monitoring_tools() {
    grep -qsx ID=debian /etc/os-release || return 0
    install_packages browser
    unpack_tool promtool promtool prometheus # Its own package, after Debian 12.
}

# python_environment FOLDER PACKAGE...: makes one with these packages, unless it is there. Where the names differ, a
# package is CONDA_NAME/PYPI_NAME.
python_environment() {
    local folder
    folder=$(realpath -m "$1")
    shift
    [[ $(cat "$folder/packages.txt" 2>/dev/null) != "$*" ]] || return 0
    say "installing Python packages into $folder"
    if command -v micromamba >/dev/null; then
        micromamba create -q -y -p "$folder" -c conda-forge python=3.11 pip "${@%/*}"
    else
        install_packages venv
        /usr/bin/python3 -m venv "$folder"
        "$folder/bin/pip" install -q "${@#*/}"
    fi
    echo "$*" >"$folder/packages.txt"
}

# The Python package's tests run in this environment, and the export's tests find XGBoost there.
install_python_test_tools() {
    test_tools=$(realpath -m "${SG_PYTHON_TOOLS:-.venv-test}")
    python_environment "$test_tools" numpy scipy pandas polars pyarrow 'scikit-learn>=1.8' matplotlib-base/matplotlib \
        'dask-core/dask[array,dataframe]' distributed pytest 'xgboost >=3.1 cpu*/xgboost-cpu>=3.1' \
        'lightgbm=*=cpu*/lightgbm' 'onnxruntime=*=*cpu*/onnxruntime' onnx
    export SG_PEER_PYTHON=${SG_PEER_PYTHON:-$test_tools/bin/python}
}

# configure PRESET [CMAKE_OPTION...]: with CI set, warnings are errors.
configure() {
    cmake --log-level=WARNING --preset "$@" ${CI:+-DSG_WERROR=ON} >/dev/null
}

# build_preset PRESET [BUILD_OPTION...]
build_preset() {
    say "building the $1 preset"
    configure "$1"
    cmake --build --preset "$@"
}
