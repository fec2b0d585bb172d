/* The recorder's command line. */
#pragma once

#include "common/cli/command_line.h"
#include "recorder/options.h"

#define RECORD_ALTERNATIVES TARGET_ALTERNATIVES, "event filter", "freq count", "threads num-thread"

/* A command that is record with more options. Their letters hide those of record's targets. */
struct record_variant {
    const char *command, *description, *examples;
    struct option_group group;
};

/* `variant`, `defaults` and `applied` may be NULL. The last two are as in struct command_line. */
MUST_CHECK struct error *record_variant_parse(struct record_options *options,
                                              const struct record_variant *variant,
                                              const struct option_defaults *defaults,
                                              struct applied_options *applied, int argc,
                                              char **argv);

MUST_CHECK static inline struct error *record_options_parse(struct record_options *options,
                                                            const struct option_defaults *defaults,
                                                            struct applied_options *applied,
                                                            int argc, char **argv)
{
    return record_variant_parse(options, NULL, defaults, applied, argc, argv);
}
