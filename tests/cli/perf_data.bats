#!/usr/bin/env bats
# Reading perf.data, with perf as the second opinion on the very same file.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr; inner shells expand their own words

load helpers

perf_record() {
    perf record -q --no-bpf-event "$@"
}

# The tools name aliases, stripped functions and PLT stubs differently, on purpose.
without_aliases() {
    sed -E '/\((\[|\/usr|\/lib)|@plt\+| _init\+/ s/ [^ ]+ \(/ (/'
}

scripts_agree() {
    diff <(perf script --no-inline "$@" | without_aliases) <(dotperf script --no-inline "$@" | without_aliases)
}

perf_samples() {
    perf script -G -F tid "$@" | wc -l
}

@test "every file of the corpus opens with its count" {
    [ -n "${DOTPERF_CORPUS:-}" ] || skip "DOTPERF_CORPUS is not set"
    while read -r file samples _; do
        info_has ".samples == $samples and .complete and .format == \"perf.data\"" -i "$DOTPERF_CORPUS/$file"
        equal "$(dotperf script -F tid -i - <"$DOTPERF_CORPUS/$file" 2>/dev/null | wc -l)" "$samples"
    done < <(tail -n +2 "$DOTPERF_CORPUS/index.tsv")
}

@test "on the corpus, samples by event, command and object are perf's, but for what the manual explains" {
    [ -n "${DOTPERF_CORPUS:-}" ] || skip "DOTPERF_CORPUS is not set"
    need perf
    while read -r file _ perf_reads_it; do
        [ "$perf_reads_it" = yes ] || continue
        run agrees_with_perf "$DOTPERF_CORPUS/$file" comm,dso
        case $file in
        *armv7* | *systemwide.1* | *throttle-3.8) # one dying thread, which perf takes for the idle task
            equal "${#lines[@]}" 2
            contains "$output" swapper
            agrees_with_perf "$DOTPERF_CORPUS/$file" dso
            ;;
        *aligned-6.12 | *lbr.data) agrees_with_perf "$DOTPERF_CORPUS/$file" comm ;; # they have no map of the kernel
        *) equal "$file $status $output" "$file 0 " ;;
        esac
    done < <(tail -n +2 "$DOTPERF_CORPUS/index.tsv")
}

@test "script and report agree with perf's on its own file" {
    need_perf
    for options in '' -g; do
        # shellcheck disable=SC2086
        perf_record -e cpu-clock:u,page-faults:u $options -- "$PROGRAMS/split" 200
        agrees_with_perf perf.data comm,dso
        scripts_agree --dsos "$PROGRAMS/split,split"
        scripts_agree -F comm,pid,tid,time,period,event --ns
    done
    perf_record -e cpu-clock:u -- "$PROGRAMS/tasks" threads
    agrees_with_perf perf.data comm,dso
    plugins_are_right alpha beta
}

@test "a compiler's run agrees with perf's report, kernel names included" {
    need_root
    need_perf
    perf_record -e cpu-clock -- cc -O2 -D_GNU_SOURCE -c "$SOURCES/tasks.c"
    diff <(perf script -F time,period) <(dotperf script -F time,period)
    kernel_offsets() {
        "$1" script -F ip,sym,symoff | sed -nE 's/^ *(ffff[0-9a-f]+) .*(\+0x[0-9a-f]+)$/\1\2/p'
    }
    diff <(kernel_offsets perf) <(kernel_offsets dotperf)
    report_has 'n(.dso == "[kernel.kallsyms]") > 0 and n(.dso == "cc1") > 0'
}

@test "tracepoint payloads are printed as perf prints them, from its file and from ours" {
    need_mounts
    need_perf
    events=syscalls:sys_enter_close,sched:sched_process_exec,kmem:kfree
    traced perf record -q --no-bpf-event -e $events -- "$PROGRAMS/counts" 5
    diff <(perf script | grep -v kfree) <(dotperf script | grep -v kfree)
    traced dotperf record -q -e $events -- "$PROGRAMS/counts" 5
    run dotperf script
    equal "$(grep -c 'sys_enter_close: fd: 0x000002bc$' <<<"$output")" 5
    contains "$output" "filename=$PROGRAMS/counts pid="
    grep -qE 'kfree: call_site=[a-z_]+' <<<"$output"
}

@test "the pipe form, compression and thread directories" {
    need_perf
    perf_record -g -e cpu-clock -o - -- "$PROGRAMS/split" 100 >piped
    perf_record -g -e cpu-clock -z -o zstd -- "$PROGRAMS/split" 100
    perf_record -g -e cpu-clock --threads -o threads -- "$PROGRAMS/split" 100
    perf_record -g -e cpu-clock --threads -z -o both -- "$PROGRAMS/split" 100
    for path in piped zstd threads both; do
        report_has "total == $(perf_samples -i $path) and under(.symbol == \"work\") > 200 and [.warnings[].code] - [\"unresolved\"] == []" -i $path
    done
    report_has 'n(.symbol == "hot") > 100' -i - < <(cat piped)
    rm threads/data.0
    report_has 'warns("stream-missing")' -i threads
}

@test "counter groups, files without times, and events with differing fields" {
    need_perf
    perf_record -e '{cpu-clock,page-faults}:S' -- "$PROGRAMS/split" 100
    diff <(perf script -F event,period,time | sort) <(dotperf script -F event,period,time | sort)
    perf_record --per-thread --no-timestamp -e cpu-clock -- "$PROGRAMS/tasks" reload >/dev/null
    plugins_are_right alpha beta
    perf_record -d -W -I --phys-data --sample-identifier -e 'cpu-clock/call-graph=dwarf/u,page-faults/period=1,call-graph=fp/u,cs' -- "$PROGRAMS/split" 50
    agrees_with_perf perf.data comm,dso
}

@test "the other byte order, 32-bit hosts, AUX data, odd sizes and deferred stacks" {
    for kind in little big big32 odd deferred; do
        python3 -B "$ROOT/tests/cli/synthesize_perf.py" $kind perf.data
        equal "$(dotperf fold --kallsyms perf.data.kallsyms 2>/dev/null)" 'demo;[unknown];[unknown];function1 15'
        report_has 'under(.dso == "demo") == 3 and warns("kallsyms-missing")'
        info_has '.host == "elsewhere" and .complete'
    done
}

@test "what a killed perf leaves is read, and marked incomplete" {
    need_perf
    start "$PROGRAMS/split" 60000
    start perf record -q --no-bpf-event -m 4 -e cpu-clock -p "$LAST"
    eventually info_has '.samples > 200'
    kill -KILL "$LAST"
    report_has 'warns("interrupted") and n(.symbol == "hot") > 150'
}

@test "a cut or damaged file gives what is whole, and the offset" {
    synthesize disorder .perf
    dotperf export --format perf -o whole
    head -c 3000000 whole >perf.data
    report_has 'total > 53000 and total < 54000 and any(.warnings[]; .code == "stream-short" and (.message | test("offset 3000000")))' -i perf.data
    cp whole perf.data
    dd if=/dev/zero of=perf.data bs=1000 seek=5000 count=1 conv=notrunc
    report_has 'total > 119970 and total < 120000 and any(.warnings[]; .code == "stream-damaged" and (.message | test("offset (5000|4999)")))' -i perf.data
    for size in 0 7 20 103 120 300 777; do
        head -c $size whole >perf.data
        run dotperf report -i perf.data
        [[ $status == 0 || ($status == 1 && ${#lines[@]} == 1) ]]
    done
}

@test "perf's cache serves a program that has been rebuilt" {
    need_perf
    cp "$PROGRAMS/split" .
    perf_record -e cpu-clock:u -- ./split 100
    rm split
    cp "$PROGRAMS/recurse" split
    report_has 'n(.symbol == "hot") > 100'
    rm -rf .debug
    report_has 'warns("object-mismatch") and n(.dso == "split" and .symbol != "[unknown]") == 0'
}

@test "a file that is no recording is called what it seems to be" {
    echo words >text
    gzip -k text
    : >empty
    tar cf tar text
    for case in text:text text.gz:text empty:empty tar:text "$PROGRAMS/split:ELF"; do
        run -1 dotperf report -i "${case%:*}"
        equal "${#lines[@]}" 1
        contains "${output##*seems to be}" "${case##*:}"
    done
    run -1 sh -c 'yes | dotperf report -i -'
}

@test "perf unwinds an exported DWARF recording, with or without data maps" {
    need_perf
    cc "${CFLAGS[@]}" -fomit-frame-pointer -o split "$SOURCES/split.c"
    for options in '' -d --no-buildid-mmap '-d --no-buildid-mmap' running 'running -d'; do
        # shellcheck disable=SC2086
        if [[ $options == running* ]]; then
            start ./split 60000
            eventually grep -q libc "/proc/$LAST/maps"
            record ${options#running} -e cpu-clock:u --call-graph dwarf -p "$LAST" -- sleep 0.3
            kill "$LAST"
        else
            record $options -e cpu-clock:u --call-graph dwarf -- ./split 100
        fi
        dotperf export --format perf -o perf.data
        perf script --no-inline -F ip,sym >theirs
        equal "$options $(awk -v RS= '/^[^\n]* hot\n.* main\n/ { n++ } END { print n }' theirs)" \
            "$options $(dotperf script -G -S hot -F tid | wc -l)"
        equal "$(perf script --show-mmap-events -G | grep "MMAP2.*$PWD/split" | grep -vc '<[0-9a-f]*>')" 0
        diff <(dotperf fold) <(dotperf fold -i perf.data)
    done
}
