/* What goes into an archive: the recording, and everything that its samples touch. */
#pragma once

#include "analyzer/archive/packer.h"
#include "analyzer/profile/profile.h"

/* Set the first two fields, and the manifest's mode, in a zeroed one. */
struct contents {
    struct session *session;
    bool with_sources;
    struct profile scanned; /* it has no names */
    struct packer packer;
    struct manifest manifest;
    struct {
        size_t objects, debug_files, jit_logs, sources;
        bool has_kallsyms, needs_kallsyms;
    } counts;
    string_vec complaints; /* one line for each thing that could not be packed */
    string_vec missing_sources, newer_sources; /* paths; the second are packed all the same */
};

/* What there is to warn of is added to the recording. */
MUST_CHECK struct error *contents_collect(struct contents *contents);
void contents_deinit(struct contents *contents);

/* The part that is ELF and source files. */
MUST_CHECK struct error *contents_add_objects(struct contents *contents);
