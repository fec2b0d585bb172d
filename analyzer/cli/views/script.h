/* Records in time order, in the text form of `perf script`. */
#pragma once

#include "analyzer/cli/views/output.h"
#include "analyzer/profile/profile.h"

enum script_field {
    FIELD_COMM = 1 << 0,
    FIELD_PID = 1 << 1,
    FIELD_TID = 1 << 2,
    FIELD_CPU = 1 << 3,
    FIELD_TIME = 1 << 4,
    FIELD_PERIOD = 1 << 5,
    FIELD_EVENT = 1 << 6,
    FIELD_TRACE = 1 << 7,
    FIELD_ADDR = 1 << 8,
    FIELD_IP = 1 << 9,
    FIELD_SYM = 1 << 10,
    FIELD_SYMOFF = 1 << 11,
    FIELD_DSO = 1 << 12,
    FIELD_SRCLINE = 1 << 13,
    FIELD_BRANCHES = 1 << 14,
    FIELD_NAMED_BRANCHES = 1 << 15,
    FIELD_DATA_SOURCE = 1 << 16,
    FIELD_LATENCY = 1 << 17,
    FIELD_PHYSICAL_ADDRESS = 1 << 18,
    FIELD_TIME_OF_DAY = 1 << 19,
    FIELD_MODE = 1 << 20,
    FIELD_CODE = 1 << 21,
    FIELD_CODE_SIZE = 1 << 22,
};

/* -F: a list of fields, or changes to each event's usual ones. */
struct field_choice {
    uint32_t added, removed;
    bool replaces;
    bool hides_events; /* as "sw:" does */
};

/* The kinds of event that -F tells apart. */
enum event_class {
    CLASS_HARDWARE,
    CLASS_SOFTWARE,
    CLASS_TRACE,
    CLASS_RAW,
    CLASS_BREAKPOINT,
    EVENT_CLASSES
};

struct script_options {
    struct field_choice fields[EVENT_CLASSES];
    bool in_nanoseconds, hide_stacks;
    bool from_first, from_previous; /* times count from that line's */
    bool show_tasks, show_maps, show_losses, show_switches;
    uint64_t max_depth;     /* 0: no limit */
    string_vec last_frames; /* a stack ends at a function of one of these names */
};

/* Takes the `fields`. */
MUST_CHECK struct error *script_parse_fields(void *choices, const char *text);
const struct field_choice *script_choice_for(const struct script_options *options,
                                             const struct event *event);
/* Fails if the recording cannot give a field that was asked for. */
MUST_CHECK struct error *script_check_fields(const struct script_options *options,
                                             const struct recording *recording);
/* The fields to print for an event. */
uint32_t script_fields_of(const struct script_options *options, const struct recording *recording,
                          uint32_t event);
/* What the profile needs. */
uint32_t script_details(const struct script_options *options, const struct session *session);

MUST_CHECK struct error *script_print(struct session *session, const struct profile *profile,
                                      const struct script_options *options, struct output *output);

/* The side records that are asked for, as an ordered cursor takes them. */
uint64_t script_side_types(const struct script_options *options);
/* Appends "PERF_RECORD_..." and its fields, as one line. */
void script_describe(const struct side_record *side, struct buf *out);

/* Append the fields `misc` and `tod`. */
void script_add_mode(struct record record, struct buf *out);
void script_add_time_of_day(const struct features *features, uint64_t time_ns, bool in_nanoseconds,
                            struct buf *out);

/* Appends those of `fields` that only a processor gives. */
void script_add_access(uint32_t fields, uint64_t sample_type, const struct sample *sample,
                       struct buf *out);
void script_add_branches(uint32_t fields, const struct profile *profile, struct window *window,
                         const struct entry *entry);
