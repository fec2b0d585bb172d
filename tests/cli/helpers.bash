# Shared by every test file. Each test runs in an empty directory of its own.
# shellcheck disable=SC2034 # the variables are for the files that load this one

bats_require_minimum_version 1.5.0

ROOT=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
BIN=${DOTPERF_BUILD:-$ROOT/build}
PROGRAMS=$ROOT/build/programs
SOURCES=$ROOT/tests/programs
PATH=$BIN:$PATH
CFLAGS=(-D_GNU_SOURCE -O1 -g -fno-omit-frame-pointer -fno-optimize-sibling-calls)
unset DEBUGINFOD_URLS

setup() {
    WORK=$(mktemp -d)
    cd "$WORK" || return
    STARTED=()
    export XDG_CONFIG_HOME=$WORK/settings
}

teardown() {
    local pid
    for pid in "${STARTED[@]}"; do
        kill -KILL "$pid" 2>/dev/null || true
    done
    cd / && rm -rf "$WORK"
}

need() {
    local program
    for program in "$@"; do
        command -v "$program" >/dev/null || skip "$program is not installed"
    done
}

# skip_if_refused REASON COMMAND...: the command, which is never dotperf, exits with 77 where the
# machine lacks something. Any other failure fails the test.
skip_if_refused() {
    local status=0
    "${@:2}" >/dev/null || status=$?
    [ "$status" != 77 ] || skip "$1"
    return "$status"
}

need_events() {
    skip_if_refused "perf_event_open is forbidden here" "$PROGRAMS/can" sample
}

# need_breakpoints writes|code
need_breakpoints() {
    need_events
    skip_if_refused "there are no hardware breakpoints" "$PROGRAMS/can" "watch-$1"
}

need_root() {
    [ "$(id -u)" = 0 ] || skip "it needs root"
    need_events
}

as_nobody() {
    setpriv --reuid=65534 --regid=65534 --clear-groups "$@"
}

need_nobody() {
    need_root
    [ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 2 ] || skip "it needs perf_event_paranoid to be 2"
    cp "$BIN/dotperf" "$BIN/dotperf-record" "$PROGRAMS/split" .
    chmod 777 .
}

is_sanitized() {
    ldd "$BIN/dotperf" | grep -q 'lib[at]san'
}

need_two_cpus() {
    taskset -c 0 taskset -c 1 true || skip "it needs CPUs 0 and 1"
}

need_mounts() {
    need_root
    unshare -m sh -c 'umount -q /sys/kernel/tracing; mount -t tracefs nodev /sys/kernel/tracing' 2>/dev/null ||
        skip "it may not mount tracefs"
}

# Runs a command where tracefs is mounted.
traced() {
    # shellcheck disable=SC2016
    unshare -m sh -c 'mount -t tracefs nodev /sys/kernel/tracing 2>/dev/null; exec "$@"' sh "$@"
}

need_uprobes() {
    need_mounts
    traced test -e /sys/kernel/tracing/uprobe_events || skip "this kernel has no uprobes"
}

# Starts a command in the background, as $LAST, to be killed when the test ends.
start() {
    "$@" 3>&- &
    LAST=$!
    STARTED+=("$LAST")
}

# Waits up to 20 seconds for a command to succeed.
eventually() {
    local try
    for ((try = 0; try < 1000; try++)); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.02
    done
    echo "never happened: $*" >&2
    return 1
}

# Starts a scenario of `tasks` as $TARGET, and returns when it waits for `release`.
hold() {
    mkfifo gate
    start "$PROGRAMS/tasks" "$1" gate >held
    TARGET=$LAST
    eventually grep -q ready held
}

# Starts the recorder as $RECORDER, and returns when it is sampling.
start_recorder() {
    start dotperf record -q "$@"
    RECORDER=$LAST
    eventually test -d .perf
}

release() {
    echo >gate
}

record() {
    dotperf record -q "$@"
}

# holds FILTER [FILE]: the jq filter is true of the JSON. If not, the JSON is shown.
holds() {
    local json
    json=$(cat "${2:--}")
    [ "$(jq "$1" <<<"$json")" = true ] || {
        echo "not true: $1" >&2
        head -c 4000 <<<"$json" >&2
        return 1
    }
}

# report_has FILTER [OPTIONS]: in it, `n(CONDITION)` is the samples of the first event's rows that
# match, `under(CONDITION)` their children's, and `warns(CODE)` whether there is such a warning.
report_has() {
    local filter=$1
    shift
    dotperf report --json "$@" >report.json 2>report.err || {
        cat report.err >&2
        return 1
    }
    # shellcheck disable=SC2016
    holds 'def n(f): [.events[0].rows[] | select(f) | .samples] | add // 0;
        def under(f): [.events[0].rows[] | select(f) | .children_samples] | add // 0;
        def total: .events[0].samples;
        def warns($code): any(.warnings[]; .code == $code); '"$filter" report.json
}

info_has() {
    local filter=$1
    shift
    dotperf info --json "$@" >info.json
    holds "$filter" info.json
}

# The threads that called themselves alpha or beta ran that function, and never the other.
plugins_are_right() {
    local name
    for name in "$@"; do
        report_has "n(.comm == \"$name\" and .symbol == \"$name\" and .dso == \"lib$name.so\") > 100 and
            n(.comm == \"$name\" and (.dso | test(\"libalpha|libbeta\")) and .dso != \"lib$name.so\") == 0"
    done
}

# share_of PATTERN [OPTIONS]: the percentage of samples whose folded stack matches.
share_of() {
    local pattern=$1
    shift
    dotperf fold --weight samples "$@" >folded 2>folded.err
    PATTERN=$pattern awk '{ n = $NF; all += n; sub(/ [0-9]+$/, "") } $0 ~ ENVIRON["PATTERN"] { some += n }
        END { print all ? int(100 * some / all) : 0 }' folded
}

# stacks_are PERCENT PATTERN [OPTIONS]: at least that share of the stacks match.
stacks_are() {
    [ "$(share_of "${@:2}")" -ge "$1" ] || {
        echo "fewer than $1% of the stacks match $2" >&2
        awk '{ print $NF, $0 }' folded | sort -rn | head -n 5 | cat - folded.err >&2
        return 1
    }
}

contains() {
    [[ $1 == *"$2"* ]] || {
        printf 'no "%s" in:\n%s\n' "$2" "$1" >&2
        return 1
    }
}

lacks() {
    [[ $1 != *"$2"* ]] || {
        printf 'unwanted "%s" in:\n%s\n' "$2" "$1" >&2
        return 1
    }
}

equal() {
    [ "$1" = "$2" ] || {
        printf 'got:    %s\nwanted: %s\n' "$1" "$2" >&2
        return 1
    }
}

synthesize() {
    python3 -B "$ROOT/tests/cli/synthesize.py" "$@"
}

need_perf() {
    need_events
    need perf
    export HOME=$WORK # for its cache
    perf record -q -B -N --no-bpf-event -e cpu-clock -o probe true || skip "perf cannot record"
    rm probe
}

# agrees_with_perf FILE KEYS: both tools give the same samples for each event and those keys.
agrees_with_perf() {
    python3 -B "$ROOT/tests/cli/compare.py" "$@"
}
