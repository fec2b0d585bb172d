#include "analyzer/export/json_text.h"

#include "common/json.h"

void json_text_add_name(struct buf *out, const char *name)
{
    size_t plain = 0;
    while (name[plain] >= ' ' && name[plain] <= '~' && name[plain] != '"' && name[plain] != '\\')
        plain++;
    if (name[plain]) {
        AUTO_JSON json_t *value = json_name(name);
        json_add_text(out, value, 0);
        return;
    }
    buf_add_char(out, '"');
    buf_add(out, name, plain);
    buf_add_char(out, '"');
}
