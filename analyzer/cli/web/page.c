#include "analyzer/cli/web/page.h"

#include <resolv.h>

#include "analyzer/cli/web/markup.h"
#include "analyzer/cli/web/page_functions.h"
#include "analyzer/export/info.h"
#include "common/text.h"

EMBED_ASSET(page_body, "page.html");
EMBED_ASSET(page_palette, "palette.css");
EMBED_ASSET(page_style, "page.css");
EMBED_ASSET(page_search_script, "search.js");
EMBED_ASSET(page_labels_script, "labels.js");
EMBED_ASSET(page_data_script, "data.js");
EMBED_ASSET(page_weigh_script, "weigh.js");
EMBED_ASSET(page_widgets_script, "widgets.js");
EMBED_ASSET(page_state_script, "state.js");
EMBED_ASSET(page_strip_script, "strip.js");
EMBED_ASSET(page_heat_script, "heat.js");
EMBED_ASSET(page_tracks_script, "tracks.js");
EMBED_ASSET(page_tasks_script, "tasks.js");
EMBED_ASSET(page_graph_script, "graph.js");
EMBED_ASSET(page_table_script, "table.js");
EMBED_ASSET(page_overview_script, "overview.js");
EMBED_ASSET(page_script, "page.js");

/* They share one scope, and each uses only those before it. */
static const char *const scripts[] = {page_search_script,   page_labels_script,  page_data_script,
                                      page_weigh_script,    page_widgets_script, page_state_script,
                                      page_strip_script,    page_heat_script,    page_tracks_script,
                                      page_tasks_script,    page_graph_script,   page_table_script,
                                      page_overview_script, page_script};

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

/* What the page needs to spell a selection as a command line. */
static void add_command(const struct page_request *request, json_t *description)
{
    json_t *arguments = json_array(), *times = json_array();
    VEC_EACH (argument, &request->arguments)
        json_array_append_new(arguments, json_name(*argument));
    VEC_EACH (range, &request->session->filter.times)
        json_array_append_new(
            times, json_pack("[oo]", json_wide(range->from_ns), json_wide(range->to_ns)));
    json_object_set_new(description, "arguments", arguments);
    json_object_set_new(description, "times", times);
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

void page_write(const struct page_request *request, struct buf *out)
{
    const struct session *session = request->session;
    AUTO(buf_deinit) struct buf tables = {0};
    AUTO_JSON json_t *description = page_data_build(request, &tables);
    add_trust(session, request->profile, description);
    add_command(request, description);
    json_object_set_new(description, "listings", page_listings(request));
    json_object_set_new(description, "waits", page_waits(request));
    const char *host = session->recording.features.host;
    AUTO_FREE char *usual_title =
        must_asprintf("%s%s%s", session->recording.name, host ? " on " : "", host ? host : "");
    buf_add_string(out,
                   "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                   "<meta name=\"viewport\" content=\"width=device-width\">\n"
                   "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                   "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n<title>");
    markup_add_name(out, request->title ? request->title : usual_title);
    buf_printf(
        out,
        "</title>\n<style>\n%s%s</style>\n%s<script type=\"application/json\" id=\"description\">",
        page_palette, page_style, page_body);
    add_description(out, description);
    buf_add_string(out, "</script>\n<script type=\"text/plain\" id=\"tables\">");
    size_t room = tables.size / 3 * 4 + 8;
    out->size +=
        (size_t)b64_ntop((const u_char *)tables.data, tables.size, buf_room(out, room), room);
    buf_add_string(out, "</script>\n<script>\n");
    for (size_t i = 0; i < ARRAY_SIZE(scripts); i++)
        buf_add_string(out, scripts[i]);
    buf_add_string(out, "</script>\n</html>\n");
}
