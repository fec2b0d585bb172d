#!/usr/bin/env bats
# top and report --tui: as text, and in a real terminal.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers

KEPT=$ROOT/tests/data/format1/recording

screen() {
    tmux -S "$WORK/tmux" "$@"
}

# Types a command into a shell in a terminal of its own.
in_terminal() {
    need tmux
    LANG=C.UTF-8 screen -f /dev/null new-session -d -x 100 -y 30 "PS1='ready> ' exec dash"
    STARTED+=("$(screen display -p '#{pid}')")
    press "stty -g >before; $*" Enter
}

press() {
    screen send-keys "$@"
}

is_shown() {
    screen capture-pane -p >shown
    [[ $(<shown) =~ $1 ]]
}

shows() {
    eventually is_shown "$1" || {
        cat shown >&2
        return 1
    }
}

is_hidden() {
    ! is_shown "$1"
}

terminal_is_restored() {
    is_plain() {
        [ "$(screen display -p '#{alternate_on}#{cursor_flag}#{keypad_flag}')" = 010 ] &&
            [ "$(stty -g -F "$(screen display -p '#{pane_tty}')")" = "$(<before)" ]
    }
    eventually is_plain
}

has_ended() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

@test "--stdio gives a known split, with idle hidden and loss stated" {
    need_root
    start sh -c "while :; do '$PROGRAMS/split' 100; done"
    run --separate-stderr dotperf top --stdio --iterations 2 -d 1 --comms split,swapper -g --no-children --threads=core
    equal "$(grep -c '^# After .* samples taken, 0 lost (0.0%); idle is hidden$' <<<"$output")" 2
    [[ $output =~ (5[0-9]|6[0-5])\.[0-9]+%\ +split\ +\[\.\]\ hot.\ +(2[3-9]|3[0-5])\.[0-9]+%\ +split\ +\[\.\]\ warm ]]
    lacks "$(dotperf top --iterations 1 -d 0.5 -s comm --num-thread 3)" swapper
}

@test "old samples fade, and it ends with the process that it follows" {
    need_events
    start "$PROGRAMS/split" 4000
    dotperf top -p "$LAST" -e cpu-clock:u -d 0.1 -E 1 -s sym | awk '/\[\.\]/ { print $3 }' | uniq >leaders
    [[ $(paste -sd' ' leaders) =~ ^hot\ warm(\ cold)?$ ]]
}

@test "loss is counted, hidden kernel addresses give one warning, and a refusal is the recorder's" {
    need_root
    start "$PROGRAMS/split" 100000
    [[ $(dotperf top --iterations 1 -d 1 -m 1 -F 20000 --call-graph dwarf 2>/dev/null) =~ taken,\ [1-9][0-9]*\ lost ]]
    run -2 dotperf top -e cyclse
    contains "$output" "did you mean cycles"
    need_mounts
    sed 's/^[0-9a-f]*/0000000000000000/' /proc/kallsyms >hidden
    run -0 --separate-stderr unshare -m sh -c 'mount --bind hidden /proc/kallsyms && dotperf top --idle --iterations 3 -d 0.3'
    equal "$(grep -c "kernel code" <<<"$stderr")" 1
}

@test "more libraries than descriptors all have their names" {
    need_events
    for n in {0..199}; do cp "$PROGRAMS/libalpha.so" "$n.so"; done
    start "$PROGRAMS/untidy" libraries 200
    # While a library loads, it runs start-up code that may have no name.
    eventually grep -q '/199\.so' "/proc/$LAST/maps"
    ulimit -n $((64 + 16 * $(getconf _NPROCESSORS_CONF)))
    start sh -c "exec dotperf top -p $LAST -e cpu-clock:u -d 0.3 -E 1000 >table"
    names_most() {
        [ "$(grep -oE '[0-9]+\.so +\[\.\] alpha' table | sort -u | wc -l)" -ge 190 ]
    }
    eventually names_most
    equal "$(grep -cE '[0-9]+\.so +\[\.\] \[unknown' table)" 0
}

@test "a program in another mount namespace has its names" {
    need_mounts
    mkdir private
    start unshare -m sh -c "mount -t tmpfs none private && cp '$PROGRAMS/split' private && exec private/split 100000"
    eventually grep -q split "/proc/$LAST/comm"
    contains "$(dotperf top -p "$LAST" --iterations 1 -d 0.5)" "[.] hot"
}

@test "the live browser zooms, annotates and pauses, survives a resize, and restores the terminal" {
    need_root
    start "$PROGRAMS/split" 1000000
    local target=$LAST
    in_terminal dotperf top -g -d 0.2
    shows "lost 0 \(0.0%\) .* recent samples .*idle hidden.*\[\.\] hot"
    press / hot Enter p
    shows "process split \($target\)"
    press Enter
    shows "% +\+ work"
    press a Home
    shows "# hot in .*Hottest lines.*spin.h:"
    press Escape
    shows Children
    press Space
    shows paused
    cp shown paused
    sleep 0.6
    is_shown .
    cmp shown paused
    screen resize-window -x 20 -y 3
    shows "^lost 0"
    screen resize-window -x 120 -y 40
    press Space h
    shows "this help"
    press q q
    shows "ready> *$"
    terminal_is_restored
}

@test "nothing is left after Ctrl-C or kill -9" {
    need_root
    mkdir scratch
    local ending top helpers pid
    in_terminal export TMPDIR="$WORK/scratch"
    for ending in interrupt kill; do
        press "dotperf top -d 0.2" Enter
        shows "recent samples"
        top=$(pgrep -P "$(screen display -p '#{pane_pid}')")
        helpers=$(pgrep -P "$top")
        if [ $ending = kill ]; then kill -9 "$top"; else press C-c; fi
        for pid in $top $helpers; do
            eventually has_ended "$pid"
        done
        terminal_is_restored
    done
    equal "$(ls -A scratch)" ""
    [ ! -e .perf ]
}

@test "report --tui sorts, searches, groups and expands both ways" {
    in_terminal dotperf report --tui -i "$KEPT"
    shows "^lost 0 .*Symbol *.\+ +[0-9.]+% +[0-9.]+% [^%]*\[\.\] hot"
    press s
    shows "Symbol *.\+ +100.00% +0.00% [^%]* entry"
    press E
    shows "% +- start.*% +- work"
    press C s s
    shows "Symbol *.\+ [^+]*\[\.\] hot *.\+"
    press / work Enter C
    shows "search 'work' +callees.*% +hot.*% +warm"
    press c Down Right
    shows "callers.*% +- start.*% +entry"
    press u g g
    shows "Pid +Command"
    press q
    terminal_is_restored
    run -2 dotperf report --tui -i "$KEPT"
    contains "$output" "needs a terminal"
}

cursor_is_on() {
    has_it() {
        screen capture-pane -p -e | tail -n +2 | grep -F $'\e[7m' | grep -qE "$1"
    }
    eventually has_it "$1"
}

@test "annotation opens at the hottest instruction, steps between hot ones and follows calls" {
    need_events
    record -g -- "$PROGRAMS/split" 100
    in_terminal dotperf report --tui --show "'^work$'"
    shows "\[\.\] work"
    press / work Enter a
    cursor_is_on '%.*<hot>'
    press Tab
    cursor_is_on '%.*<warm>'
    press Enter
    shows "# warm in "
    press Escape
    cursor_is_on '%.*<warm>'
    press BTab
    cursor_is_on '%.*<hot>'
    press End H
    cursor_is_on '%.*<hot>'
    press Home Enter
    shows "no call or jump"
    press q
    shows Children
}

@test "top filters by frames" {
    need_events
    start "$PROGRAMS/split" 100000
    eventually grep -q split "/proc/$LAST/comm"
    has_rows() {
        dotperf top -p "$LAST" -g --iterations 1 -d 0.5 --focus '^spin$' --show '^work$' >table && grep -q '% .*split' table
    }
    eventually has_rows
    grep -E '100\.00% +100\.00% +split +\[\.\] work' table
}

@test "names are text in the browser" {
    synthesize hostile .perf
    in_terminal dotperf report --tui
    shows '<img src=x>\\x0a .*<!--<script>\\x1b\[2J'
}
