#!/bin/bash
# Builds for aarch64, and compares its models with those of this machine under qemu-user.
# shellcheck source=tests/platforms/tools.bash
source "$(dirname "$0")/tools.bash"

install_platforms
install_packages arm
root=$PWD/build-platforms/arm/root build=$PWD/build-platforms/arm/build

# Unpacked and not installed, since Debian's headers for two processors do not all go together.
if [[ ! -d $root ]]; then
    say "unpacking Debian's libraries for arm64"
    lists=$(mktemp -d)
    trap 'rm -rf "$lists"' EXIT
    mkdir -p "$lists"/{lists,archives}/partial "$lists/root"
    touch "$lists/status"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State="$lists" -o Dir::State::status="$lists/status" -o Dir::Cache="$lists")
    "${apt[@]}" update || say "apt-get update failed; trying the package lists that came"
    read -ra libraries < <(xargs -n 1 <<<"${package_groups[build]}" | grep -E -- '-dev$|^check$' | xargs)
    "${apt[@]}" install -y --download-only --no-install-recommends "${libraries[@]}" libgomp1 libstdc++6
    for package in "$lists"/archives/*.deb; do dpkg-deb -x "$package" "$lists/root"; done
    find "$lists/root" -type l -lname '/*' -printf '%l %p\n' | while read -r target link; do
        ln -sfn "$root$target" "$link"
    done
    mkdir -p "$(dirname "$root")"
    mv "$lists/root" "$root"
fi

PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig:$root/usr/share/pkgconfig \
    configure default -B "$build" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_SYSROOT="$root" \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
    -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER -DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY -DSG_TESTS=OFF
cmake --build "$build" --target statgrove_cli
QEMU_LD_PREFIX=$root SG_ARM_EXECUTABLE=$build/statgrove run_tests tests/platforms/test_arm.py "$@"
