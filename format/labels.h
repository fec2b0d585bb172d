/* A recording's labels, as strings of the form KEY=VALUE and as a JSON object. */
#pragma once

#include "common/json.h"

json_t *labels_to_json(const string_vec *labels);
/* Appends those that are valid. */
void labels_from_json(json_t *object, string_vec *labels);
