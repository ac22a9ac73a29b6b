#!/bin/bash
# Runs each formatter's check and each linter, on the given files or on all of them.
#   scripts/lint.sh [FILE...]      paths are from the top of the checkout
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

# Pinned, so that a new release cannot fail code that has not changed.
python_linters=(ruff==0.16.9 mypy==1.20.0)
tools=${SG_LINT_TOOLS:-.venv}

install_python_linters() {
    [[ ! -x $tools/bin/ruff || ! -x $tools/bin/mypy ]] || return 0
    say "installing ${python_linters[*]} into $tools"
    if command -v micromamba >/dev/null; then
        micromamba create -q -y -p "$(realpath -m "$tools")" -c conda-forge "${python_linters[@]}"
    else
        /usr/bin/python3 -m venv "$tools"
        "$tools/bin/pip" install -q "${python_linters[@]}"
    fi
}

# check PATTERN COMMAND...: runs the command on the files whose paths match, and notes a failure.
failures=()
check() {
    local file chosen=() pattern=$1
    shift
    for file in "${files[@]}"; do
        if [[ $file =~ $pattern && -f $file ]]; then chosen+=("$file"); fi
    done
    ((${#chosen[@]})) || return 0
    say "$* (${#chosen[@]} files)"
    "$@" "${chosen[@]}" || failures+=("$1")
}

clang_tidy() {
    printf '%s\0' "$@" | xargs -0 -n 4 -P "$(nproc)" clang-tidy --quiet -p build/lint 2>&1 |
        sed '/^[0-9]* warnings\? generated\.$/d'
}

mypy_outside_tests() {
    local file typed=()
    for file; do [[ /$file == */tests/* ]] || typed+=("$file"); done
    ((${#typed[@]} == 0)) || "$tools/bin/mypy" "${typed[@]}"
}

install_packages build lint
install_python_linters
configure default -B build/lint # Its own folder, so that it can run beside a build.
cmake --build build/lint --target sg_schemas >/dev/null
files=("$@")
(($#)) || mapfile -d '' files < <(git ls-files -z --cached --others --exclude-standard)
if ((${#files[@]} == 0)); then
    say "no files to check: name some, or run this in a git checkout"
    exit 1
fi

check '\.(c|h|cpp)$' clang-format --dry-run --Werror
check '\.py$' "$tools/bin/ruff" format --check --quiet
check '\.py$' "$tools/bin/ruff" check --quiet
check '\.py$' mypy_outside_tests
check '\.(ba)?sh$|^\.ci/run$' shellcheck --external-sources
check '\.(c|cpp)$' clang_tidy

if ((${#failures[@]})); then
    say "failed: ${failures[*]}"
    exit 1
fi
