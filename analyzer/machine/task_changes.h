/* From the kernel's records of tasks and their maps to changes of the model. */
#pragma once

#include "analyzer/machine/machine.h"

/*
 * Appends the change that a record tells of, if any, and adds its name or object to the machine.
 * `identity` is what is known of the file behind a map that has no build-id.
 */
void task_changes_add(change_vec *changes, struct machine *machine, const struct side_record *side,
                      struct file_identity identity, bool is_snapshot);
