#!/usr/bin/env bats
# USDT markers, and the arguments and results of functions, as fields with known values.
# shellcheck disable=SC2016,SC2154 # $params is for dotperf; bats sets $stderr

load helpers

need_markers() {
    cc -E -x c - <<<'#include <sys/sdt.h>' >/dev/null 2>&1 || skip "sys/sdt.h is not installed"
}

# build COMPILER OPTION...
build() {
    need_markers
    "$@" -o marked "$SOURCES/marked.c"
}

# fields EVENT...: records ./marked, and prints each hit's fields on a line.
fields() {
    local events
    events=$(IFS=, && echo "$*")
    traced dotperf record -q -e "$events" -- ./marked >/dev/null
    dotperf script -F trace | sed -E 's/^ *\([^)]*\) *//; s/ *$//'
}

# note PROVIDER NAME ARGUMENTS: a marker, in assembly.
note() {
    printf '1: nop\n.pushsection .note.stapsdt,"","note"\n.balign 4\n.4byte 8, 3f-2f, 3\n.asciz "stapsdt"\n'
    printf '2: .8byte 1b, 0, 0\n.asciz "%s", "%s", "%s"\n3: .balign 4\n.popsection\n' "$@"
}

@test "a marker is hit at all its places, with arguments from registers, memory, variables and constants" {
    need_uprobes
    local options
    for options in -O0 -O2 "-O2 -no-pie"; do
        # shellcheck disable=SC2086
        build cc $options
        equal "$(fields 'sdt_shop:order arg1 arg2 arg3:string' sdt_shop:stock)" \
            $'arg1=-3 arg2=-40 arg3="tea"\narg1=-2 arg2=7 arg3="tea"\narg1=-40'
    done
    report_has '.events[0].name == "sdt_shop:order arg1 arg2 arg3:string" and total == 2'
}

@test "an argument that cannot be fetched is left out with a warning, or refused if it was named" {
    need_uprobes
    build cc -O2
    run --separate-stderr fields sdt_shop:price
    equal "$output" arg2=4294967295
    contains "$stderr" "arg1 of sdt_shop:price is left out"
    run -125 dotperf stat -e 'sdt_shop:price arg1' ./marked
    contains "$output" "not an integer"
    run -125 dotperf stat -e 'sdt_shop:order arg1:s64' ./marked
    contains "$output" narrower
    run -125 dotperf stat -e sdt_shop:oder ./marked
    contains "$output" "did you mean sdt_shop:order"
}

@test "a semaphore is raised in a command and in a running process, and lowered afterwards" {
    need_uprobes
    build cc -O2
    equal "$(./marked)" ""
    equal "$(dotperf stat -x, -o counts -e sdt_shop:guarded ./marked) $(cut -d, -f1 counts)" "guarded 1"
    start stdbuf -oL ./marked forever >said
    eventually grep -q marked "/proc/$LAST/maps"
    dotperf stat -x, -o counts -e sdt_shop:guarded -p "$LAST" --duration 0.2
    [ "$(cut -d, -f1 counts)" -gt 0 ]
    sleep 0.1
    cp said earlier
    sleep 0.1
    cmp said earlier
}

@test "a marker is found in the command's libraries, all of them, or in the file that is named" {
    need_uprobes
    need_markers
    local name
    for name in one two; do
        cc -shared -fPIC -o "lib$name.so" -x c - <<<"#include <sys/sdt.h>
            void $name(void) { STAP_PROBE1(own, tick, ${#name}); }"
    done
    cc -o marked -x c - -L. -lone -ltwo -Wl,-rpath,"$PWD" <<<'void one(void), two(void); int main(void) { one(); two(); two(); }'
    equal "$(fields sdt_own:tick | paste -sd' ')" "arg1=3 arg1=3 arg1=3"
    equal "$(fields sdt_own:tick@libone)" arg1=3
    dotperf stat -x, -o counts -e sdt_own:tick@./libtwo.so -- sh -c ./marked
    equal "$(cut -d, -f1 counts)" 2
    run -125 dotperf stat -e sdt_own:tick -- sh -c ./marked
    contains "$output" "sdt_PROVIDER:NAME@BINARY"
}

@test "probe and list show markers, and only the fields that can be fetched" {
    build cc -O2
    equal "$(dotperf probe -x ./marked --markers '*[rk]' | tr -s ' ')" \
        $'sdt_shop:order 2 places arg1:s8 arg2:s32 arg3:u64\nsdt_shop:stock 1 place arg1:s32'
    dotperf list -x ./marked --json | holds '[.events[] | select(.kind == "marker")] | length == 4'
    run -1 dotperf probe -x "$PROGRAMS/split" --markers
    contains "$output" "has no markers"
}

@test "operands are read in the syntax of x86-64, and a marker's name stays text" {
    [ "$(uname -m)" = x86_64 ] || skip "it needs x86-64"
    {
        note a b '1@%ah 1@%sil 8@%eax 4@(%rax,%rdx,4) -2@%r9w 8@%xmm0 4@absent(%rip) 8@%fs:16 4@-8(%rbp) 4@(%eax)'
        note a 'c\033[2J' '4@%eax\nx'
    } | cc -shared -nostdlib -o odd.so -x assembler -
    run dotperf probe -x ./odd.so --markers
    equal "$(tr -s ' ' <<<"${lines[0]}")" "sdt_a:b 1 place arg2:u8 arg5:s16 arg9:u32"
    lacks "$output" $'\033'
    [[ ${lines[1]} == *"1 place" ]]
}

@test "operands are read in the syntax of aarch64" {
    need aarch64-linux-gnu-gcc
    note a b '-4@x1 8@[sp, 24] 4@[x0, x1] -2@[x29] 1@5 8@v0 4@w30 8@w3 -4@[x2,#-8] 4@[x0, #:lo12:v]' |
        aarch64-linux-gnu-gcc -shared -nostdlib -o arm.so -x assembler -
    equal "$(dotperf probe -x ./arm.so --markers | tr -s ' ')" "sdt_a:b 1 place arg1:s32 arg2:u64 arg4:s16 arg5:u8 arg7:u32 arg9:s32"
}

@test "parameters and results have their names, widths and signs, at any optimization" {
    need_uprobes
    need gcc clang
    local compiler
    for compiler in "gcc -O0" "gcc -O2" "clang -O0" "clang -O2" "gcc -O2 -gdwarf-4"; do
        # shellcheck disable=SC2086
        build $compiler -g
        run --separate-stderr fields 'uprobe:./marked:mixed $params' 'uretprobe:./marked:mixed $retval'
        equal "$compiler $(sed -E 's/=0x[0-9a-f]+//' <<<"${lines[0]}")" \
            "$compiler tiny=-3 small=65535 negative=-300 flag=1 color=200 label huge=18446744073709551612 stacked=-6"
        equal "${lines[1]}" retval=-301
        contains "$stderr" "ratio of mixed is left out"
    done
    equal "$(fields 'uprobe:./marked:mixed label:string arg4' 'uprobe:./marked:after_pair last' uretprobe:./marked:mixed)" \
        $'label="tea" arg4=-300\n\nlast=9'
}

@test "an inlined call has its arguments, and one whose place is in doubt is refused" {
    need_uprobes
    need gcc
    build gcc -g -O2
    equal "$(fields 'uprobe:./marked:folded number')" $'number=3\nnumber=11'
    build gcc -g -O0
    refused() {
        run ! dotperf stat -e "$1" ./marked
        contains "$output" "$2"
    }
    refused 'uprobe:./marked:after_pair last' "may have moved it"
    refused 'uprobe:./marked:mixed negativ' "did you mean negative"
    refused 'uprobe:./marked:mixed tiny:s7' "is not a field's type"
    refused 'uretprobe:./marked:mixed tiny' 'only $retval'
    refused 'uretprobe:./marked:mark $retval' "returns nothing"
}

@test "without debug information, arguments go by number" {
    need_uprobes
    build cc -O2
    equal "$(fields 'uprobe:./marked:mixed arg3:s32 arg7 arg8:s64' 'uretprobe:./marked:mixed retval:s16')" \
        $'arg3=-300 arg7=0xfffffffffffffffc arg8=-6\nretval=-301'
    run -125 dotperf stat -e 'uprobe:./marked:mixed tiny' ./marked
    contains "$output" "no debug information"
}

@test "dotperf-record takes fields with offsets, and nothing that would be another command" {
    need_uprobes
    build cc -O2 -fPIE -pie
    local offset
    offset=0x$(nm marked | awk '$3 == "mixed" { print $1 }')
    dotperf-record -q -e "uprobe:./marked:${offset}[seven=\\7:u8]=mine" ./marked
    [[ $(dotperf script -F event,trace) =~ mine:.*seven=7 ]]
    run -2 dotperf-record -e "uprobe:./marked:${offset}[a=\\7"$'\n'"b]" ./marked
    contains "$output" "write fields as"
}
