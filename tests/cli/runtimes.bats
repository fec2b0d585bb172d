#!/usr/bin/env bats
# --runtimes, with the real runtimes. The programs and commands are those of docs/runtimes.md.

load helpers

MANUAL=$ROOT/docs/runtimes.md
PATH=$ROOT/build/conda/python/bin:$PATH:$ROOT/build/conda/dotnet/lib/dotnet
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
unset PYTHONPERFSUPPORT NODE_OPTIONS JAVA_TOOL_OPTIONS DOTNET_PerfMapEnabled

# The manual's program in this language.
example() {
    sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`/!p}" "$MANUAL"
}

# The logs that the recording has copies of are gone, and so are those that come with them.
no_log_is_left() {
    local copy pid
    for copy in .perf/jit/*; do
        [ -s "$copy" ] || return
        pid=${copy//[^0-9]/}
        equal "$(find /tmp . -maxdepth 1 -newer "$XDG_CONFIG_HOME" \
            \( -name "perf*-$pid.map" -o -name "jit-$pid.dump" -o -name 'isolate-*'"-$pid-v8.log" \))" "" || return
    done
}

need_runtime() {
    need_events
    need "$@"
    mkdir "$XDG_CONFIG_HOME"
}

# runs_as_in_manual PATTERN COMMAND...: the manual's line for it gives such stacks, as does dwarf.
runs_as_in_manual() {
    local method
    grep -qxF "    dotperf record --runtimes --call-graph unwind -- ${*:2}" "$MANUAL"
    for method in unwind "dwarf,32768 -F 999"; do
        # shellcheck disable=SC2086
        record --runtimes --call-graph $method -- "${@:2}"
        stacks_are 40 "$1" --no-inline
        no_log_is_left
    done
}

# advises TEXT COMMAND...: without the option, the report has that warning.
advises() {
    record -F 999 -- "${@:2}"
    contains "$(dotperf report 2>&1 >/dev/null)" "$1"
}

need_python() {
    need_runtime python3
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 13))' || skip "Python 3.13 is not installed"
    example python >fib.py
}

need_java() {
    need_runtime java javac jcmd
    local built=$BATS_FILE_TMPDIR
    if [ ! -e "$built/Fib.class" ]; then
        java -XX:+UnlockDiagnosticVMOptions -XX:-DumpPerfMapAtExit -version || skip "this Java writes no perf map"
        example java >Fib.java
        echo 'class Server { public static void main(String[] args) {
            for (int i = 0; ; i++) { Fib.fib(30); if (i == 30) System.out.println("ready"); } } }' >Server.java
        javac -d "$built" Fib.java Server.java
    fi
    cp "$built"/*.class .
}

# Starts a JVM as $LAST, and returns when its code is compiled.
start_jvm() {
    start "$@" -Xbatch -XX:-UsePerfData -XX:+PreserveFramePointer Server >said
    eventually grep -q ready said
}

# It is asked to end, so that it removes its socket.
stop_jvm() {
    kill "$LAST"
    wait "$LAST" || true
    equal "$(cat said)" ready
}

@test "the variables are added to the user's own, and printed" {
    need_events
    NODE_OPTIONS=--no-warnings DOTNET_PerfMapEnabled=3 run --separate-stderr -0 dotperf record --runtimes -- env
    # shellcheck disable=SC2154
    local said=$stderr name value
    contains "$output" "NODE_OPTIONS=--perf-basic-prof --interpreted-frames-native-stack --no-warnings"
    contains "$said" "set NODE_OPTIONS='--perf-basic-prof --interpreted-frames-native-stack --no-warnings'"
    contains "$output" DOTNET_PerfMapEnabled=3
    contains "$said" "left DOTNET_PerfMapEnabled as you set it"
    record --runtimes -- env -u _ | sort >with
    record -- env -u _ | sort | comm -13 - with >added
    equal "$(wc -l <added)" 4
    while IFS='=' read -r name value; do
        grep -qF "| \`$name\` | \`$value\` |" "$MANUAL"
    done <added
}

@test "--runtimes needs a recording that can hold the logs" {
    run -2 dotperf record --runtimes -o - -- true
    contains "$output" "record into a directory"
    run -2 dotperf record --runtimes --keep-objects=none -- true
    contains "$output" "leave out --keep-objects=none"
}

@test "Python" {
    need_python
    [ "$(uname -m)" = x86_64 ] || skip "the generated code is x86-64"
    runs_as_in_manual ';_start;.*;py::main:[^;]*fib.py;.*;py::fib:' python3 fib.py
    report_has 'warns("python-unnamed") | not'
    advises "record with --runtimes -- COMMAND, or start it with PYTHONPERFSUPPORT=1" python3 fib.py
}

@test "Python's forked child, and its jitdump, which the user asked for and keeps" {
    need_python
    sed -i 's/^def main.*/def main(): __import__("os").wait() if __import__("os").fork() else fib(29)/' fib.py
    for method in unwind dwarf,32768; do
        record --runtimes -F 999 --call-graph $method -- python3 -X perf_jit fib.py
        for copy in .perf/jit/*; do
            rm "/tmp/${copy##*/}"
        done
        stacks_are 40 ';_start;.*;py::main:[^;]*fib.py;.*;py::fib:' --no-inline
    done
}

@test "Python before 3.12 is said to have no names" {
    need_events
    cp "$PROGRAMS/split" python3.11
    record --runtimes -- ./python3.11
    report_has 'warns("python-unnamed")'
    contains "$(cat report.json)" "Python before 3.12 has no names for them; use 3.12 or later"
}

@test "node" {
    need_runtime node
    example js >fib.js
    runs_as_in_manual ';_start;.*node::Start.*main [^;]*fib.js.*fib [^;]*fib.js[^;]*$' node fib.js
    advises "node did not name the code that it generated: record with --runtimes" node fib.js
}

@test "a log that the user asked for stays" {
    need_runtime node
    rm "/tmp/perf-$(record --runtimes -- node --perf-basic-prof -p process.pid).map"
    rm "/tmp/perf-$(NODE_OPTIONS=--perf-basic-prof record --runtimes -- node -p process.pid).map"
}

@test "Java" {
    need_java
    runs_as_in_manual 'start_thread;.*JavaCalls::call_helper.*Fib[.:]+fib[^;]*$' java Fib
    advises "the JVM did not name the code that it generated: record with --runtimes" java Fib
}

@test "a running JVM is asked by record and top, as its own user" {
    need_java
    need_root
    chmod -R a+rX .
    start_jvm setpriv --reuid=65534 --regid=65534 --clear-groups java
    run -0 dotperf record --runtimes -g -p "$LAST" --duration 0.3
    contains "$output" "asked the JVM in process $LAST"
    stacks_are 50 'JavaCalls::call_helper.*Fib[.:]+fib[^;]*$'
    no_log_is_left
    run -0 dotperf top --runtimes -p "$LAST" --stdio --iterations 1 -d 0.5
    contains "$output" Fib.fib
    [ ! -e "/tmp/perf-$LAST.map" ]
    stop_jvm
}

@test "a JVM in a container is asked, and its map is found there" {
    need_java
    need_mounts
    # shellcheck disable=SC2016
    start_jvm unshare -mpf --mount-proc --kill-child sh -c 'mount -t tmpfs none /tmp && mkdir -p "$PWD" &&
        cp ./*.class "$PWD" && cd "$PWD" && exec java "$@"' sh
    jvm=$(pgrep -P "$LAST")
    run -0 dotperf top --runtimes -p "$jvm" --stdio --iterations 1 -d 0.5
    contains "$output" Fib.fib
    record --runtimes -p "$jvm" --duration 0.3
    stacks_are 50 'Fib[.:]+fib'
    [ ! -e "/proc/$jvm/root/tmp/perf-1.map" ]
}

@test "a JVM that cannot be asked gets no signal" {
    need_java
    start_jvm java -XX:+DisableAttachMechanism
    run -0 dotperf record --runtimes -p "$LAST" --duration 0.1
    contains "$output" "gave no names, as it was started with -XX:+DisableAttachMechanism"
    stop_jvm
}

@test "a process that only looks like a JVM is not asked" {
    need_events
    cp "$PROGRAMS/libalpha.so" libjvm.so
    cp "$BASH" java
    printf '#!/bin/sh\n: >%s/asked\n' "$PWD" >jcmd
    chmod +x jcmd
    mkfifo gate
    LD_PRELOAD=$PWD/libjvm.so start ./java -c 'echo ready; read -r <gate' >said
    eventually grep -q ready said
    PATH=$PWD:$PATH run -0 dotperf record --runtimes -p "$LAST" --duration 0.1
    contains "$output" "found no running JVM"
    [ ! -e asked ]
    kill -0 "$LAST"
}

@test ".NET" {
    need_runtime dotnet
    local home compilers libraries
    home=$(dirname "$(realpath "$(command -v dotnet)")")
    compilers=("$home"/sdk/*/Roslyn/bincore/csc.dll)
    libraries=("$home"/shared/Microsoft.NETCore.App/*/System.Private.CoreLib.dll)
    [ -e "${compilers[-1]}" ] || skip "the .NET SDK is not installed"
    example csharp >fib.cs
    dotnet "${compilers[-1]}" -nologo -optimize -reference:"${libraries[-1]}" -out:fib.dll fib.cs
    jq -n --arg version "$(basename "${libraries[-1]%/*}")" \
        '{runtimeOptions: {framework: {name: "Microsoft.NETCore.App", $version}}}' >fib.runtimeconfig.json
    runs_as_in_manual '__libc_start_main;.*coreclr_execute_assembly;.*Program::Main.*Program::Fib[^;]*$' dotnet fib.dll
    advises ".NET did not name the code that it generated: record with --runtimes" dotnet fib.dll
}
