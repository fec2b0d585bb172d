#include "format/labels.h"

json_t *labels_to_json(const string_vec *labels)
{
    json_t *object = json_object();
    VEC_EACH (label, labels) {
        const char *equals = strchrnul(*label, '=');
        AUTO_FREE char *key = must_strndup(*label, (size_t)(equals - *label));
        json_object_set_new(object, key, json_name(equals + (*equals == '=')));
    }
    return object;
}

void labels_from_json(json_t *object, string_vec *labels)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at),
                   *value = json_string_value(json_object_iter_value(at));
        if (value && *key && !strchr(key, '='))
            vec_push(labels, must_asprintf("%s=%s", key, value));
    }
}
