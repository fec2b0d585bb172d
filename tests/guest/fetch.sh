# Sourced by `boot` and the tests: what a guest is made of, and how to get it. Packages come from
# the system's own apt sources and are only unpacked, under build/guest/. It needs no root, and
# changes nothing in the system's apt. ARCH is x86_64 or aarch64.
# shellcheck shell=bash

GUEST_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
GUEST_CACHE=$GUEST_ROOT/build/guest
GUEST_UNAVAILABLE=77

debian_architecture() {
    if [ "$1" = x86_64 ]; then echo amd64; else echo arm64; fi
}

# The hooks are cleared because they act on the system's caches, not on ours.
write_apt_configuration() {
    local state=$1 architecture=$2
    mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
    : >"$state/status"
    cat >"$state/apt.conf" <<END
#clear APT::Architectures;
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear Acquire::IndexTargets::deb::DEP-11;
APT::Architecture "$architecture";
APT::Architectures { "$architecture"; };
Acquire::Languages "none";
Acquire::Retries "2";
Dir::State "$state";
Dir::State::status "$state/status";
Dir::Cache "$state/cache";
END
}

# use_release RELEASE STATE: turns a configuration to another release on the same Debian mirror.
use_release() {
    local mirror
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get -c "$2/apt.conf" indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    [ -n "$mirror" ] || return
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >"$2/sources.list"
    mkdir "$2/sources.list.d"
    cat >>"$2/apt.conf" <<END
Dir::Etc::SourceList "$2/sources.list";
Dir::Etc::SourceParts "$2/sources.list.d";
END
    apt-get -q -c "$2/apt.conf" update
}

# download ARCH DIRECTORY [RELEASE]: leaves the packages, unpacked, in DIRECTORY/root. Of
# another release, it takes only the kernel.
download() (
    architecture=$(debian_architecture "$1")
    apt=(-q -c "$2/apt/apt.conf")
    write_apt_configuration "$2/apt" "$architecture" && cd "$2" || exit
    # One source may lack this architecture while the others have all that is needed.
    apt-get "${apt[@]}" update || true
    [ -z "${3-}" ] || use_release "$3" "$2/apt" || exit
    kernel=$(apt-cache "${apt[@]}" depends "linux-image-cloud-$architecture" |
        awk '$1 == "Depends:" && $2 ~ /^linux-image-/ { print $2; exit }')
    [ -n "$kernel" ] || exit
    packages=("$kernel")
    [ -n "${3-}" ] || packages+=(busybox-static libjansson-dev libzstd-dev)
    apt-get "${apt[@]}" download "${packages[@]}" || exit
    for package in *.deb; do
        dpkg -x "$package" root || exit
    done
)

# guest_fetch ARCH [RELEASE]: fills $GUEST_CACHE/ARCH[-RELEASE]/root once, or says why there can be
# no such guest.
guest_fetch() {
    local cache=$GUEST_CACHE/$1${2:+-$2} program staging
    for program in "qemu-system-$1" "$1-linux-gnu-gcc" cpio apt-get dpkg; do
        command -v "$program" >/dev/null || {
            echo "$program is not installed" >&2
            return "$GUEST_UNAVAILABLE"
        }
    done
    [ ! -d "$cache/root" ] || return 0
    mkdir -p "$cache" && staging=$(mktemp -d "$cache/staging.XXXXXX") && chmod 755 "$staging" || return
    # If another run got there first, its copy stays.
    ! download "$1" "$staging" "${2-}" >"$cache/fetch.log" 2>&1 || mv -T "$staging/root" "$cache/root" || true
    rm -rf "$staging"
    [ -d "$cache/root" ] || {
        echo "Debian's cloud kernel and libraries for $* cannot be downloaded; see $cache/fetch.log" >&2
        return "$GUEST_UNAVAILABLE"
    }
}

# guest_recorder ARCH: builds the static recorder, and prints its path.
guest_recorder() {
    local build=build usr=$GUEST_CACHE/$1/root/usr options=()
    if [ "$1" != "$(uname -m)" ]; then
        build=build/$1
        options=(CC="$1-linux-gnu-gcc" CPPFLAGS="-isystem $usr/include" LDFLAGS="-L$usr/lib/$1-linux-gnu")
    fi
    MAKEFLAGS='' make -s -C "$GUEST_ROOT" -j"$(nproc)" BUILD="$build" "${options[@]}" static >&2 &&
        echo "$GUEST_ROOT/$build/dotperf-record-static"
}

# download_libraries ARCH DIRECTORY: leaves all that dotperf is built with in DIRECTORY/root.
download_libraries() (
    # shellcheck source=tools/packages.sh
    source "$GUEST_ROOT/tools/packages.sh"
    apt=(-q -c "$2/apt/apt.conf")
    write_apt_configuration "$2/apt" "$(debian_architecture "$1")" && cd "$2" || exit
    apt-get "${apt[@]}" update || true
    mapfile -t wanted < <(printf '%s\n' "${BUILD_PACKAGES[@]}" | grep '^lib')
    mapfile -t packages < <(apt-get "${apt[@]}" --simulate --no-install-recommends install "${wanted[@]}" |
        awk '$1 == "Inst" && $2 ~ /^(lib|zlib|linux-libc)/ { print $2 }')
    apt-get "${apt[@]}" download "${packages[@]}" || exit
    for package in *.deb; do
        dpkg -x "$package" root || exit
    done
    find root -lname '/*' | while read -r link; do
        ln -sfnr "root$(readlink "$link")" "$link"
    done
)

# guest_dotperf ARCH DIRECTORY: builds the whole command for another architecture, and copies it and
# its libraries to the directory, which must become /opt/example.
guest_dotperf() {
    local cache build=build/$1-whole staging
    cache=$GUEST_CACHE/$1-libraries-$(cksum <"$GUEST_ROOT/tools/packages.sh" | cut -d" " -f1)
    local root=$cache/root
    local folders=("$root/lib/$1-linux-gnu" "$root/usr/lib/$1-linux-gnu" "$root/usr/lib")
    if [ ! -d "$root" ]; then
        mkdir -p "$cache" && staging=$(mktemp -d "$cache/staging.XXXXXX") && chmod 755 "$staging" || return
        ! download_libraries "$1" "$staging" >"$cache/fetch.log" 2>&1 || mv -T "$staging/root" "$root" || true
        rm -rf "$staging"
        [ -d "$root" ] || return "$GUEST_UNAVAILABLE"
    fi
    MAKEFLAGS='' make -s -C "$GUEST_ROOT" -j"$(nproc)" BUILD="$build" CC="$1-linux-gnu-gcc" CFLAGS=-O1 \
        CPPFLAGS="-idirafter $root/usr/include -idirafter $root/usr/include/$1-linux-gnu" \
        LDFLAGS="${folders[*]/#/-L} ${folders[*]/#/-Wl,-rpath-link,} -Wl,--sysroot=$root,--disable-new-dtags \
            -Wl,-rpath,/opt/example/lib,-dynamic-linker,/opt/example/lib/ld-linux-$1.so.1" "$build/dotperf" >&2 || return
    mkdir "$2/lib"
    cp "$GUEST_ROOT/$build/dotperf" "$2"
    copy_needed "$2/dotperf" "$2/lib" "${folders[@]}"
}

# copy_needed FILE DIRECTORY FOLDER...: copies the libraries that it loads, from those folders.
copy_needed() {
    local name
    for name in $(readelf -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
        [ ! -e "$2/$name" ] || continue
        cp "$(find "${@:3}" -maxdepth 1 -name "$name" -print -quit)" "$2/$name" || return
        copy_needed "$2/$name" "${@:2}" || return
    done
}
