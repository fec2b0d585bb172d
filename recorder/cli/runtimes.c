#include "recorder/cli/runtimes.h"

#include "common/cli/terminal.h"

#include <unistd.h>

#define MARK_VARIABLE "DOTPERF_RUNTIMES"

static void set(const struct record_options *options, const char *name, const char *value)
{
    setenv(name, value, 1);
    const char *quote = strchr(value, ' ') ? "'" : "";
    if (!options->quiet)
        notice("set %s=%s%s%s", name, quote, value, quote);
}

/* The user's options come last, where they win. A switch that the user has set stays as it is. */
static bool ask(const struct record_options *options, enum runtime runtime)
{
    const struct runtime_facts *facts = &runtime_facts[runtime];
    const char *own = getenv(facts->variable);
    own = own ? own : "";
    if (*own && (!facts->takes_options || count_requests(runtime, own))) {
        if (!options->quiet)
            notice("left %s as you set it", facts->variable);
        return false;
    }
    AUTO_FREE char *value = must_asprintf("%s%s%s", facts->value, *own ? " " : "", own);
    set(options, facts->variable, value);
    return true;
}

void runtimes_set_variables(struct record_options *options)
{
    for (enum runtime runtime = 0; runtime < RUNTIMES; runtime++)
        if (ask(options, runtime))
            options->asked_runtimes |= (runtime_set)(1 << runtime);
    if (options->target.kind == TARGET_COMMAND || !options->asked_runtimes)
        return;
    AUTO_FREE char *pid = must_asprintf("%d", getpid());
    set(options, MARK_VARIABLE, pid);
    options->runtimes_mark = must_asprintf(" " MARK_VARIABLE "=%s ", pid);
}
