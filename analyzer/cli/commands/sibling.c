#include "analyzer/cli/commands/sibling.h"

#include "analyzer/live/unwinding.h"
#include "analyzer/probes/finder.h"
#include "common/text.h"

#include <sys/xattr.h>
#include <unistd.h>

#define EVENT_OPTION "--event="

char *sibling_path(void)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    return must_asprintf("%.*s" RECORDER_NAME, self ? (int)(path_base(self) - self) : 0,
                         self ? self : "");
}

struct error *settle_or_hand_over(struct record_options *options,
                                  const struct applied_options *applied, string_vec *argv)
{
    AUTO_FREE char *path = sibling_path();
    options->unwinder = &unwinding_operations;
    if (geteuid() == 0 || record_options_unwind(options) || *path != '/' ||
        getxattr(path, "security.capability", NULL, 0) <= 0 || access(path, X_OK) < 0)
        return record_options_settle(options, probe_find_with_calls);
    TRY(target_resolve(&options->target, options->command != NULL));
    const struct user_probe blank = {.target = &options->target,
                                     .command = options->command,
                                     .environment = options->environment};
    vec_push(argv, must_strdup(path));
    VEC_EACH (definition, &options->events.definitions)
        vec_push(argv, must_asprintf("--define-event=%s", *definition));
    VEC_EACH (option, applied) {
        if (text_starts_with(option->argument, "--event-file="))
            continue;
        AUTO(buf_deinit) struct buf argument = {0};
        bool has_events = text_starts_with(option->argument, EVENT_OPTION);
        buf_add_string(&argument, has_events ? EVENT_OPTION : option->argument);
        if (has_events)
            TRY(probes_spell_out(option->argument + strlen(EVENT_OPTION), probe_find_with_calls,
                                 blank, &argument));
        vec_push(argv, buf_take(&argument));
    }
    if (options->command)
        vec_push(argv, must_strdup("--"));
    for (char **word = options->command; word && *word; word++)
        vec_push(argv, must_strdup(*word));
    vec_push(argv, NULL);
    return NULL;
}

struct error *sibling_become(const string_vec *argv)
{
    execv(argv->items[0], argv->items);
    return error_advise(
        error_errno("cannot run %s", argv->items[0]),
        "if it has capabilities that are not allowed here, remove them with 'setcap -r'");
}
