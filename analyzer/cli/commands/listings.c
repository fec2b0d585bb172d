/* `buildid-list` and `evlist`: two parts of `info`, in the forms that scripts expect of perf. */
#include "analyzer/cli/commands/commands.h"

#include "analyzer/cli/commands/reading.h"
#include "common/text.h"

#include <inttypes.h>

struct error *command_buildid_list(int argc, char **argv)
{
    static const struct option_spec specs[] = {
        {"with-hits", 'H', OPTION_IGNORED, NULL, "no-op: only those are listed", 0, NULL}, {0}};
    const struct command_line line = {
        .command = "dotperf buildid-list",
        .description =
            "Prints the build-id and path of each file that a sample or its stack is in.",
        .examples = "  dotperf buildid-list\n",
    };
    AUTO(reading_deinit) struct reading reading = {0};
    TRY(reading_begin(&reading, line, (struct option_group){"Files", specs, &reading}, argc, argv));
    if (reading.is_done)
        return NULL;
    TRY(reading_run(&reading, DETAIL_NO_INLINED));
    warnings_drop(&reading.profile.warnings, "unresolved");
    warnings_drop(&reading.profile.warnings, "stacks-");
    AUTO(idset_deinit) struct idset hit = {0};
    VEC_EACH (function, &reading.profile.naming.functions)
        idset_add(&hit, (int32_t)function->object);
    struct output *output = reading_output(&reading);
    VEC_EACH (id, &hit) {
        const struct object *object = &reading.profile.objects.items[*id];
        const struct build_id *build_id = object->key.kind == OBJECT_KERNEL
                                              ? &reading.session.recording.features.kernel_build_id
                                              : &object->key.identity.build_id;
        if (!build_id->size)
            continue;
        buf_printf(&output->text, "%s ", build_id_hex(build_id).text);
        text_add_inert(&output->text, object->path, "");
        buf_add_char(&output->text, '\n');
    }
    return output_close(output);
}

struct evlist_options {
    bool with_rate, is_verbose;
};

struct error *command_evlist(int argc, char **argv)
{
    static const struct option_spec specs[] = {
        {"freq", 'F', OPTION_FLAG, NULL, "add how often each was sampled",
         offsetof(struct evlist_options, with_rate), NULL},
        {"verbose", 'v', OPTION_FLAG, NULL, "add that, and its type and config",
         offsetof(struct evlist_options, is_verbose), NULL},
        {0}};
    const struct command_line line = {
        .command = "dotperf evlist",
        .description = "Prints the events that were recorded.",
        .examples = "  dotperf evlist -F\n",
    };
    struct evlist_options options = {0};
    AUTO(reading_deinit) struct reading reading = {.takes = TAKES_INPUT_ONLY};
    TRY(reading_begin(&reading, line, (struct option_group){"Events", specs, &options}, argc,
                      argv));
    if (reading.is_done)
        return NULL;
    struct output *output = reading_output(&reading);
    VEC_EACH (event, &reading.session.recording.events) {
        const struct perf_event_attr *attr = &event->attr;
        text_add_inert(&output->text, event->name, "");
        if (options.with_rate || options.is_verbose)
            buf_printf(&output->text, ": sample_%s=%" PRIu64, attr->freq ? "freq" : "period",
                       (uint64_t)attr->sample_period);
        if (options.is_verbose)
            buf_printf(&output->text, ", type: %" PRIu32 ", config: %#" PRIx64, attr->type,
                       (uint64_t)attr->config);
        buf_add_char(&output->text, '\n');
    }
    return output_close(output);
}
