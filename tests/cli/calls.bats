#!/usr/bin/env bats
# call: events, on functions whose numbers of calls and least durations are known.
# shellcheck disable=SC2154 # bats sets $stderr

load intervals

build_timed() {
    need_uprobes
    cc -D_GNU_SOURCE -O2 -g -pthread -o timed "$SOURCES/timed.c"
}

@test "each level of a recursion counts, in each thread" {
    build_timed
    cc "${CFLAGS[@]}" -pthread -o timed "$SOURCES/timed.c"
    record -e call:./timed:nested -- ./timed threads
    latency_has '.events[0].rows | length == 4 and all(.count == 3 and .total_ns > 6e7 and .max_ns > 3e7 and .p50_ns < .max_ns)' -s tid
}

@test "a call that ends in a tail call or in its cold part is timed to its end" {
    build_timed
    record -e call:./timed:by_tail -e call:./timed:with_cold -- ./timed tails
    latency_has '.events[0].rows[0] | .count == 3 and .total_ns > 3e7' -e call:./timed:by_tail
    latency_has '.events[0].rows[0] | .count == 3 and .max_ns > 1e7 and .p50_ns < 1e7' -e call:./timed:with_cold
    run -125 dotperf record -e call:./timed:always_away -- ./timed
}

@test "a call that is left by longjmp, exec or exit is dropped and counted" {
    build_timed
    record -e call:./timed:escaping -- ./timed longjmp
    latency_has 'warns("calls-unpaired") and (.events[0].rows[0] | .count == 3 and .max_ns < 2.5e8)'
    record -e call:./timed:ending -- ./timed exec
    latency_has 'warns("calls-unpaired") and n(true) == 2'
    record -e call:./timed:forking -- ./timed fork
    latency_has 'warns("calls-unpaired") and n(true) == 1'
}

@test "C++ exceptions pass through a timed function" {
    need_uprobes
    need c++
    cat >thrower.cc <<'END'
#include <cstdio>
extern "C" __attribute__((noinline)) int risky(int n) { if (n % 2) throw n; return n; }
int main() { int caught = 0; for (int i = 0; i < 10; i++) try { risky(i); } catch (int) { caught++; } printf("%d\n", caught); }
END
    c++ -O0 -g -o thrower thrower.cc
    equal "$(record -e call:./thrower:risky -- ./thrower)" 5
    latency_has 'warns("calls-unpaired") and n(true) == 5'
}

@test "a Go function is timed while its stack moves and it changes threads" {
    need_uprobes
    need go
    cat >grower.go <<'END'
package main

import ("sync"; "time")

//go:noinline
func deep(n int) int { var room [256]int; room[n%256] = n; if n == 0 { return 0 }; return deep(n-1) + room[n%256] }

//go:noinline
func work() int { time.Sleep(10 * time.Millisecond); return deep(500) }

func main() {
	var group sync.WaitGroup
	for i := 0; i < 20; i++ { group.Add(1); go func() { work(); group.Done() }() }
	group.Wait()
}
END
    GOCACHE=$WORK/cache go build -o grower grower.go
    record -e call:./grower:main.work -- ./grower
    latency_has '(warns("calls-unpaired") | not) and n(true) == 20 and ms(true) > 200'
}
