/* What all commands that read a recording share: their options, and their start and end. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/cli/views/output_file.h"
#include "analyzer/derived/derived.h"
#include "analyzer/profile/keying.h"
#include "common/cli/command_line.h"

/* A zeroed one is ready for reading_begin(). */
struct reading {
    struct error *(*check_options)(const void *own); /* optional; called before anything is read */
    /* Of the shared options. */
    enum { TAKES_ALL, TAKES_SYMBOLS, TAKES_INPUT_ONLY, TAKES_TASK_FILTERS } takes;
    bool takes_command;     /* options end at the first operand */
    const char *only_event; /* in place of -e; or NULL */
    bool merges;            /* it takes several -i */
    bool takes_counted;     /* it needs no times or addresses; `merges` implies that */
    bool takes_parts;       /* it goes through the parts of a folder by itself */
    bool merges_twins;      /* an event of each kind of core becomes one */
    VEC(const char *) inputs;
    bool has_default_input; /* the command put .perf among `inputs`, unasked */
    char **operands;
    struct option_defaults defaults;
    struct read_options options;
    struct output_options output_options;
    struct option_group more_options; /* optional; they come before the command's own */
    struct derive_request derive;
    struct keying *keying;  /* of a command that takes -s */
    struct session session; /* of the first input */
    struct profile profile; /* of all of them */
    struct output output;
    bool is_done; /* --help was answered */
};

/* Parses the command line, `own` options and shared ones, and opens the recording unless `is_done`.
 */
MUST_CHECK struct error *reading_begin(struct reading *reading, struct command_line line,
                                       struct option_group own, int argc, char **argv);
/* The two halves of that, for a command that works out its `inputs`. */
MUST_CHECK struct error *reading_parse(struct reading *reading, struct command_line line,
                                       struct option_group own, int argc, char **argv);
MUST_CHECK struct error *reading_open(struct reading *reading);
/* Opens a later part of the folder that is input `index`, in a zeroed session. */
MUST_CHECK struct error *reading_open_part(const struct reading *reading, struct session *session,
                                           size_t index, const struct input_request *part);
/* Builds the profile. */
MUST_CHECK struct error *reading_run(struct reading *reading, uint32_t details);
/* Those of the profile, or of the recording if there is none. */
const struct warnings *reading_warnings(const struct reading *reading);
/* Prints the warnings, and returns where the results go. */
struct output *reading_output(struct reading *reading);
/* Refuses to replace the input, or to write into it. */
MUST_CHECK struct error *reading_open_destination(const struct reading *reading,
                                                  struct destination *destination, const char *name,
                                                  bool is_binary);
void reading_deinit(struct reading *reading);
