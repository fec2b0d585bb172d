#include "analyzer/cli/web/page.h"

#include <resolv.h>

#include "analyzer/cli/web/markup.h"
#include "analyzer/export/info.h"
#include "common/text.h"

EMBED_ASSET(page_body, "page.html");
EMBED_ASSET(page_style, "page.css");
EMBED_ASSET(page_data_script, "data.js");
EMBED_ASSET(page_heat_script, "heat.js");
EMBED_ASSET(page_graph_script, "graph.js");
EMBED_ASSET(page_table_script, "table.js");
EMBED_ASSET(page_script, "page.js");

enum { MAX_SUMMARY_BYTES = 64 * 1024 };

static void add_trust(const struct session *session, const struct profile *profile,
                      json_t *description)
{
    json_t *warnings = json_array();
    VEC_EACH (warning, &profile->warnings) {
        AUTO_FREE char *inert = text_inert(warning->message);
        json_array_append_new(warnings, json_string(inert));
    }
    struct buf info = {0};
    info_add_text(profile, &session->recording, &info);
    const char *text = buf_string(&info),
               *end = memrchr(text, '\n', min_u64(info.size, MAX_SUMMARY_BYTES));
    json_object_set_new(description, "warnings", warnings);
    json_object_set_new(description, "summary", json_stringn(text, end ? (size_t)(end - text) : 0));
    json_object_set_new(description, "isFiltered",
                        json_boolean(!filter_is_empty(&session->filter)));
    json_object_set_new(description, "hasTimes", json_boolean(!session->recording.has_no_times));
    buf_deinit(&info);
}

/* Nothing in a script element may look like a tag. */
static void add_description(struct buf *out, const json_t *description)
{
    AUTO(buf_deinit) struct buf json = {0};
    json_add_text(&json, description, JSON_COMPACT);
    for (char *rest = buf_string(&json); rest;) {
        buf_add_string(out, strsep(&rest, "<"));
        buf_add_string(out, rest ? "\\u003c" : "");
    }
}

void page_write(const struct session *session, const struct profile *profile, const char *title,
                struct buf *out)
{
    AUTO(buf_deinit) struct buf tables = {0};
    AUTO_JSON json_t *description = page_data_build(session, profile, &tables);
    add_trust(session, profile, description);
    const char *host = session->recording.features.host;
    AUTO_FREE char *usual_title =
        must_asprintf("%s%s%s", session->recording.name, host ? " on " : "", host ? host : "");
    buf_add_string(out,
                   "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                   "<meta name=\"viewport\" content=\"width=device-width\">\n"
                   "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                   "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n<title>");
    markup_add_name(out, title ? title : usual_title);
    buf_printf(
        out,
        "</title>\n<style>\n%s</style>\n%s<script type=\"application/json\" id=\"description\">",
        page_style, page_body);
    add_description(out, description);
    buf_add_string(out, "</script>\n<script type=\"text/plain\" id=\"tables\">");
    size_t room = tables.size / 3 * 4 + 8;
    out->size +=
        (size_t)b64_ntop((const u_char *)tables.data, tables.size, buf_room(out, room), room);
    buf_printf(out, "</script>\n<script>\n%s%s%s%s%s</script>\n</html>\n", page_data_script,
               page_heat_script, page_graph_script, page_table_script, page_script);
}
