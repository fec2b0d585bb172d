#!/usr/bin/env bats
# Go's compiler and BOLT, given our exports as docs/optimizers.md says.

load ../cli/helpers

GO=$ROOT/build/conda/go/bin/go
BOLT=/usr/lib/llvm-19/bin

setup_file() {
    cd "$ROOT" || return
    # shellcheck source=tools/packages.sh
    source tools/packages.sh
    install_conda go go-nocgo || echo "Going on without a new Go." >&2
    install_packages bolt-19 || echo "Going on without BOLT." >&2
    export GOCACHE=$BATS_FILE_TMPDIR/go GOTOOLCHAIN=local
}

need_new_go() {
    need_events
    [ -e "$ROOT/build/conda/go/installed" ] || skip "go from conda-forge is not installed"
    "$GO" telemetry off # or a child of it may outlive the test
    cp "$SOURCES/hot_call.go" .
}

# line_of TEXT FILE
line_of() {
    grep -nF -m1 "$1" "$2" | cut -d: -f1
}

# profile PROGRAM ARGUMENTS...: into cpu.pprof.
profile() {
    record --call-graph unwind -e cpu-clock:u -- "$@"
    dotperf export --format pprof -o cpu.pprof
}

@test "go build -pgo inlines the hot call, and not the cold one" {
    need_new_go
    run -0 "$GO" build -gcflags=-m -o plain hot_call.go
    contains "$output" "inlining call to step"
    lacks "$output" "inlining call to mix"
    profile ./plain
    run -0 "$GO" build -gcflags=-m -pgo=cpu.pprof -o optimized hot_call.go
    equal "$(grep 'inlining call to mix' <<<"$output" | cut -d: -f2)" "$(line_of 'the hot call' hot_call.go)"
    equal "$(./optimized 2>&1)" "$(./plain 2>&1)"
}

# Go lists each call as its caller, its callee, and its distance from the caller's first line.
@test "Go finds each call at its line, from DWARF and from a stripped program's table" {
    need_new_go
    local flags calls
    local step=$(($(line_of 'x = step(x)' hot_call.go) - $(line_of 'func main' hot_call.go)))
    local mix=$(($(line_of 'the hot call' hot_call.go) - $(line_of 'func step' hot_call.go)))
    for flags in "" "-s -w"; do
        "$GO" build -ldflags="$flags" -o plain hot_call.go
        profile ./plain
        calls=$("$GO" tool preprofile -i cpu.pprof | tr '\n' ' ')
        contains "$calls" " main.main main.step $step "
        contains "$calls" " main.step main.mix $mix "
    done
}

# This is the system's Go, as a new one would first compile its pprof.
@test "pprof shows the first lines of C functions, inlined or not" {
    need_events
    need go
    profile "$PROGRAMS/split" 200
    run -0 go tool pprof -raw cpu.pprof
    grep -E " work \S*split.c:[0-9:]+ s=$(line_of 'void work(' "$SOURCES/split.c")\b" <<<"$output"
    grep -E " spin \S*spin.h:[0-9:]+ s=$(line_of 'void spin(' "$SOURCES/spin.h")\b" <<<"$output"
}

@test "perf2bolt finds the hot function, and llvm-bolt moves it in a program that works" {
    need_perf
    need_mounts
    [ -x "$BOLT/perf2bolt" ] || skip "bolt-19 is not installed"
    gcc "${CFLAGS[@]}" -Wl,--emit-relocs -o split "$SOURCES/split.c"
    record -e cpu-clock:u -- ./split 300
    dotperf export --format perf -o perf.data
    traced "$BOLT/perf2bolt" -nl -p perf.data -o split.fdata split
    equal "$(awk 'NF == 4 { sum[$2] += $4 } END { for (name in sum) print sum[name], name }' split.fdata |
        sort -rn | awk 'NR == 1 { print $2 }')" hot
    "$BOLT/llvm-bolt" split -data split.fdata -o optimized -reorder-blocks=ext-tsp -reorder-functions=hfsort
    # Only functions with samples move to the new .text.
    run -0 objdump -t optimized
    grep -E ' \.text\s.* hot$' <<<"$output"
    grep -E ' \.bolt\.org\.text\s.* _start$' <<<"$output"
    ./optimized 10
    record --call-graph unwind -e cpu-clock:u -- ./optimized 200
    contains "$(dotperf fold --no-inline)" ";main;work;hot "
}
