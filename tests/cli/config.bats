#!/usr/bin/env bats
# The file of defaults.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

KEPT=$ROOT/tests/data/format1/recording

configure() {
    mkdir -p "$XDG_CONFIG_HOME/dotperf"
    printf '%b' "$1" >"$XDG_CONFIG_HOME/dotperf/config"
}

@test "it sets long options for each command, and the command line wins" {
    need_events
    configure '[record]\nevent = task-clock:u\nfreq = 99\nthreads = node\ndata = yes\n[report]\nsort = dso\njson = true\nchildren = no\n'
    record -- true
    holds '[.events[].name] == ["task-clock:u"]' .perf/evlist
    contains "$(dotperf info)" "at 99 Hz"
    record -e page-faults:u -c 3 --num-thread 1 --no-data -- true
    [[ $(dotperf info | grep -A1 ^events) =~ page-faults:u:.*period\ 3.samples ]]
    run -1 dotperf report -s dso_daddr
    dotperf report -i "$KEPT" | holds '.events[0].rows | length == 1 and (.[0] | has("symbol") | not)'
    contains "$(dotperf report -i "$KEPT" --stdio -s sym --children)" "Children      Self  Symbol"
    contains "$(dotperf report -i "$KEPT" --no-json)" "Overhead  Shared Object"
}

@test "as editors save it and people type it, it means the same" {
    local wanted form
    wanted=$(dotperf fold -i "$KEPT" --weight samples --reverse)
    for form in '\xef\xbb\xbf[fold]\r\nweight = samples\r\n\r\nreverse = true\r\n' \
        '# mine\n  [fold]  \n\tweight="samples"   ; not periods\n    reverse : on' \
        '[fold]\rweight = samples  # checked\rreverse = TRUE\r' \
        '[fold]\n--weight = samples\n[report]\nsort = comm\n[fold]\nreverse = 1\n'; do
        configure "$form"
        equal "$(dotperf fold -i "$KEPT")" "$wanted"
    done
    mkdir home
    mv "$XDG_CONFIG_HOME" home/.config
    equal "$(XDG_CONFIG_HOME='' HOME=$WORK/home dotperf fold -i "$KEPT")" "$wanted"
}

@test "a mistake in it is named, with its line" {
    refused() {
        configure "$1"
        run -2 dotperf "$2"
        contains "$output" "$XDG_CONFIG_HOME/dotperf/config$3"
    }
    refused '[record]\n\ntreads = node\n' record ":3: 'dotperf record' has no option 'treads'; did you mean threads"
    refused '[report]\nsort = size\n' report ":2: --sort: unknown sort key"
    refused '[stat]\njson = maybe\n' stat ":2: 'json' is true or false"
    refused '[reprot]\nsort = dso\n' list ":2: 'sort' is under [reprot], which is no command; did you mean report"
    refused 'sort = dso\n' report ":1: 'sort' is in no section"
    refused '[top]\nstdio\n' top ":2: this is neither"
    refused '\xff\xfe[\0t\0' top " is not plain text"
    refused "[fold]\ncomms = $(printf '%0300d' 0)" fold ":2: the line is longer"
}
