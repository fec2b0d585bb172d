# Sourced by the other tools: what each needs from Debian or Ubuntu, and how to get it.
# shellcheck shell=bash disable=SC2034

BUILD_PACKAGES=(gcc make libc6-dev libelf-dev libdw-dev libiberty-dev libjansson-dev libzstd-dev
    liblzma-dev zlib1g-dev libtraceevent-dev libarchive-dev libcapstone-dev libprotobuf-c-dev protobuf-c-compiler libdeflate-dev
    libncurses-dev libinih-dev libzydis-dev libseccomp-dev libpfm4-dev)
TEST_PACKAGES=(bats binutils bsdutils clang clang-format clang-tidy g++ jq libcap2-bin libcmocka-dev lld mold mypy python3
    shellcheck strace util-linux debuginfod dwz nodejs xz-utils zip zstd chromium firefox-esr golang-go procps tmux
    dpkg-dev git man-db musl-tools zsh systemtap-sdt-dev default-jdk-headless
    gcc-aarch64-linux-gnu libc6-dev-arm64-cross libc6-dev-i386 "lib32gcc-$(gcc -dumpversion 2>/dev/null || echo 12)-dev")
GUEST_PACKAGES=(cpio qemu-system-x86)
# `make guest-tests` also uses qemu-system-arm.

install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here. Going on, in the hope that you have the equivalents of: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | head -n 1)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || {
            echo "As root, run: apt-get install ${missing[*]}" >&2
            return 1
        }
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        "${missing[@]}" >/dev/null
}

# install_conda NAME PACKAGE...: puts what Debian lacks in build/conda/NAME. It needs micromamba.
install_conda() {
    local prefix=$PWD/build/conda/$1
    [ "$(cat "$prefix/installed" 2>/dev/null)" != "${*:2}" ] || return 0
    rm -rf "$prefix"
    micromamba create -q -y -p "$prefix" -c conda-forge "${@:2}" >/dev/null && echo "${*:2}" >"$prefix/installed"
}

# Their absence only skips.
install_conda_tools() {
    PATH=$PATH:$PWD/build/conda/samply/bin:$PWD/build/conda/ruff/bin
    install_conda samply samply || echo "Going on without samply." >&2
    # Only the SDK has a compiler.
    install_conda dotnet dotnet-sdk || echo "Going on without .NET." >&2
    install_conda ruff ruff=0.16 || echo "Going on without ruff." >&2
}

# The Python package is built and tested with $PYTHON, and installed into $PYTHON_SITE.
PYTHON=python3
PYTHON_SITE=$PWD/build/site

install_python() {
    install_conda python python=3.13 pyarrow polars pandas python-duckdb pytest mypy pip setuptools python-build &&
        PYTHON=$PWD/build/conda/python/bin/python
}

# The engines and the S3 server that dotperf-fleet is tested with.
FLEET_PYTHON=$PWD/build/conda/fleet/bin/python

install_fleet() {
    install_conda fleet python=3.13 pyarrow python-duckdb pyspark minio-server pytest mypy
}

install_other_pythons() {
    install_conda python-oldest python=3.9 pip || echo "Going on without the oldest Python." >&2
    install_conda python-newest python pip || echo "Going on without the newest Python." >&2
}

# build_python_package DIRECTORY: with the library that make has built there.
build_python_package() {
    rm -rf "$PYTHON_SITE" build/lib.*
    DOTPERF_BUILD=$PWD/$1 "$PYTHON" -m pip install -q --root-user-action=ignore --no-index --no-build-isolation \
        --target "$PYTHON_SITE" .
}

install_toolchains() {
    install_conda elfutils elfutils || echo "Going on without the newest elfutils." >&2
    install_conda compilers gcc_impl_linux-64=16 clang=23 libcapstone=5 || echo "Going on without new compilers." >&2
    install_conda headers kernel-headers_linux-64=4.18 || echo "Going on without old kernel headers." >&2
}

# The page's linters and its browser driver.
install_node_packages() {
    cmp -s tests/browser/package.json build/node/installed.json && return
    command -v npm >/dev/null || install_packages npm
    mkdir -p build/node
    cp tests/browser/package.json build/node
    (cd build/node && npm install --silent --no-audit --no-fund --ignore-scripts && cp package.json installed.json)
}

# perf has another package on Ubuntu, and none for some kernels. Its absence only skips tests.
install_perf() {
    perf --version >/dev/null 2>&1 || install_packages linux-perf 2>/dev/null ||
        install_packages "linux-tools-$(uname -r)" || echo "Going on without perf." >&2
}

# A second peer for the benchmark. Debian 12 has only its source.
NEWER_PERF=$PWD/build/perf-6.12

install_newer_perf() {
    [ ! -x "$NEWER_PERF" ] || return 0
    install_packages linux-source-6.12 flex bison pkg-config libunwind-dev || return
    local tree status=0
    tree=$(mktemp -d)
    tar -xf /usr/src/linux-source-6.12.tar.xz -C "$tree" --strip-components=1 --wildcards --anchored \
        --no-wildcards-match-slash '*/tools' '*/scripts' '*/include' '*/arch' '*/lib' '*/Makefile' &&
        make -s -C "$tree/tools/perf" WERROR=0 NO_LIBPYTHON=1 NO_LIBPERL=1 NO_JVMTI=1 NO_SHELLCHECK=1 NO_JEVENTS=1 >/dev/null &&
        install -D "$tree/tools/perf/perf" "$NEWER_PERF" || status=$?
    rm -rf "$tree"
    return "$status"
}
