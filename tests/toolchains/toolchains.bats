#!/usr/bin/env bats
# Other people's compilers, headers and libraries. `tools/check toolchains` installs them.

load ../cli/helpers

CONDA=$ROOT/build/conda

need_conda() {
    [ -e "$CONDA/$1/installed" ] || skip "$1 from conda-forge is not installed"
}

# build OPTIONS...: strictly and quickly, into ./bin, which then comes first on the path.
build() {
    make -s -C "$ROOT" -j"$(nproc)" BUILD="$WORK/bin" STRICT=1 CFLAGS=-O0 "$@"
    PATH=$WORK/bin:$PATH
}

profiles_rightly() {
    need_events
    dotperf-record -q -g -z -e cpu-clock:u -- "$PROGRAMS/split" 300
    stacks_are 50 ';main;work;hot' --no-inline
    info_has '.complete'
    contains "$(dotperf annotate hot)" "spin.h:"
}

@test "it builds and works with a new gcc and capstone 5" {
    need_conda compilers
    local system=/usr/lib/x86_64-linux-gnu
    mkdir include lib
    ln -s "$CONDA/compilers/include/capstone" include
    ln -s "$CONDA"/compilers/lib/libcapstone.so* lib
    build CC="$CONDA/compilers/bin/x86_64-conda-linux-gnu-gcc --sysroot=/ -B$system" \
        CPPFLAGS="-isystem $WORK/include -idirafter /usr/include/x86_64-linux-gnu" LDFLAGS="-L$WORK/lib -Wl,-rpath,$WORK/lib -L$system"
    contains "$(ldd bin/dotperf)" libcapstone.so.5
    profiles_rightly
}

# The headers are RHEL 8's. What that took from later kernels is renamed, which leaves Linux 4.18's.
@test "it builds and works with a new clang and the headers of Linux 4.18" {
    need_conda compilers
    need_conda headers
    cp -r "$CONDA"/headers/*/sysroot/usr/include .
    local later='ksymbol|bpf_event|aux_output|cgroup|text_poke|build_id|aux_sample_size|PERF_ATTR_SIZE_VER6'
    later+='|PERF_RECORD_(KSYMBOL\w*|BPF_EVENT|CGROUP|TEXT_POKE|MISC_FORK_EXEC|MISC_MMAP_BUILD_ID)'
    later+='|PERF_SAMPLE_(AUX|CGROUP|\w+_PAGE_SIZE|WEIGHT_STRUCT|WEIGHT_TYPE|BRANCH_HW_INDEX\w*)|PERF_COUNT_SW_CGROUP_SWITCHES'
    sed -i -E "s/\\b($later)\\b/later_&/g" include/linux/perf_event.h
    build CC="$CONDA/compilers/bin/clang --no-default-config --sysroot=/ --gcc-toolchain=/usr" CPPFLAGS="-isystem $WORK/include"
    profiles_rightly
    # The layout of an event is the kernel's: the usual build writes the same flags.
    "$BIN/dotperf" record -q -g -z -e cpu-clock:u -o usual -- true
    equal "$(jq '[.. | .attr? // empty | .[16:224]]' .perf/evlist)" "$(jq '[.. | .attr? // empty | .[16:224]]' usual/evlist)"
}

@test "the static recorder builds and works with musl" {
    need musl-gcc
    local system
    system=$(cc -print-multiarch)
    mkdir include lib
    ln -s /usr/include/{linux,asm-generic,"$system/asm",jansson.h,jansson_config.h,zstd.h,zstd_errors.h} include
    ln -s "/usr/lib/$system"/lib{jansson,zstd}.a lib
    musl-gcc -c "$BATS_TEST_DIRNAME/fortify.c"
    build static CC=musl-gcc CPPFLAGS="-isystem $WORK/include" LDFLAGS="-L$WORK/lib $WORK/fortify.o"
    mv bin/dotperf-record{-static,}
    equal "$(command -v dotperf-record)" "$WORK/bin/dotperf-record"
    profiles_rightly
}
