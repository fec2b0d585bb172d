/*
 * dump info|rows|json|samples PATH [OPTION...] [-- OPTION...]: what the library makes of a
 * recording, in lines of fields between tabs. The later options are for the rows or the cursor.
 */
#include "analyzer/library/dotperf.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void must(dotperf_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "error %d: %s\n", dotperf_error_code(error), dotperf_error_message(error));
    dotperf_error_free(error);
    _exit(1);
}

static void print_warning(void *user, const char *code, const char *message)
{
    fprintf(user, "%s: %s\n", code, message);
}

static void print_info(dotperf_recording *recording)
{
    char *json;
    must(dotperf_info(recording, &json));
    fputs(json, stdout);
    free(json);
}

static void print_rows(dotperf_recording *recording, const char *const *options, bool as_json)
{
    dotperf_rows *rows;
    must(dotperf_rows_open(recording, options, &rows));
    char *json = dotperf_rows_json(rows);
    fputs(as_json ? json : "", stdout);
    free(json);
    for (const dotperf_row *row; !as_json && (row = dotperf_rows_next(rows));) {
        printf("%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64, row->event, row->samples,
               row->period, row->children_samples, row->children_period);
        for (size_t i = 0; i < row->key_count; i++)
            printf("\t%s", row->keys[i]);
        putchar('\n');
    }
    dotperf_rows_close(rows);
}

static void print_samples(dotperf_recording *recording, const char *const *options)
{
    dotperf_cursor *cursor;
    must(dotperf_cursor_open(recording, options, &cursor));
    const dotperf_record *sample;
    while (must(dotperf_cursor_next(cursor, &sample)), sample) {
        const dotperf_frame *const *frames;
        size_t depth;
        must(dotperf_cursor_stack(cursor, sample->stack_id, &frames, &depth));
        printf("%s\t%" PRIu64 "\t%" PRIu64 "\t%d\t%s\t%s\t%s", sample->event, sample->time_ns,
               sample->period, sample->tid, sample->comm, sample->dso, sample->symbol);
        while (depth--)
            printf("\t%s", frames[depth]->symbol);
        putchar('\n');
    }
    dotperf_cursor_close(cursor);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    const char **options = (const char **)argv + 3, **later = options;
    while (*later && strcmp(*later, "--") != 0)
        later++;
    if (*later)
        *later++ = NULL;
    dotperf_context *context = dotperf_context_create(environ, NULL, print_warning, stderr);
    dotperf_recording *recording;
    must(dotperf_open(context, argv[2], options, &recording));
    dotperf_context_free(context);
    if (strcmp(argv[1], "info") == 0)
        print_info(recording);
    else if (strcmp(argv[1], "samples") == 0)
        print_samples(recording, later);
    else
        print_rows(recording, later, strcmp(argv[1], "json") == 0);
    dotperf_close(recording);
    if (fflush(stdout) == 0)
        return 0;
    perror("dump");
    return 1;
}
