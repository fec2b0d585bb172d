#!/usr/bin/env bats
# Each warning has the right share, and advice that fits its own cause.

load helpers

# warning CODE [OPTIONS]: its message, or nothing.
warning() {
    dotperf report --json "${@:2}" 2>/dev/null | jq -r ".warnings[] | select(.code == \"$1\") | .message"
}

deep() {
    need_events
    cc "${CFLAGS[@]}" "$@" -o deep "$SOURCES/deep.c"
}

@test "a changed library's share counts every stack that passes through it" {
    need_events
    echo 'void through(void (*work)(void)) { work(); __asm__ volatile(""); }' >through.c
    echo 'void through(void (*)(void)); static void work(void) { for (volatile long i = 0; i < 100000000; i++); }
        int main(void) { through(work); }' >main.c
    cc "${CFLAGS[@]}" -shared -fPIC -Wl,--build-id -o libthrough.so through.c
    cc "${CFLAGS[@]}" -o main main.c "$PWD/libthrough.so"
    record --call-graph dwarf -e cpu-clock:u -- ./main
    cc "${CFLAGS[@]}" -O0 -shared -fPIC -Wl,--build-id -o libthrough.so through.c
    rm -rf .perf/objects
    for message in "$(warning object-mismatch)" "$(dotperf script 2>&1 >/dev/null)"; do
        [[ $message =~ libthrough.so\ \((9[0-9]|100)\..*DEBUGINFOD_URLS.*"dotperf archive" ]]
    done
}

@test "shares are weighed by period" {
    synthesize weights .perf
    contains "$(warning object-missing)" "/no/such/file (99.0%)"
}

@test "a cut stack gets the remedy for what cut it" {
    deep
    record --call-graph dwarf -e cpu-clock:u -F 500 -- ./deep 4 4
    contains "$(warning stacks-truncated)" "with --call-graph unwind,65528"
    record --call-graph dwarf,65528 -e cpu-clock:u -F 200 -- ./deep 4 4
    equal "$(warning stacks-truncated)" ""
    record --call-graph dwarf,65528 -e cpu-clock:u -F 200 -- ./deep 4 32
    lacks "$(warning stacks-truncated)" 65528
    contains "$(warning stacks-truncated)" "record with -g"
    record -g -e cpu-clock:u -- ./deep 4 32
    equal "$(warning stacks-truncated)" ""
    record -g -e cpu-clock:u -- ./deep $(($(cat /proc/sys/kernel/perf_event_max_stack) + 10)) 0
    contains "$(warning stacks-truncated)" "raise kernel.perf_event_max_stack"
}

@test "a shallow wait in code without frame pointers is not blamed on the kernel's limit" {
    need_root
    echo '#include <unistd.h>
        __attribute__((noinline)) static int down(int n) { volatile char room[512]; room[0] = n; return (n ? down(n - 1) : usleep(1000)) + room[0]; }
        int main(void) { for (int i = 0; i < 50; i++) down(20); }' >waits.c
    cc -O1 -fomit-frame-pointer -o waits waits.c
    record -g --off-cpu -- ./waits
    lacks "$(warning stacks-truncated -e off-cpu)" max_stack
    contains "$(warning stacks-truncated -e off-cpu)" "record with --call-graph unwind"
    record --call-graph unwind --off-cpu -- ./waits
    stacks_are 90 ';main;(down;)+usleep' -e off-cpu
}

@test "whole stacks that only lack names are not told to use dwarf" {
    deep -static -s
    record -g -e cpu-clock:u -- ./deep 5 0
    report_has '[.warnings[].code] == ["unresolved"]'
    deep
    record -g -e cpu-clock:u -- ./deep 5 0
    rm -rf deep .perf/objects
    report_has 'warns("object-missing") and (warns("stacks-broken") | not)'
    lacks "$(warning lines-missing -s srcline)" "compile with -g"
}

@test "a mapped file that is no ELF is not called missing" {
    echo "some other format" >code.bin
    synthesize "program:$PWD/code.bin:0" .perf
    info_has '.objects[0].status == "not-elf" and [.warnings[].code] == ["unresolved"] and (.warnings[0].message | test("not ELF"))'
    dotperf archive -o packed.tar 2>stderr
    lacks "$(cat stderr)" missing
}

@test "a file that may not be read is called that" {
    need_nobody
    synthesize "program:$PWD/split:0x1000" recording
    chmod 700 split
    run -0 as_nobody ./dotperf report -i recording
    contains "$output" "this user may not read $PWD/split"
}

@test "an empty recording is told what would fill it" {
    need_events
    record -e page-faults:u -c 1000000000 -- true
    contains "$(warning no-samples)" "smaller -c"
    record -e alignment-faults:u -c 1 -- true
    contains "$(warning no-samples)" "did not occur"
}

@test "tasks outside a PID namespace are told from idle" {
    synthesize namespace .perf
    report_has 'n(.comm == "[outside]") == 10 and n(.comm == "swapper") == 50 and [.warnings[].code] == ["outside-namespace"]'
    jq '.pid_namespace = true' .perf/features >edited && mv edited .perf/features
    report_has 'n(.comm == "[outside]") == 30 and n(.comm == "swapper") == 30'
    equal "$(dotperf script --comms '[outside]' 2>/dev/null | wc -l)" 30
}

@test "top inside a PID namespace shows a busy task outside it" {
    need_root
    unshare -pf --mount-proc true || skip "it may not make a PID namespace"
    start sh -c 'while :; do :; done'
    unshare -pf --mount-proc dotperf top --stdio --iterations 1 -d 1 -s comm -e cpu-clock >shown 2>warned
    grep -F '[outside]' shown
    contains "$(cat warned)" "outside the recorder's PID namespace"
}

# Records twelve stripped libraries at work.
record_many_objects() {
    need_events
    need debuginfod-find
    local n
    for n in {1..12}; do
        echo "__attribute__((constructor)) static void work$n(void) { for (volatile long i = 0; i < 5000000 + $n; i++); }" |
            cc -shared -fPIC -s -Wl,--build-id -o "lib$n.so" -x c -
    done
    record -e cpu-clock:u -- env LD_PRELOAD="$(echo "$PWD"/lib*.so)" true
    export DEBUGINFOD_CACHE_PATH=$PWD/cache DEBUGINFOD_RETRY_LIMIT=0 no_proxy=127.0.0.1
}

# Starts a server that logs each request, and then runs the Python statement.
serve() {
    start python3 -c 'import http.server, sys, threading, time
together = threading.Barrier(4)
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print(self.path, flush=True)
        exec(sys.argv[1])
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
open("port", "w").write(str(server.server_port))
server.serve_forever()' "$1" >requests 2>/dev/null
    eventually test -s port
    DEBUGINFOD_URLS=http://127.0.0.1:$(cat port)
    export DEBUGINFOD_URLS
}

@test "a debuginfod server that does not answer is not asked again" {
    record_many_objects
    serve 'time.sleep(100)'
    contains "$(DEBUGINFOD_TIMEOUT=1 warning debuginfod-failed -j1)" "did not answer"
    (($(sort -u requests | wc -l) <= 8))
}

@test "debuginfod is asked for several files at once" {
    record_many_objects
    serve 'together.wait(20); together.abort(); print("together", flush=True); self.send_error(404)'
    dotperf report -j1 >/dev/null 2>&1
    grep -q together requests
}

@test "pprof has the time of its samples, and names that a server can query" {
    need_events
    need go
    value() {
        dotperf export --format pprof -o - "${@:2}" 2>/dev/null | zcat | python3 -c 'import sys
data, at = sys.stdin.buffer.read(), 0
def number():
    global at
    value = shift = 0
    while True:
        at, value, shift = at + 1, value | (data[at] & 127) << shift, shift + 7
        if data[at - 1] < 128:
            return value
while at < len(data):
    key, value = number(), number()
    at += value if key & 7 == 2 else 0
    if key >> 3 == int(sys.argv[1]):
        print(value)' "$1"
    }
    before=$(date +%s%N)
    record -D 500 -e cpu-clock:u,page-faults:u -- sh -c "sleep 0.6; '$PROGRAMS/split' 100"
    start=$(value 9) length=$(value 10)
    ((start >= before + 500000000 && start + length <= $(date +%s%N)))
    (($(value 9 --time 50%-100%) >= start + length / 3 && $(value 10 --time 50%-100%) <= length * 2 / 3))
    dotperf export --format pprof -o out.gz
    contains "$(go tool pprof -raw out.gz 2>&1)" "page_faults_u_samples/count page_faults_u/count"
}
