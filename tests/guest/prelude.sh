# Comes before every script in a guest.
# shellcheck shell=bash

CALLS=syscalls:sys_enter_getppid

# Waits for a command to succeed. Only the guest's own timeout ends it.
await() {
    (
        set +x
        until "$@" 2>/dev/null; do sleep 0.1; done
    )
}

# set_online 0|1 CPU...
set_online() {
    local state=$1 cpu
    shift
    for cpu; do echo "$state" >"/sys/devices/system/cpu/cpu$cpu/online"; done
}

# count_calls NAME OPTIONS...: records every getppid call of `counts`, into /out/NAME.
count_calls() {
    local name=$1
    shift
    dotperf-record -e $CALLS --keep-objects=none -m 64K -o "/out/$name" "$@"
}

# A command that makes 100 + N calls on each CPU N that it is given.
cat >/bin/tour <<'END'
#!/bin/sh -e
for cpu; do taskset -c "$cpu" ./counts $((100 + cpu)); done
END

# A command that prints, for each drain thread of a process or else its parent, where it may run.
cat >/bin/pins <<'END'
#!/bin/sh -e
awk '$1 == "Name:" { name = $2 } $1 == "Cpus_allowed_list:" && name == "dotperf-drain" { print $2 }' \
    /proc/"${1:-$PPID}"/task/*/status | sort -n | xargs
END
chmod +x /bin/tour /bin/pins
