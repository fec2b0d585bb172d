/* dotperf-record: copies the kernel's ring buffers into a directory, and does little else. */
#include "common/json.h"
#include "recorder/session.h"

/* Below 126, as for env(1) and timeout(1): the rest belong to the workload. */
const int exit_status_failure = 125;

int main(int argc, char **argv)
{
    json_setup();
    AUTO(record_options_deinit) struct record_options options;
    int status = 0;
    struct error *error = record_options_parse(&options, argc, argv);
    if (!error && !options.is_done)
        error = session_run(&options, &status);
    if (!error)
        return status;
    int error_status = error_report(error);
    return status ? status : error_status;
}
