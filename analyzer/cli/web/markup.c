#include "analyzer/cli/web/markup.h"

#include "common/text.h"

void markup_add_text(struct buf *out, const char *inert)
{
    while (*inert) {
        size_t plain = strcspn(inert, "<>&\"'\xef");
        buf_add(out, inert, plain);
        inert += plain;
        if (text_starts_with(inert, "\xef\xbf\xbe") || text_starts_with(inert, "\xef\xbf\xbf")) {
            buf_printf(out, "\\xef\\xbf\\x%02x",
                       (uint8_t)inert[2]); /* XML has no such characters */
            inert += 3;
        } else if (*inert == '\xef') {
            buf_add_char(out, *inert++);
        } else if (*inert) {
            char c = *inert++;
            buf_add_string(out, c == '<'   ? "&lt;"
                                : c == '>' ? "&gt;"
                                : c == '&' ? "&amp;"
                                : c == '"' ? "&quot;"
                                           : "&#39;");
        }
    }
}

void markup_add_name(struct buf *out, const char *name)
{
    AUTO_FREE char *inert = text_inert(name);
    markup_add_text(out, inert);
}
