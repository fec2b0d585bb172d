#!/usr/bin/env bats
# A recording is a file from a stranger, and the machine may fail at any moment.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

KEPT=$ROOT/tests/data/format1
KINDS=$ROOT/tests/data/kinds

script() {
    python3 -B "$ROOT/tests/cli/$1.py" "${@:2}"
}

# Within seconds, and except under a sanitizer, which reserves terabytes, in little memory.
capped() {
    if is_sanitized; then timeout 60 "$@"; else timeout 20 prlimit --as=400000000 "$@"; fi
}

@test "the fuzz targets take their seeds, and every input that once broke them" {
    script ../fuzz/seeds "$BIN" seeds
    local target
    shopt -s nullglob
    for target in "$BIN"/fuzzers/*; do
        (cd "$ROOT" && "$target" "$WORK/seeds/${target##*/}"/* "tests/fuzz/corpus/${target##*/}"/* >/dev/null 2>"$WORK/log") ||
            { tail -n 30 log && false; }
    done
}

@test "cut anywhere, a recording gives its answer, or part of it and a warning" {
    script cut "$KEPT/archive.tar"
    script cut "$KEPT/recording"
    script cut "$KEPT/stream"
    dotperf export --format perf -i "$KEPT/recording" -o perf.data
    script cut perf.data
    need_events
    record -z -g -e cpu-clock,page-faults -- "$PROGRAMS/split" 50
    script cut .perf
}

@test "so do a folder of segments and each further kind of recording" {
    script cut --few "$KEPT/folder" "$KINDS"/*/
}

need_injector() {
    need_root
    [ "$(uname -m)" = x86_64 ] || skip "the injector is for x86-64"
    ! is_sanitized || skip "a sanitizer makes system calls of its own"
    "$PROGRAMS/faulty" 0 0 0 true || skip "ptrace is forbidden here"
}

@test "whichever system call fails, the recorder ends, harms nothing and tells no lie" {
    need_injector
    script inject "$PROGRAMS" record -g >trials
    (($(<trials) > 100))
}

@test "so does a rotating recorder" {
    need_injector
    script inject "$PROGRAMS" rotate >trials
    (($(<trials) > 20))
}

@test "whichever file operation fails, a command or the library gives its answer, a warning or an error" {
    need_injector
    reads() {
        script inject "$PROGRAMS" read "$@" >trials
        (($(<trials) > 3))
    }
    reads dotperf fold -j1 -e off-cpu -i "$KINDS/sched"
    reads dotperf fold -j1 -e task-clock -i "$KINDS/groups"
    reads dotperf fold -j1 -i "$ROOT/tests/data/folded/noted.folded"
    cp -r "$KEPT/folder" joined
    rm -r joined/00000016-*
    reads dotperf fold -j1 -i "$WORK/joined"
    reads "$BIN/library/dump" samples "$KINDS/calls" jobs=1
}

@test "a second reader, written from the specification, gets the same counts" {
    agree() {
        equal "$(script second_reader "$1" | jq -c '{rows, lost}')" "$(dotperf report --json --no-children -s cpu -i "$1" 2>/dev/null |
            jq -c --argjson lost "$(dotperf info --json -i "$1" 2>/dev/null | jq .lost)" \
                '{rows: [.events[] | .name as $name | .rows[] | [$name, .cpu, .samples, .period]] | sort, lost: $lost}')"
    }
    agree "$KEPT/recording"
    agree "$KEPT/archive.tar"
    agree "$KEPT/stream"
    local kind
    for kind in unwound jitdump groups branches branch-calls memory; do
        agree "$KINDS/$kind"
    done
    synthesize grid big big
    agree big
    "$BIN/dotperf-generate" -o made --cpus 8 --processes 50 --samples 20000 -gz --lose 3 >/dev/null
    agree made
    need_events
    record -z -d -g -e cpu-clock,page-faults/period=2/ -- "$PROGRAMS/split" 50
    agree .perf
    rm .perf/summary
    agree .perf
}

@test "the second reader gets the same frames, branches, weights and intervals" {
    local kind pair
    for kind in unwound branch-calls; do
        script second_reader "$KINDS/$kind" | holds ".frames == $(dotperf script -F ip -i "$KINDS/$kind" | grep -c .)"
    done
    script second_reader "$KINDS/branches" | holds ".branches == $(dotperf script -F brstack -i "$KINDS/branches" | wc -w)"
    script second_reader "$KINDS/memory" | holds ".weight == $(dotperf script -F weight -i "$KINDS/memory" | jq -s add)"
    for pair in sched,off-cpu syscalls,syscall locks,kernel-lock calls,call:./kinds:nap; do
        equal "$(script second_reader "$KINDS/${pair%,*}" | jq -c '.intervals[]')" \
            "$(dotperf latency --json -e "${pair#*,}" -i "$KINDS/${pair%,*}" | jq -c '.events[0].rows | [(map(.count), map(.total_ns)) | add]')"
    done
}

@test "a recorded path that is a FIFO, a device or a huge sparse file blocks and exhausts nothing" {
    mkfifo fifo
    truncate -s 1T sparse
    cp "$PROGRAMS/split" padded
    truncate -s 1T padded
    local path view
    for path in "$WORK/fifo" /dev/zero /dev/tty "$WORK/sparse" "$WORK/padded" "$WORK"; do
        rm -rf .perf
        synthesize "program:$path:0x1200" .perf
        for view in "report -s srcline" annotate "archive -o out.tar"; do
            # shellcheck disable=SC2086
            capped dotperf $view --symfs / >/dev/null
        done
    done
}

@test "past each limit, the refusal is quick and small" {
    past() {
        rm -rf copy
        cp -r "$KEPT/recording" copy
        mkdir -p "$(dirname "copy/$1")"
        "${@:3}"
        run "-$2" capped dotperf report -i copy
    }
    local file
    for file in features evlist; do
        past $file 1 truncate -s 1T copy/$file
        contains "$output" "limit of 16 MiB"
    done
    for file in cmdline summary manifest hotplug objects/index objects/missed ring_buffers/cpu1/{ids,raw.index} \
        kernel/{kallsyms,modules} jit/perf-1.map ring_buffers/cpu1/{raw,sideband}.trace; do
        past "$file" 0 truncate -s 1T "copy/$file"
    done
    past features 1 sh -c 'yes [ | head -n 100000 >copy/features'
    past features 1 sed -i 's/"cpu": 1/"cpu": 65536/' copy/features
    past evlist 1 sh -c "jq '.events = [range(4097) as \$n | .events[0]]' '$KEPT/recording/evlist' >copy/evlist"
    contains "$output" 4096
}

@test "a file that shrinks while it is read, a closed pipe and a full disk each end properly" {
    "$BIN/dotperf-generate" -o big --cpus 2 --processes 10 --samples 400000 -g >/dev/null
    local view
    for view in script fold "report -g" "export --format perf -o -" "html -o -"; do
        # shellcheck disable=SC2086
        dotperf $view -i big 2>errors | head -c 1 >/dev/null
        equal "${PIPESTATUS[0]} $(cat errors)" "141 "
    done
    for view in script fold report info annotate "diff -i big" "flame -o -" "html -o -" "archive -o -" \
        "export --format perf -o -" "export --format pprof -o -" verify; do
        run -1 sh -c "dotperf $view -i big >/dev/full"
        contains "$output" "No space left on device"
    done
    for view in list --help "report --help" "probe --funcs" --version; do
        run -1 sh -c "dotperf $view >/dev/full"
    done
    dotperf script -i big 2>errors | { read -r _ && truncate -s 1000 big/ring_buffers/*/raw.trace && cat >/dev/null; }
    equal "${PIPESTATUS[0]}" 1
    contains "$(cat errors)" "while it was being read"
}

@test "a FIFO in place of a split DWARF file is not opened" {
    need_events
    cc "${CFLAGS[@]}" -gsplit-dwarf -o inlined "$SOURCES/inlined.c"
    record -g -e cpu-clock:u -- ./inlined
    local part=(*.dwo)
    rm "${part[0]}"
    mkfifo "${part[0]}"
    run -0 capped dotperf report
    contains "$output" "its split DWARF file"
}

@test "a tracepoint format that divides by zero ends in a message" {
    need_mounts
    traced dotperf record -q -e syscalls:sys_enter_close -- "$PROGRAMS/counts" 1
    sed -i 's|^print fmt.*|print fmt: "%d", REC->fd / (REC->fd - REC->fd)|' .perf/kernel/tracing/events/*/*/format
    run dotperf script
    ((status == 0)) || contains "$status $output" "1 dotperf: a tracepoint's format"
    dotperf script -F -trace >/dev/null
}
