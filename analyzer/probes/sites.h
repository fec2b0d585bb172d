/* Where a probe must go to be hit once for each call of a function, or each pass over a line. */
#pragma once

#include "analyzer/probes/binary.h"

/* Appends addresses. A return can be caught only where the function was not inlined. */
MUST_CHECK struct error *sites_of_function(const struct binary *binary, const char *function,
                                           bool at_return, u64_vec *sites);
/* The copy of a function that begins at a site. Without debug information, `die.addr` is NULL. */
struct site_instance {
    Dwarf_Die die;
    Dwarf_Die holder; /* the function whose frame it runs in: itself, unless it was inlined */
};

/* `found` is zeroed, and has room for one for each site. */
void sites_find_instances(const struct binary *binary, const char *function, const u64_vec *sites,
                          struct site_instance *found);
/* `file` is the end of a path. */
MUST_CHECK struct error *sites_of_line(const struct binary *binary, const char *file, uint64_t line,
                                       u64_vec *sites);
/* Appends the names of all functions, the inlined ones too. */
void sites_list_functions(const struct binary *binary, struct intern *names);

struct function_source {
    char *path;
    uint32_t first_line;
    struct idset lines; /* that can be probed */
};

MUST_CHECK struct error *sites_of_source(const struct binary *binary, const char *function,
                                         struct function_source *source);
void function_source_deinit(struct function_source *source);
