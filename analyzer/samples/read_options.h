/* What to read of a recording, and where to look for names. */
#pragma once

#include "analyzer/samples/filter.h"
#include "analyzer/symbols/locate.h"
#include "common/options.h"

/* A zeroed one is the default. */
struct read_options {
    uint64_t threads; /* 0: as the environment says */
    struct symbol_options symbols;
    enum choice inlined;
    bool full_source_paths, prefers_dumps;
    struct filter filter;
    struct input_request input;
};

/* Each of these tables is for a struct read_options. */
extern const struct option_spec thread_option_specs[], symbol_option_specs[], naming_option_specs[],
    task_filter_option_specs[], name_filter_option_specs[], frame_filter_option_specs[],
    event_filter_option_specs[], range_option_specs[];

void read_options_deinit(struct read_options *options);
