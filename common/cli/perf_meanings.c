#include "common/cli/perf_meanings.h"

#include "common/text.h"

#include <fnmatch.h>

/* The first three are lists of globs. An option is "-x" for that letter alone, or its long name. */
static const struct {
    const char *commands, *options, *values, *meaning;
} meanings[] = {
    {"diff", "-c", "delta delta-abs ratio wdiff wdiff:* cycles",
     "here -c is --comms, which keeps only threads of that name, and not perf's --compute; leave "
     "it out, and give --normalize to compare shares"},
    {"diff", "-C", "*[!0-9,-]*", "here -C is --cpu, and not perf's --comms; write --comms"},
    {"script", "-d", "(none) -*",
     "here -d is --dsos, which takes the next word, and not perf's --debug-mode; 'dotperf verify' "
     "checks a recording"},
    {"*", "comms dsos symbols", "file://* *,file://*",
     "here that is a name, and not a file of names as in perf; give the names, with commas"},
    {"report", "call-graph", "*[0-9],[0-9]*",
     "here each number is the least percentage, and the last one counts; perf's limit on the "
     "number of branches is not taken"},
    {"record top stat", "cgroup", "*,*",
     "here that is one cgroup for all events, and not one for each as in perf"},
    {"record top", "mmap-pages", "*,*", "there is no second size, for perf's AUX area"},
    {"record top", "threads", "*/*", "perf's masks of CPUs are not taken; give a policy"},
    {"record top", "call-graph", "fp,*",
     "perf's depth and display settings are not taken; give fp alone"},
};

static bool matches_any(const char *globs, const char *text)
{
    AUTO(string_vec_deinit) string_vec patterns = {0};
    text_split(globs, " ", &patterns);
    VEC_EACH (pattern, &patterns)
        if (fnmatch(*pattern, text, 0) == 0)
            return true;
    return false;
}

const char *perf_meaning(const char *command, const char *spelling, const char *name,
                         const char *value)
{
    const char *space = strrchr(command, ' ');
    for (size_t i = 0; space && name && value && i < ARRAY_SIZE(meanings); i++)
        if ((matches_any(meanings[i].options, spelling) ||
             matches_any(meanings[i].options, name)) &&
            matches_any(meanings[i].commands, space + 1) &&
            matches_any(meanings[i].values, *value ? value : "(none)"))
            return meanings[i].meaning;
    return NULL;
}
