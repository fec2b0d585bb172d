/* dotperf-record: copies the kernel's ring buffers into a directory, and does little else. */
#include "common/json.h"
#include "recorder/cli/arguments.h"
#include "recorder/cli/command.h"

const int exit_status_failure = EXIT_OWN_FAILURE;

static struct error *record(int argc, char **argv, int *status)
{
    const struct environment environment = terminal_environment();
    AUTO(record_options_deinit)
    struct record_options options = record_options_initial(&environment);
    TRY(record_options_parse(&options, NULL, NULL, argc, argv));
    if (options.is_done)
        return NULL;
    TRY(record_options_settle(&options, NULL));
    return record_as_command(&options, status);
}

int main(int argc, char **argv)
{
    json_setup();
    int status = 0;
    struct error *error = record(argc, argv, &status);
    if (!error)
        return status;
    int error_status = error_report(error);
    return status ? status : error_status;
}
