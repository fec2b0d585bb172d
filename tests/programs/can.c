/*
 * can sample|watch-writes|watch-code: exits with 0 if the kernel lets this user open such an event,
 * and with 77 if it does not. The tests ask this and not dotperf, whose failure must not skip them.
 */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CAN = 0, USAGE = 2, CANNOT = 77 };

static uint64_t watched;

int main(int argc, char **argv)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_BREAKPOINT,
                                   .size = sizeof(attr),
                                   .sample_period = 1000000,
                                   .disabled = 1,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1};
    const char *what = argc == 2 ? argv[1] : "";
    if (strcmp(what, "sample") == 0) {
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_CPU_CLOCK;
    } else if (strcmp(what, "watch-writes") == 0) {
        attr.bp_type = HW_BREAKPOINT_W;
        attr.bp_addr = (uintptr_t)&watched;
        attr.bp_len = sizeof(watched);
    } else if (strcmp(what, "watch-code") == 0) {
        attr.bp_type = HW_BREAKPOINT_X;
        attr.bp_addr = (uintptr_t)main;
        attr.bp_len = sizeof(long);
    } else {
        fputs("usage: can sample|watch-writes|watch-code\n", stderr);
        return USAGE;
    }
    return syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) >= 0 ? CAN : CANNOT;
}
