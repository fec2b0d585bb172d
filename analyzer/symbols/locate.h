/* Finding the very file that was recorded. One whose identity differs is never handed out. */
#pragma once

#include "analyzer/symbols/debug_file.h"

void locate_object(struct locator *locator, const struct object *object, enum need need,
                   struct object_files *files);
/* The same, for one whose file the caller has open as `fd`; or -1. */
void locate_opened_object(struct locator *locator, const struct object *object, int fd,
                          enum need need, struct object_files *files);
void object_files_close(struct object_files *files);
/* How a user can supply objects that were not found, of which some have a build-id or lack one. The
 * caller frees it. */
char *locate_advice(const struct locator *locator, bool some_have_id, bool some_lack_id);
/* When an object was built, or failing that, when it is known to have existed. 0 if neither. */
uint64_t locate_built_ns(const struct recording *recording, const struct object *object,
                         const struct elf_file *code);
