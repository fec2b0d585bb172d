#include "analyzer/cli/views/csv.h"

#include "common/text.h"

void csv_add_unquoted(struct buf *out, const char *name, const char *reserved)
{
    AUTO(buf_deinit) struct buf inert = {0};
    text_add_inert(&inert, name, reserved);
    const char *text = buf_string(&inert), *first = text + strspn(text, " ");
    for (const char *at = text; *at; at++) {
        if (at == first && strchr("=+-@", *at))
            buf_printf(out, "\\x%02x", *at);
        else
            buf_fill(out, *at, *at == '"' ? 2 : 1);
    }
}

void csv_add_name(struct buf *out, const char *name)
{
    buf_add_char(out, '"');
    csv_add_unquoted(out, name, "");
    buf_add_char(out, '"');
}
