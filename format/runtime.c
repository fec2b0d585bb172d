#include "format/runtime.h"

#include "common/text.h"

#include <fnmatch.h>

const struct runtime_facts runtime_facts[RUNTIMES] = {
    [RUNTIME_PYTHON] =
        {"Python", "PYTHONPERFSUPPORT", "1", false, {"PYTHONPERFSUPPORT=", "-X perf", "-Xperf"}},
    [RUNTIME_NODE] = {"node",
                      "NODE_OPTIONS",
                      "--perf-basic-prof --interpreted-frames-native-stack",
                      true,
                      {"--perf-basic-prof", "--perf_basic_prof"}},
    /* Java before 17 would refuse to start without the first. */
    [RUNTIME_JVM] = {"the JVM",
                     "JAVA_TOOL_OPTIONS",
                     "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions "
                     "-XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer",
                     true,
                     {"+DumpPerfMapAtExit"}},
    [RUNTIME_DOTNET] = {".NET", "DOTNET_PerfMapEnabled", "1", false, {"_PerfMapEnabled="}},
};

runtime_set runtimes_of_file(const char *path)
{
    static const struct {
        const char *start, *rest;
        enum runtime runtime;
    } files[] = {
        {"python", "[23].[0-9]*", RUNTIME_PYTHON},
        {"libpython", "[23].[0-9]*", RUNTIME_PYTHON},
        {"node", "", RUNTIME_NODE},
        {"node", " (deleted)", RUNTIME_NODE},
        {"nodejs", "", RUNTIME_NODE},
        {"libnode.so", "*", RUNTIME_NODE},
        {"libjvm.so", "*", RUNTIME_JVM},
        {"libcoreclr.so", "*", RUNTIME_DOTNET},
    };
    const char *name = path_base(path);
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        if (text_starts_with(name, files[i].start) &&
            !fnmatch(files[i].rest, name + strlen(files[i].start), 0))
            return (runtime_set)(1 << files[i].runtime);
    return 0;
}

bool file_is_old_python(const char *path)
{
    if (!runtimes_have(runtimes_of_file(path), RUNTIME_PYTHON))
        return false;
    const char *version = strpbrk(path_base(path), "23");
    return version && (*version == '2' || strtoul(version + 2, NULL, 10) < 12);
}

size_t count_requests(enum runtime runtime, const char *text)
{
    const struct runtime_facts *facts = &runtime_facts[runtime];
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(facts->requests) && facts->requests[i]; i++)
        for (const char *at = text; (at = strstr(at, facts->requests[i])); at++)
            count++;
    return count;
}
