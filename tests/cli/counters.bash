# What the tests of hardware events in made-up files share.

# made_up FILE LINE...: the lines are those of synthesize_counters.py.
made_up() {
    printf '%s\n' "${@:2}" | python3 -B "$ROOT/tests/cli/synthesize_counters.py" "$1"
}

# named COMMAND ARGUMENT...: with the symbols of the made-up perf.data.
named() {
    dotperf "$@" --kallsyms perf.data.kallsyms
}

table() {
    named report -q -t, "$@"
}
