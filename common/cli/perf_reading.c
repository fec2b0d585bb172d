/* What is left out of perf's commands that read a recording. */
#include "common/cli/perf_omissions.h"

#define REPORTS "report,mem report"
#define READERS REPORTS ",script,annotate,diff"
#define FIELDS "script -F"

#define DECODE_TRACES                                                                        \
    "processor traces are not decoded, so read that perf.data with perf; for branches, use " \
    "'dotperf record -b'"

const struct perf_omission perf_reading_omissions[] = {
    {READERS, "-D,--dump-raw-trace,--dump-unsorted-raw-trace,--disable-order,--show-round-events",
     "'dotperf script -D' prints every record, in the order in which they are stored"},
    {READERS, "-k,--vmlinux,--ignore-vmlinux,-m,--modules",
     "the kernel and its modules are named from the recording's kallsyms; give another with "
     "--kallsyms"},
    {READERS,
     "--itrace,--insn-trace,--call-trace,--call-ret-trace,--graph-function,--xed,--max-blocks",
     DECODE_TRACES},
    {READERS, "--guest*",
     "a guest's samples are one row, [guest]; record inside the guest for its names"},
    {READERS, "--switch-on,--switch-off,--show-on-off-events",
     "find those events' times with 'dotperf script', and give them to --time"},
    {READERS, "--stitch-lbr", "for deep stacks, record with --call-graph unwind"},
    {READERS, "--objdump",
     "the disassembler is built in; choose its syntax with 'dotperf annotate -M'"},
    {READERS, "--prefix,--prefix-strip", "give a root for source files with --symfs"},
    {READERS, "--gtk", "use 'dotperf html' for a page, or 'dotperf report --tui'"},

    {REPORTS, "-M,--disassembler-style,--source,--asm-raw,--percent-type",
     "use 'dotperf annotate' for instructions and source"},
    {REPORTS, "--branch-history,--total-cycles",
     "use 'dotperf report -b --weight cycles', or 'dotperf script -F +brstacksym'"},
    {REPORTS, "--group-sort-idx",
     "a group is sorted by its first event; choose events with --event"},
    {REPORTS, "--ignore-callees", "use '-s parent -p REGEX' to add up what those functions call"},
    {REPORTS, "--mem-mode", "use 'dotperf mem report'"},
    {REPORTS, "--mmaps", "use 'dotperf script --show-mmap-events'"},
    {REPORTS, "--tasks",
     "use -T for the sampled threads, or 'dotperf script --show-task-events' for all"},
    {REPORTS, "--ns", "use 'dotperf script --ns', or give -s time a --time-quantum in ns"},
    {REPORTS, "--pretty", "use -T with -t SEP for the threads in plain columns"},
    {REPORTS, "--raw-trace", "name a tracepoint's fields as keys, as in -s field:NAME"},
    {REPORTS, "--samples", "use 'dotperf script --symbols NAME' for a function's samples"},
    {REPORTS, "--show-ref-call-graph", "record with -g, which gives every event its stacks"},
    {REPORTS, "--socket-filter",
     "use -s socket, or give that socket's CPUs to --cpu; -I lists them"},

    {"script", "-g,--gen-script,-s,--script,-l,--list,--dlfilter,--dlarg,--list-dlfilters",
     "for a script of your own, use 'dotperf script --json' or the Python module"},
    {"script", "-a,--all-cpus", "this command only reads; use 'dotperf record -a' first"},
    {"script", "--debug-mode", "use 'dotperf verify' to check a recording"},
    {"script", "-L,--Latency",
     "use 'dotperf latency', or --deltatime for the gaps between samples"},
    {"script", "--addr-range", "use --symbols, or 'dotperf annotate' for the instructions of one"},
    {"script", "--per-event-dump", "run it once for each event, with --event"},
    {"script", "--show-bpf-events,--show-text-poke-events",
     "--show-mmap-events shows the code that the kernel adds"},
    {"script", "--show-cgroup-events", "use 'dotperf report -s cgroup'"},
    {"script", "--show-namespace-events",
     "--show-task-events shows the tasks, and 'dotperf report -s cgroup' their containers"},
    {"script", "--show-kernel-path", "'dotperf info' tells where the kernel's symbols came from"},

    {FIELDS, "disasm", "use 'dotperf annotate' for the sampled instructions"},
    {FIELDS, "srccode", "use +srcline, or 'dotperf annotate' for the text of lines"},
    {FIELDS, "brstackinsn,brstackinsnlen,brstackoff", "use +brstack or +brstacksym"},
    {FIELDS, "flags,callindent,synth,ipc", DECODE_TRACES},
    {FIELDS, "iregs,uregs",
     "registers serve only to unwind; for a function's arguments, record a probe"},
    {FIELDS, "bpf-output", "use +trace for a payload"},
    {FIELDS, "metric", "use 'dotperf report --group' for the ratios of a group's events"},
    {FIELDS, "data_page_size,code_page_size,ins_lat",
     "use +data_src, +weight and +phys_addr for accesses to memory"},
    {FIELDS, "machine_pid,vcpu", "record inside the guest"},

    {"annotate", "--tui", "use 'dotperf report --tui', and press a on a function"},
    {"annotate", "--percent-type",
     "shares are of the function's event count; -n adds the samples, and --show-total-period the "
     "count"},
    {"annotate", "--asm-raw", "use 'objdump -d' for the bytes; the addresses are the same"},
    {"annotate", "-q,--quiet", "warnings go to stderr, so add 2>/dev/null"},

    {"diff", "-F,--formula", "--json has both sides' counts, the change and its noise"},
    {"diff", "-o,--order",
     "it compares two recordings, the biggest change first; --json can be sorted in any way"},
    {"diff", "-t,--field-separator", "use --json, or 'dotperf report --csv' on each recording"},
    {"diff", "-v,--verbose",
     "'dotperf info' on each recording lists its objects and their symbols"},
    {"diff", "--percentage",
     "shares are of what passes the filters; for shares of all, leave those out and use grep"},
    {"diff", "--stream,--cycles-hist", "use 'dotperf flame --diff' to compare paths"},

    {"archive", "--all", "an archive always holds the recording too, so leave it out"},
    {"archive", "--unpack",
     "every reading command takes the archive itself with -i; 'tar xf' unpacks it"},
    {0},
};
