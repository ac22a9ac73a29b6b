#!/bin/bash
# Tests statgrove against the real platforms, which take too long to install and run for CI. Needs micromamba.
#   scripts/test-platforms.sh [PART...]      all unless named
# A part is a script, tests/platforms/PART.sh.
# It keeps what it installs or builds under build-platforms. A test that skips fails, as in CI.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
export CI=true

parts=("$@")
((${#parts[@]})) || mapfile -t parts < <(basename -s .sh tests/platforms/*.sh)
for part in "${parts[@]}"; do
    [[ -f tests/platforms/$part.sh ]] && continue
    say "there is no part '$part'; choose from: $(basename -s .sh tests/platforms/*.sh | xargs)"
    exit 2
done
if ! command -v micromamba >/dev/null; then
    say "the platforms come from conda-forge: put micromamba on the path"
    exit 1
fi

install_packages build
say "building the default preset"
configure default
cmake --build --preset default --target sg_python

results=()
for part in "${parts[@]}"; do
    start=$SECONDS
    result=passed
    bash "tests/platforms/$part.sh" ||
        result=FAILED
    results+=("$(printf '%-16s %s in %3d s' "$part" $result $((SECONDS - start)))")
done
printf '==> %s\n' "${results[@]}"
[[ ${results[*]} != *FAILED* ]]
