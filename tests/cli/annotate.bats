#!/usr/bin/env bats
# annotate: shares by line and instruction, and what it says when it lacks something.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

record_inlined() {
    need_events
    cp "$SOURCES"/{inlined.c,spin.h} .
    touch -d '1 minute ago' inlined.c spin.h
    cc "${CFLAGS[@]}" "$@" -o inlined inlined.c
    record -e cpu-clock:u -- ./inlined
}

@test "the hottest line comes first, the shares add up, and calls are named" {
    record_inlined
    run --separate-stderr dotperf annotate
    contains "${lines[0]}" "# outer in $WORK/inlined: "
    [[ ${lines[3]} =~ ^\ +(9[0-9]|100)\.[0-9]+%\ \ inlined.c:7\ \(in\ inner\)\ \ __asm__.*HOT ]]
    contains "$output" "<clock_gettime@plt>"
    equal "$(awk '$2 ~ /^[0-9a-f]+:$/ { sum += $1 } END { print (sum > 98 && sum < 102) }' <<<"$output")" 1
    equal "$(dotperf annotate outer --stdio)" "$output"
    equal "$(grep -cE '^ +([0-9.]+% +)?[0-9a-f]+: ' <<<"$output")" \
        "$(objdump -d --no-show-raw-insn --disassemble=outer inlined | grep -cE '^ +[0-9a-f]+:')"
}

@test "a call through the GOT is named, in either syntax" {
    [ "$(uname -m)" = x86_64 ] || skip "it is about x86-64"
    record_inlined -fno-plt
    [[ $(dotperf annotate) =~ callq\ +\*0x[0-9a-f]+\(%rip\)\ \<clock_gettime\> ]]
    [[ $(dotperf annotate -M intel) =~ call\ +qword\ ptr\ \[rip\ \+\ 0x[0-9a-f]+\]\ \<clock_gettime\> ]]
}

@test "it says when the source is newer than the binary, or missing" {
    record_inlined
    dotperf archive -q --sources -o with.tar
    dotperf archive -q -o without.tar
    dotperf archive -q --objects=symbols -o small.tar
    lacks "$(dotperf annotate)" "newer"
    touch -d '1 minute' inlined.c
    contains "$(dotperf annotate)" "inlined.c is newer than the binary"
    rm inlined.c
    run dotperf annotate
    contains "$output" "the source is missing"
    contains "$output" "inlined.c:7 (in inner)"
    rm inlined
    contains "$(dotperf annotate -i with.tar)" "/* HOT */"
    contains "$(dotperf annotate -i without.tar)" "pack it with --sources"
    contains "$(dotperf annotate -i small.tar)" "--objects=full"
}

@test "a stripped function has instructions, the kernel only offsets, and a wrong name a suggestion" {
    record_inlined -s
    run dotperf annotate
    contains "$output" "no source lines"
    contains "$output" "nop"
    synthesize before made
    contains "$(dotperf annotate -i made steady)" " 100.00%  +0x0"
    run -1 dotperf annotate -i made stedy
    contains "$output" "did you mean steady"
}

@test "another architecture's code is read as that" {
    need aarch64-linux-gnu-gcc
    aarch64-linux-gnu-gcc "${CFLAGS[@]}" -o foreign "$SOURCES/split.c"
    synthesize "program:$WORK/foreign:0x$(aarch64-linux-gnu-nm foreign | awk '$3 == "work" { print $1 }')" .perf
    run dotperf annotate work --symfs /
    [[ $output =~ 100.00%\ +[0-9a-f]+:\ +stp\ +x29,\ x30 ]]
    [[ $output =~ bl\ +#0x[0-9a-f]+\ \<hot\> ]]
}
