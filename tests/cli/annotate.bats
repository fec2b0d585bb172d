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
    [[ $output =~ bl\ +#?0x[0-9a-f]+\ \<hot\> ]]
}

# listing_of FUNCTION [OPTIONS]: "ADDRESS: TEXT" lines of a function in ./program, which is not run.
listing_of() {
    local address first
    address=0x$(nm program | awk -v name="$1" '$3 == name { print $1 }')
    first=$(readelf -lW program | awk '$1 == "LOAD" { print $3; exit }')
    rm -rf .perf
    synthesize "program:$WORK/program:$((address - first))" .perf
    dotperf annotate --symfs / "${@:2}" | sed -nE 's/^ +([0-9.]+% +)?([0-9a-f]+:) +/\2 /p' | tr -s ' '
}

# assemble COMPILER LINE...: ./program has them as the function `code`.
assemble() {
    printf '%s\n' .globl\ code '.type code, %function' code: "${@:2}" '.size code, . - code' >code.s
    "$1" -nostdlib -static -Wl,-e,code,--build-id -o program code.s
}

# Every address, and each vector instruction's registers and name. objdump has names of its own for comparisons.
essentials() {
    awk '{ line = $1 } $2 ~ /^[vk]/ {
        if ($2 !~ /^vp?cmp/) line = line " " $2
        for (rest = $0; match(rest, /%[a-z0-9]+/); rest = substr(rest, RSTART + RLENGTH))
            line = line " " substr(rest, RSTART, RLENGTH)
    } { print line }'
}

@test "the C library's AVX-512 functions are read as objdump reads them" {
    [ "$(uname -m)" = x86_64 ] || skip "it is about x86-64"
    cc "${CFLAGS[@]}" -static -o program "$SOURCES/split.c"
    local name start size
    for name in __memcmp_evex_movbe __strlen_evex __strchr_evex __memmove_avx512_no_vzeroupper; do
        listing_of $name | essentials >ours
        read -r start size _ < <(nm -S program | grep " $name$")
        objdump -d --no-show-raw-insn --start-address="0x$start" --stop-address=$((0x$start + 0x$size)) program |
            grep -E '^ +[0-9a-f]+:' | essentials >theirs
        grep -qE '%k[0-7]|%zmm' ours
        diff ours theirs
    done
}

@test "newer x86 instructions are not taken for the older ones that they resemble" {
    [ "$(uname -m)" = x86_64 ] || skip "it is about x86-64"
    local code=('rdpid %rax' 'incsspq %rax' 'kmovd %k1, %eax' 'vmovdqu8 %zmm1, -0x40(%rdi) {%k2}'
        'vaddps 0x40(%rax,%rbx,4) {1to16}, %zmm2, %zmm3 {%k1} {z}' 'vcvtpd2psy (%rax), %xmm18' 'movzbl (%rsi, %rax), %ecx')
    assemble cc "${code[@]}"
    equal "$(listing_of code | cut -d ' ' -f 2-)" "$(printf '%s\n' "${code[@]}")"
    contains "$(listing_of code -M intel)" "vmovdqu8 zmmword ptr [rdi-0x40] {k2}, zmm1"
}

@test "after an unknown x86 instruction come bytes, up to a place where one is known to begin" {
    [ "$(uname -m)" = x86_64 ] || skip "it is about x86-64"
    # No instruction begins with 0x06. The rest would read as sti, rep insl and nop.
    assemble cc 'je 1f' '.byte 0x06, 0xfb, 0xf3, 0x6d' '.fill 6, 1, 0x90' '1: hlt' '.byte 0x06, 0xfb'
    equal "$(listing_of code | cut -d ' ' -f 2- | tail -n +2)" $'.byte 06fbf36d90909090\n.byte 9090\nhlt\n.byte 06fb'
}

@test "an unknown aarch64 instruction is four bytes" {
    need aarch64-linux-gnu-gcc
    assemble aarch64-linux-gnu-gcc nop '.inst 0xffffffff' ret
    equal "$(listing_of code | cut -d ' ' -f 2-)" $'nop\n.byte ffffffff\nret'
}

@test "counts and whole paths can be added" {
    record_inlined
    run -0 --separate-stderr dotperf annotate -n --show-total-period -P outer
    contains "$output" "/inlined.c:7"
    equal "$(awk '$4 ~ /^[0-9a-f]+:$/ && $1 ~ /%$/ { n += $2; period += $3 } END { printf "%d %.0f", n, period }' <<<"$output")" \
        "$(dotperf script -F period,sym --no-inline -G 2>/dev/null | awk '$2 == "outer" { n++; period += $1 } END { printf "%d %.0f", n, period }')"
    run -2 dotperf annotate -n --group
}
