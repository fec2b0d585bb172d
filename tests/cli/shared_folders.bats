#!/usr/bin/env bats
# What another user plants in a shared folder is never written to or through.

load helpers

WRITERS=(record stat flame html export archive)

# Leaves us in a sticky folder, with a recording in ../run and root's file ../private/file.
enter_shared_folder() {
    need_root
    unset SUDO_UID
    chmod 755 .
    record -e cpu-clock:u -o run -- "$PROGRAMS/split" >/dev/null
    mkdir -m 700 private private/empty
    echo precious >private/file
    mkdir -m 1777 shared
    cd shared || return
}

# write_with COMMAND PATH
write_with() {
    case $1 in
    record) timeout 20 dotperf record -q -e cpu-clock:u -o "$2" -- true ;;
    stat) timeout 20 dotperf stat -e task-clock -o "$2" -- true ;;
    export) timeout 20 dotperf export --format pprof -i ../run -o "$2" ;;
    *) timeout 20 dotperf "$1" -i ../run -o "$2" ;;
    esac
}

is_refused() {
    run ! write_with "$@"
    contains "$output" "in a shared folder"
    equal "$(cat ../private/file)" precious
    equal "$(find ../private | sort | xargs)" "../private ../private/empty ../private/file"
}

@test "no command writes through another user's link, wherever it is on the way" {
    enter_shared_folder
    as_nobody ln -s ../private/file to-file
    as_nobody ln -s ../private/new dangling
    as_nobody ln -s ../private/empty to-folder
    as_nobody mkdir theirs
    as_nobody ln -s ../../private/file theirs/inner
    ln -s to-file chain
    for writer in "${WRITERS[@]}"; do
        for path in to-file dangling to-folder to-folder/ to-folder/. to-folder/new theirs/inner chain "$PWD/chain"; do
            is_refused "$writer" "$path"
        done
    done
}

@test "no command writes to another user's file, FIFO or folder" {
    enter_shared_folder
    as_nobody touch file
    as_nobody mkfifo fifo
    as_nobody mkdir folder
    for writer in "${WRITERS[@]}"; do
        for path in file fifo folder; do
            is_refused "$writer" "$path"
        done
    done
    [ ! -s file ]
    ln ../private/file hard
    is_refused stat hard
}

@test "record takes no planted DIR.new, DIR.old or snapshot" {
    enter_shared_folder
    as_nobody ln -s ../private/empty a.new
    is_refused record a
    as_nobody mkdir b.new
    is_refused record b
    write_with record c
    as_nobody ln -s ../run c.old
    is_refused record c
    as_nobody ln -s ../private/empty .perf.1
    start_recorder -e cpu-clock:u --overwrite -- sleep 60 2>errors
    kill -USR2 "$RECORDER"
    eventually grep -q '.perf.1 is not saved.*link of another user' errors
    kill "$RECORDER"
    wait "$RECORDER" || true
    equal "$(ls ../private/empty)" ""
}

@test "links that appear inside a recording are not followed" {
    enter_shared_folder
    cp "$PROGRAMS/split" program
    # The keeper has a file to list as missed, and with a larger budget one to copy.
    record -e cpu-clock:u --keep-budget 1K -o a -- sh -c 'ln -s ../../../private/file a/objects/missed; ./program'
    record -e cpu-clock:u -o b -- sh -c 'mv b/objects b/moved; ln -s ../../private/empty b/objects; ./program'
    equal "$(cat ../private/file)" precious
    equal "$(ls ../private/empty)" ""
}

@test "one's own links and FIFOs, those of who ran sudo, and devices are written to" {
    enter_shared_folder
    ln -s ../private folder
    for writer in "${WRITERS[@]}"; do
        ln -s "folder/$writer" "$writer"
        write_with "$writer" "$writer"
        write_with "$writer" "$writer"
        [ -L "$writer" ]
        [ -s "../private/$writer" ]
    done
    [ -d ../private/record.old ]
    as_nobody ln -s ../private/sudo theirs
    SUDO_UID=65534 write_with flame theirs
    cmp ../private/sudo flame
    write_with flame /dev/null
    write_with flame /dev/stdout | cmp - flame
    write_with flame /dev/stdout >redirected
    cmp redirected flame
    write_with stat /dev/stdout | grep task-clock
    mkfifo fifo
    start write_with flame fifo
    cmp fifo flame
}
