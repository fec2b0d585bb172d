#!/usr/bin/env bats
# Recorded on an emulated aarch64 with pointer authentication, and analyzed here.

load ../cli/helpers
load guest

# cross NAME SOURCE [FLAGS]
cross() {
    aarch64-linux-gnu-gcc -D_GNU_SOURCE -I"$ROOT" -O1 -g -fno-builtin -fno-optimize-sibling-calls \
        -fomit-frame-pointer -mbranch-protection=standard -o "$FILES/$1" "${@:2}"
}

setup_file() {
    prepare_guest aarch64 || return 0
    local library shapes=$BATS_TEST_DIRNAME/shapes.c no_tables=(-fno-asynchronous-unwind-tables -fno-unwind-tables)
    for library in libc.so.6 ld-linux-aarch64.so.1; do
        cp "$(aarch64-linux-gnu-gcc -print-file-name=$library)" "$FILES"
    done
    cross recurse "$SOURCES/recurse.c" -static
    cross debug_frame "$SOURCES/recurse.c" -static "${no_tables[@]}"
    cross no_cfi "$SOURCES/recurse.c" -static "${no_tables[@]}" -g0 -fno-omit-frame-pointer
    cross no_cfi_shapes "$shapes" -static "${no_tables[@]}" -g0 -fno-omit-frame-pointer
    cross split "$SOURCES/split.c" -static -fno-omit-frame-pointer
    cross shapes "$shapes" -Wl,-rpath,/opt/example,-dynamic-linker,/opt/example/ld-linux-aarch64.so.1
    cross b_key "$shapes" -static -mbranch-protection=pac-ret+leaf+b-key
    cross leaves "$shapes" -static -fno-omit-frame-pointer
    guest_dotperf aarch64 "$FILES"
    boot_guest --arch aarch64 <<'END'
grep -qw paca /proc/cpuinfo
record() {
    dotperf-record --keep-objects=all -F 1000 -m 8M -o /out/"$@"
}
for program in recurse debug_frame no_cfi; do
    record $program -e cpu-clock:u --call-graph dwarf -- ./$program 20 300
done
for shape in signal clock stubs edges realigned; do
    record $shape -e cpu-clock:u --call-graph dwarf,16384 -- ./shapes $shape
done
record no_cfi_signal -e cpu-clock:u --call-graph dwarf,16384 -- ./no_cfi_shapes signal
record b_key -e cpu-clock:u --call-graph dwarf -- ./b_key edges
record cut -e cpu-clock:u --call-graph dwarf,512 -- ./recurse 200 300
record kernel -e raw_syscalls:sys_enter --call-graph dwarf -- ./recurse 3 50
record fp -e cpu-clock:u -g -- ./split 500
record fp_leaf -e cpu-clock:u -g -- ./leaves edges
record no_cfi_leaf -e cpu-clock:u --call-graph dwarf -- ./no_cfi_shapes edges
for shape in signal clock edges; do
    ./dotperf record --keep-objects=all -F 500 -m 8M -o /out/live_$shape -e cpu-clock:u \
        --call-graph unwind,16384 --keep-dumps all -- ./shapes $shape
done
record cycles -- ./split 500
END
}

START='_start;__libc_start_main[^;]*;[^;]+;main'

# stacks RECORDING FUNCTION PATTERN [LEAST]: every stack through the function matches the pattern,
# from just after the thread's name to the end, and there are enough of them.
stacks() {
    need_guest
    dotperf fold --weight samples -i "$OUT/$1" >folded
    grep -E ";($2)[; ]" folded >through || true
    if grep -vE "^[^;]+;$3 [0-9]+$" through ||
        (($(awk '{ n += $NF } END { print n + 0 }' through) < ${4:-50})); then
        printf 'wanted %s through %s in:\n' "$3" "$2"
        cat folded
        return 1
    fi
}

@test "signed return addresses unwind to the entry point" {
    stacks recurse bottom "$START(;descend){20};bottom(;.*)?"
    info_has '.arch == "aarch64" and .complete and .warnings == []' -i "$OUT/recurse"
}

@test "so they do with .debug_frame alone" {
    stacks debug_frame bottom "$START(;descend){20};bottom(;.*)?"
}

@test "code with no CFI is crossed by frame pointer" {
    stacks no_cfi bottom "$START(;descend){20};bottom(;.*)?"
}

@test "a signal handler leads back to the leaf that it interrupted" {
    stacks signal bottom "$START;await_signal;interrupted;__kernel_rt_sigreturn;handler;bottom(;.*)?"
}

@test "so does a handler with no CFI" {
    stacks no_cfi_signal bottom "$START;await_signal;interrupted;__kernel_rt_sigreturn;handler;bottom(;.*)?"
}

@test "the vdso leads back to its caller" {
    stacks clock __kernel_clock_gettime "$START;read_clock(;cpu_time_ns)?;[_a-z]*clock_gettime;__kernel_clock_gettime"
}

@test "a PLT stub leads back to its caller" {
    stacks stubs labs@plt "$START;call_stubs;labs@plt" 5
}

@test "leaves, prologues and epilogues have their callers, with either key" {
    local recording
    for recording in edges b_key; do
        stacks $recording 'brief|leaf' "$START;cross_edges;brief(;leaf)?"
        stacks $recording leaf "$START;cross_edges;brief;leaf" 1
    done
}

@test "a realigned frame of variable size is crossed" {
    stacks realigned bottom "$START;realigned;bottom(;.*)?"
}

@test "a stack that is deeper than the dump says so" {
    stacks cut bottom '\[truncated\](;descend){5,32};bottom(;.*)?'
    report_has 'warns("stacks-truncated")' -i "$OUT/cut"
}

@test "a kernel stack goes on into the user's" {
    local clock='[_a-z]*clock_gettime;__kernel_clock_gettime'
    stacks kernel bottom "$START(;descend){3};bottom;spin;cpu_time_ns;$clock;el0[^;]*;.*" 2
}

@test "frame pointers give stacks without signatures" {
    stacks fp hot "$START;work;hot(;.*)?"
}

@test "a leaf with no frame has its caller, under -g and without CFI" {
    stacks fp_leaf leaf "$START;cross_edges;brief;leaf" 1
    stacks no_cfi_leaf leaf "$START;cross_edges;brief;leaf" 1
}

@test "the recorder unwinds as the analyzer does" {
    stacks live_signal bottom "$START;await_signal;interrupted;__kernel_rt_sigreturn;handler;bottom(;.*)?" 20
    stacks live_edges 'brief|leaf' "$START;cross_edges;brief(;leaf)?" 20
    local shape
    for shape in signal clock edges; do
        cmp <(dotperf script -i "$OUT/live_$shape") <(dotperf script --from-dumps -i "$OUT/live_$shape")
    done
}

@test "the default event is the PMU's cycles" {
    need_guest
    report_has '.events[0].name == "cycles" and n(.symbol == "hot") > n(.symbol == "warm") and
        n(.symbol == "warm") > n(.symbol == "cold") and n(.symbol == "cold") > 0' -i "$OUT/cycles"
}
