/* `dotperf record` becomes the dotperf-record that is installed beside it. */
#include "analyzer/commands/commands.h"

#include "common/text.h"

#include <unistd.h>

struct error *find_recorder(char **path)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return error_advise(error_errno("cannot find this program's own path"), "mount /proc");
    *path = must_asprintf("%.*sdotperf-record", (int)(path_base(self) - self), self);
    return NULL;
}

struct error *command_record(int argc, char **argv)
{
    (void)argc;
    AUTO_FREE char *recorder = NULL;
    TRY(find_recorder(&recorder));
    free(argv[0]);
    argv[0] = must_strdup(recorder);
    execv(argv[0], argv);
    return error_advise(error_errno("cannot run %s", recorder), "install it beside dotperf");
}
