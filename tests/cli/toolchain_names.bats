#!/usr/bin/env bats
# Names and lines in what linkers drop, fold, strip and pack.

load helpers

profile() {
    need_events
    record -g -e cpu-clock:u --keep-objects=none -- "$@"
}

# line_of FILE MARK
line_of() {
    echo "$1:$(grep -n " $2\b[ */]*$" "$SOURCES/$1" | cut -d: -f1)"
}

# The dropped functions are long enough to reach from address 0 over all the live code.
write_dropped() {
    cat >dropped.h <<'END'
static inline __attribute__((always_inline)) void ghost(void) { __asm__ volatile(".rept 40; nop; .endr"); }
#define TEN(code) code code code code code code code code code code
#define UNUSED(name) __attribute__((section(".text.unused"))) void name(void) { TEN(TEN(ghost(); ghost(); ghost();)) }
__attribute__((section(".text.unused"))) void tiny_unused(void) {}
UNUSED(first_unused)
UNUSED(second_unused)
END
    printf '#include "%s"\n#include "dropped.h"\n' "$SOURCES/inlined.c" >both.c
}

@test "code that the linker dropped lends no line, inlined frame or probe to live code" {
    need clang ld.gold ld.lld mold
    write_dropped
    hot=$(line_of inlined.c HOT)
    for build in 'cc -gdwarf-5' 'clang -gdwarf-4'; do
        $build "${CFLAGS[@]}" -fPIE -ffunction-sections -c both.c
        for linker in bfd gold lld mold 'lld -Wl,-z,dead-reloc-in-nonalloc=.debug_*=0xffffffffffffffff'; do
            echo "$build, $linker"
            read -ra flags <<<"-fuse-ld=$linker"
            cc -pie "${flags[@]}" -Wl,--gc-sections -o both both.o
            lacks "$(nm both)" unused
            profile ./both
            stacks_are 90 ';main;outer;between;inner$'
            report_has "n(.srcline == \"$hot\") > total * 0.9 and under(.srcline | test(\"dropped\")) == 0" -s srcline
            lacks "$(dotperf probe -x both --funcs)" ghost
        done
    done
    lacks "$(dotperf annotate outer)" dropped.h
}

# is_folded WORDS: the warning names both twins, and ends its list so.
is_folded() {
    report_has "any(.warnings[]; .code == \"code-folded\" and (.message | test(\"folded.*: idle .* may be worker$1\")))"
}

@test "functions that were folded into one are named in a warning" {
    need ld.gold ld.lld mold
    for linkage in -DGLOBAL -DLOCAL; do
        cc "${CFLAGS[@]}" "$linkage" -ffunction-sections -c "$SOURCES/twins.c"
        for linker in gold lld mold; do
            echo "$linkage, $linker"
            cc -fuse-ld=$linker -Wl,--icf=all,--build-id -o twins twins.o
            profile ./twins
            is_folded ';'
        done
    done
    strip --strip-debug twins
    is_folded ', unless that is only an alias;'
    gcc "${CFLAGS[@]}" -DLOCAL -fipa-icf -o twins "$SOURCES/twins.c"
    profile ./twins
    is_folded ';'
    g++ -O1 -ffunction-sections -fuse-ld=lld -Wl,--icf=all -o twins -x c++ "$SOURCES/twins.c"
    profile ./twins
    is_folded ';'
}

@test "a probe on a folded function warns that it counts the other too" {
    need ld.lld
    need_mounts
    cc "${CFLAGS[@]}" -ffunction-sections -fuse-ld=lld -Wl,--icf=all -o twins "$SOURCES/twins.c"
    run -0 traced dotperf stat -e uprobe:./twins:idle -- ./twins
    contains "$output" "idle may be worker"
}

@test "aliases and the variants of a constructor are not called folded" {
    need ld.gold ld.lld g++
    for build in '-DLOCAL -fuse-ld=bfd' '-fuse-ld=gold -Wl,--icf=all' '-fuse-ld=lld -Wl,--icf=all'; do
        # shellcheck disable=SC2086
        cc "${CFLAGS[@]}" -DALIAS $build -o twins "$SOURCES/twins.c"
        profile ./twins
        report_has 'n(.symbol == "idle" or .symbol == "worker") > total * 0.9 and (warns("code-folded") | not)'
    done
    # As in a C library without its DWARF.
    cc -O1 -DALIAS -DLOCAL -o twins "$SOURCES/twins.c" -include <(echo 'static void __inner(void) __attribute__((alias("worker"), used));')
    profile ./twins
    report_has 'n(.symbol == "idle") > total * 0.9 and (warns("code-folded") | not)'
    printf '#include "%s"\nstruct Slow { Slow(); };\n__attribute__((noinline)) Slow::Slow() { spin(60); }\nint main() { Slow(); }\n' \
        "$SOURCES/spin.h" >slow.cc
    g++ -O1 -fuse-ld=lld -Wl,--icf=all -o slow slow.cc
    profile ./slow
    report_has 'n(.symbol == "Slow::Slow") > total * 0.9 and (warns("code-folded") | not)'
}

has_go_names() {
    stacks_are 50 ';main\.outer;main\.between;main\.inner$' "$@"
    report_has "n(.srcline == \"$(line_of inlined.go HOT)\") > total * 0.5 and (warns(\"unresolved\") | not)" -s srcline "$@"
    [[ $(dotperf script -F ip,sym,srcline "$@") =~ main.between\ \(inlined\)[[:space:]]+$(line_of inlined.go 'CALLS INNER')[[:space:]]+[0-9a-f]+\ main.outer[[:space:]]+$(line_of inlined.go 'CALLS BETWEEN') ]]
}

@test "stripped Go has names, lines and inlined frames, also in an archive" {
    need go
    export GOCACHE=${GOCACHE:-$WORK/cache} GOFLAGS=-buildvcs=false
    for linking in -linkmode=external -linkmode=internal; do
        # This build-id is in no segment, as in every program of Go 1.24 and later.
        CGO_ENABLED=1 go build -ldflags "-s -w -B 0x0123456789abcdef $linking" -o inlined "$SOURCES/inlined.go"
        profile ./inlined
        has_go_names
    done
    contains "$(dotperf probe -x inlined --funcs)" main.outer
    dotperf archive --objects=symbols -o small.tar
    rm inlined
    has_go_names -i small.tar
}

@test "inlined methods without linkage have their scopes" {
    need g++
    g++ "${CFLAGS[@]}" -o scopes "$SOURCES/scopes.cc"
    profile ./scopes
    stacks_are 35 ';run;\(anonymous namespace\)::Reader::step;spin$'
    stacks_are 35 ';run;\(anonymous namespace\)::disk::Writer::step;spin$'
}

drop_section_headers() {
    python3 -c 'import sys
with open(sys.argv[1], "r+b") as file:
    for offset, size in (40, 8), (60, 4):
        file.seek(offset)
        file.write(bytes(size))' "$1"
}

@test "a program without section headers has its exported names, and is unwound" {
    need_events
    for form in gnu/unwind sysv/dwarf; do
        cc -D_GNU_SOURCE -O1 -fomit-frame-pointer -rdynamic -Wl,--build-id,--hash-style="${form%/*}" -o twins "$SOURCES/twins.c"
        drop_section_headers twins
        record --call-graph "${form#*/}" -e cpu-clock:u --keep-objects=none -- ./twins
        stacks_are 90 ';_start;.*;main;worker$'
    done
    dotperf archive --objects=symbols -o small.tar
    rm twins
    stacks_are 90 ';_start;.*;main;worker$' -i small.tar
}

@test "libraries that are mapped from inside one zip have their own names, and are unwound" {
    need_events
    for name in left right; do
        echo "void $name(void) { for (volatile int i = 0; i < 1000000; i++); }" >$name.c
        cc -O1 -g -fomit-frame-pointer -shared -fPIC -o $name.so $name.c
    done
    mapfile -t places < <(python3 -c 'import mmap, pathlib, struct, subprocess, zipfile
with zipfile.ZipFile("bundle.zip", "w") as bundle:
    for name in "left", "right":
        member, contents = zipfile.ZipInfo(name), pathlib.Path(name + ".so").read_bytes()
        padding = -(bundle.fp.tell() + 34 + len(name)) % mmap.PAGESIZE
        member.extra = struct.pack("<HH", 0xCAFE, padding) + bytes(padding)
        bundle.writestr(member, contents)
        symbols = subprocess.check_output(["nm", name + ".so"], text=True).split()
        print(bundle.fp.tell() - len(contents), len(contents), "0x" + symbols[symbols.index(name) - 2], sep="\n")')
    cc "${CFLAGS[@]}" -o zipped "$SOURCES/zipped.c"
    record --call-graph unwind -e cpu-clock:u -- ./zipped bundle.zip "${places[@]}"
    stacks_are 90 ';main;(left|right)$'
    record --call-graph dwarf -e cpu-clock:u -- ./zipped bundle.zip "${places[@]}"
    report_has 'n(.srcline == "right.c:1") > total * 0.3' -s srcline
    dotperf archive --objects=symbols -o small.tar
    for input in .perf small.tar; do
        stacks_are 30 ';main;left$' -i $input
        stacks_are 30 ';main;right$' -i $input
    done
    echo >>bundle.zip
    report_has 'warns("object-mismatch") and n(.symbol == "left") == 0'
}

@test "the stubs of lld's retpoline PLT have names" {
    need ld.lld
    [ "$(uname -m)" = x86_64 ] || skip "it needs x86-64"
    echo 'void nothing(void) {}' >nothing.c
    printf '#include "%s"\nvoid nothing(void);\nint main(void) { spin(20); for (int i = 0; i < 5000000; i++) nothing(); }\n' \
        "$SOURCES/spin.h" >caller.c
    cc -shared -fPIC -o nothing.so nothing.c
    for binding in lazy now; do
        cc -O1 -fuse-ld=lld -Wl,-z,retpolineplt,-z,$binding -o caller caller.c ./nothing.so
        profile ./caller
        report_has 'n(.symbol | endswith("@plt")) > 0 and n(.symbol | startswith("[caller+")) == 0'
        contains "$(dotperf annotate main)" '<nothing@plt>'
    done
}
