#!/bin/bash
# Installs statgrove in each of the given ways, outside the checkout, and trains a model with it.
#   scripts/test-install.sh [c] [deb] [wheel] [git]      all unless named; git takes the last commit
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r examples/penguins.csv examples/embed "$work"

build() {
    [[ -f build/build.ninja ]] || configure default
    cmake --build build --target sg_installed >/dev/null
}

train_with_command() {
    "$1" train "$2" --label species --rounds 10 --workers 2 --model model.json --quiet
    "$1" predict model.json "$2" | sed -n 2p | grep '^Adelie,'
}

# The folder holds the programs train and serve.
train_with_programs() {
    "$1/train" penguins.csv species model.json
    "$1/serve" model.json penguins.csv | grep '^344 rows, the first is Adelie$'
    if ldd "$1/serve" | grep -E 'zmq|lmdb'; then
        say "the predict-only library needs ZeroMQ or LMDB"
        exit 1
    fi
}

# operate PREFIX: the scripts find the command beside them, and the files for operators are there.
operate() {
    "$1/bin/statgrove-cluster" --help | grep '^Usage: statgrove cluster'
    "$1/bin/statgrove" train penguins.csv --label species --rounds 2 --model kept.json --state state --quiet
    "$1/bin/statgrove-backup" state backups | grep 'rebuilt 1 models'
    ls "$1"/lib/systemd/system/statgrove-{{coordinator,worker,backup}.service,backup.timer,.service.d/*.conf} \
        "$1/lib/sysusers.d/statgrove.conf" "$1"/share/statgrove/{prometheus/alerts.yml,slurm/train.sbatch} \
        "$1/share/doc/statgrove/"{docs/guides/runbook,CHANGELOG}.md >/dev/null
    python3 "$checkout/tests/docs/links.py" "$1/share/doc/statgrove"
}

check_c() {
    build
    cmake --install build --prefix "$work/prefix" >/dev/null
    cd "$work"
    operate prefix
    cmake -S embed -B by-cmake -G Ninja -DCMAKE_PREFIX_PATH="$work/prefix" >/dev/null
    cmake --build by-cmake >/dev/null
    train_with_programs by-cmake

    local folder flags
    folder=$(dirname "$(find "$work/prefix" -name statgrove.pc)")
    mkdir by-pkg-config
    for pair in train:statgrove serve:statgrove-predict; do
        read -ra flags < <(PKG_CONFIG_PATH=$folder pkg-config --cflags --libs "${pair#*:}")
        cc "embed/${pair%:*}.c" "${flags[@]}" -Wl,-rpath,"$folder/.." -o "by-pkg-config/${pair%:*}"
    done
    train_with_programs by-pkg-config
}

# Unpacked and not installed, which would take root; apt still says whether it could be.
check_deb() {
    install_packages package
    build
    cpack --config build/CPackConfig.cmake -B "$work/deb" >/dev/null
    cd "$work"
    apt-get install --simulate ./deb/*.deb | grep '^Inst statgrove '
    dpkg-deb --extract deb/*.deb root
    train_with_command root/usr/bin/statgrove penguins.csv
    operate root/usr
}

# train_with_package PIP_ARGUMENT: in a new environment that takes the dependencies from one that has them.
train_with_package() {
    local tools=$checkout/.venv-install environment
    python_environment "$tools" scikit-build-core numpy pyarrow
    environment=$(mktemp -d -p "$work")
    cd "$work"
    "$tools/bin/python" -m venv --without-pip "$environment"
    "$tools/bin/python" -c 'import site; print(*site.getsitepackages())' \
        >"$(echo "$environment"/lib/python*/site-packages)/tools.pth"
    "$environment/bin/python" -m pip install -q --no-build-isolation --no-index "$1"
    "$environment/bin/python" - <<'PYTHON'
import pyarrow.csv, pyarrow.parquet, statgrove

table = pyarrow.csv.read_csv("penguins.csv")
pyarrow.parquet.write_table(table, "penguins.parquet", row_group_size=100)
for data in table, "penguins.parquet":
    assert statgrove.Classifier(n_workers=2).fit(data, "species").predict(data)[0] == "Adelie"
PYTHON
    train_with_command "$environment/bin/statgrove" penguins.parquet
    libraries=$(ldd "$environment"/lib/python*/site-packages/statgrove/_native/*)
}

check_wheel() {
    scripts/wheel.sh "$work/dist"
    train_with_package "$(echo "$work"/dist/*.whl)"
    python3 -m zipfile -l "$work"/dist/*.whl | grep -i 'licenses/.*lmdb' >/dev/null
    if grep -E 'zmq|lmdb|jansson|gomp' <<<"$libraries" | grep -v statgrove.libs; then
        say "the wheel needs libraries that it does not bundle"
        exit 1
    fi
}

check_git() {
    train_with_package "git+file://$checkout"
}

install_packages build
(($#)) || set -- c deb wheel git
for way; do
    say "installing: $way"
    cd "$checkout"
    "check_$way"
done
