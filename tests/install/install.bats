#!/usr/bin/env bats
# Installing it, and using it away from the checkout.
# shellcheck disable=SC2154 # bats sets $stderr

load ../cli/helpers

# works_in PREFIX: with nothing else of ours in reach.
works_in() {
    export PATH=$1/bin:/usr/bin:/bin
    cp "$PROGRAMS/split" .
    [[ $(dotperf --version) =~ ^dotperf\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
    equal "$(command -v dotperf)" "$1/bin/dotperf"
    record -g -- ./split 200
    report_has 'n(.symbol == "hot") > total / 2'
    dotperf html
    grep -q "class HeatMap" profile.html
}

# links_in LIBDIR: the manual's example, on the recording that works_in made. Its own names are not ours.
links_in() {
    need pkg-config
    export PKG_CONFIG_PATH=$1/pkgconfig
    # shellcheck disable=SC2016
    sed -n '/^```c$/,/^```$/p' "$ROOT/docs/library.md" | grep -v '^```' >heaviest.c
    echo 'int failed, error_new, xmalloc, out_of_memory;' >>heaviest.c
    local shared static program
    eval "shared=($(pkg-config --cflags --libs dotperf)) static=($(pkg-config --static --cflags --libs dotperf))"
    cc -std=c99 -Wall -Wextra -Werror heaviest.c "${shared[@]}" -Wl,-rpath,"$1" -o shared
    cc heaviest.c "${static[@]/#-ldotperf/-l:libdotperf.a}" -o static
    contains "$(ldd shared)" "$1/libdotperf.so.1"
    lacks "$(ldd static)" libdotperf
    for program in shared static; do
        run -0 "./$program"
        equal "${lines[0]}" "$(dotperf report --json --no-children -s symbol | jq '.events[0].rows[0].samples') samples in hot"
        contains "$output" "#0 "
    done
    equal "dotperf $(pkg-config --modversion dotperf)" "$(dotperf --version)"
}

@test "the Debian package installs, works and goes" {
    need_events
    need dpkg-deb dpkg-shlibdeps
    make -s -C "$ROOT" deb >/dev/null
    mkdir -p root/var/lib/dpkg
    local dpkg=(env PATH="$PATH:/usr/sbin:/sbin" dpkg --root="$WORK/root" --log=/dev/null "--force-depends,not-root")
    "${dpkg[@]}" -i "$ROOT"/build/dotperf_*.deb 2>/dev/null
    contains "$("${dpkg[@]}" -s dotperf)" libdw1
    works_in "$WORK/root/usr"
    contains "$(cat root/usr/lib/systemd/system/dotperf.service)" 'ExecStart="/usr/bin/dotperf" record'
    [ ! -e root/etc/systemd ]
    contains "$(cat root/var/lib/dpkg/info/dotperf.triggers)" ldconfig
    contains "$(cat root/var/lib/dpkg/info/dotperf.shlibs)" "libdotperf 1 dotperf"
    PKG_CONFIG_SYSROOT_DIR=$WORK/root PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1 \
        links_in "$WORK/root/usr/lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)"
    "${dpkg[@]}" -r dotperf
    [ ! -e root/usr/bin/dotperf ]
}

@test "a clone builds, installs under any prefix, works without its sources, and uninstalls" {
    need_events
    git -C "$ROOT" cat-file -e HEAD:./Makefile 2>/dev/null || skip "this is not a git checkout"
    local places=(PREFIX="$WORK/stage/my tools" LIBDIR="$WORK/stage/my tools/lib64")
    git clone -q "file://$ROOT" clone
    make -s -C clone -j"$(nproc)" CFLAGS=-O0 install "${places[@]}"
    mv clone away
    works_in "$WORK/stage/my tools"
    links_in "$WORK/stage/my tools/lib64"
    make -s -C away uninstall "${places[@]}"
    equal "$(find stage ! -type d)" ""
}

@test "each command has a manual page, with all its options and no complaint from man" {
    need man
    "$ROOT/tools/manual" "$BIN/dotperf" man
    local page command option
    for page in man/*.1; do
        run --separate-stderr env MANWIDTH=200 LC_ALL=C man --warnings -l "$page"
        equal "$stderr" ""
        command=$(basename "$page" .1 | sed -E 's/-/ /; s/(sched|lock|mem)-/\1 /')
        for option in $($command --help | grep -oE -- '--[a-z-]+'); do
            contains "$output" "$option"
        done
    done
    equal "$(find man -name 'dotperf-*' | wc -l)" "$(cat man/*.1 | grep -c '^.BR dotperf\\-')"
}

# completes SHELL SETUP: as the Tab key shows it.
completes() {
    need tmux "${1%% *}"
    need_events
    local screen=(tmux -S "$WORK/tmux" -f /dev/null) pair
    "${screen[@]}" new-session -d -x 200 "HOME=$WORK exec $1"
    STARTED+=("$("${screen[@]}" display -p '#{pid}')")
    "${screen[@]}" send-keys "$2" Enter
    has_line() {
        "${screen[@]}" capture-pane -p | grep -qF -- "$1"
    }
    touch unique.tar
    for pair in "ann|annotate" "report --no-chi|report --no-children" "record --off|record --off-cpu" \
        "stat -e cs,minor-f|stat -e cs,minor-faults" "export --format=pp|export --format=pprof" \
        "report -s comm,srcl|report -s comm,srcline" "report -i uniq|report -i unique.tar"; do
        "${screen[@]}" send-keys C-u "dotperf ${pair%|*}" Tab
        eventually has_line "dotperf ${pair#*|}"
    done
}

@test "bash completes commands, options, values, events and files" {
    completes "bash --norc" "source '$ROOT/completion/dotperf.bash'"
}

@test "so does zsh" {
    completes "zsh -f" "bindkey -e; fpath+=('$ROOT/completion'); autoload -U compinit; compinit -uD"
}
