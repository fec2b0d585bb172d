#include "analyzer/export/report_json.h"
#include "analyzer/library/recording.h"
#include "analyzer/profile/row_request.h"

enum { NUMBER_BYTES = 12 };

struct dotperf_rows {
    struct row_request request;
    struct profile profile;
    struct rows rows;
    size_t next;
    dotperf_row row;
    const char *keys[MAX_SORT_KEYS];
    char numbers[MAX_SORT_KEYS][NUMBER_BYTES];
};

static struct error *build(dotperf_rows *rows, dotperf_recording *recording,
                           const char *const *options)
{
    struct row_request *request = &rows->request;
    const struct option_group groups[] = {{NULL, row_request_specs, request},
                                          {NULL, time_quantum_specs, &request->keying}};
    TRY(options_apply(groups, ARRAY_SIZE(groups), options));
    TRY(row_request_refuse_forms(request));
    row_request_settle(request, &recording->session, true);
    TRY(recording_build_profile(recording, row_request_details(request, true), &request->keying,
                                true, &rows->profile));
    row_request_judge(request, &rows->profile);
    rows_build(&rows->rows, &rows->profile, &request->rows);
    return NULL;
}

dotperf_error *dotperf_rows_open(dotperf_recording *recording, const char *const *options,
                                 dotperf_rows **rows)
{
    dotperf_rows *opened = must_calloc(1, sizeof(*opened));
    opened->request = ROW_REQUEST_INITIAL;
    struct error *error = build(opened, recording, options);
    *rows = error ? NULL : opened;
    if (error)
        dotperf_rows_close(opened);
    return public_error(error);
}

const dotperf_row *dotperf_rows_next(dotperf_rows *rows)
{
    if (rows->next == rows->rows.shown.count)
        return NULL;
    const struct row *row = rows->rows.shown.items[rows->next++];
    const struct sort_order *order = &rows->request.rows.order;
    for (size_t i = 0; i < order->count; i++) {
        uint32_t value = row_value(&rows->rows, row, i);
        snprintf(rows->numbers[i], NUMBER_BYTES, "%d", (int32_t)value);
        rows->keys[i] = order->keys[i].type == KEY_NUMBER
                            ? rows->numbers[i]
                            : sort_key_text(&rows->profile, &order->keys[i], value);
    }
    rows->row = (dotperf_row){.event = rows->profile.events.items[row->event].name,
                              .key_count = order->count,
                              .keys = rows->keys,
                              .samples = row->self.samples,
                              .period = row->self.period,
                              .children_samples = row->children.samples,
                              .children_period = row->children.period};
    return &rows->row;
}

char *dotperf_rows_json(const dotperf_rows *rows)
{
    struct buf text = {0};
    report_add_json(&rows->rows, &text, NULL, NULL);
    return buf_take(&text);
}

void dotperf_rows_close(dotperf_rows *rows)
{
    if (!rows)
        return;
    rows_deinit(&rows->rows);
    profile_deinit(&rows->profile);
    free(rows);
}
