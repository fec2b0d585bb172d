#include "analyzer/cli/views/annotation.h"

#include <inttypes.h>

#include "analyzer/symbols/disassembly.h"
#include "analyzer/symbols/source_file.h"
#include "analyzer/symbols/sources.h"
#include "common/sort.h"
#include "common/text.h"
#include "format/object_index.h"

enum { HOTTEST_LINES = 10, MAX_NOTES = 4, SHARE_WIDTH = 8, SAMPLES_WIDTH = 9, PERIOD_WIDTH = 15 };

struct annotation_request {
    struct locator *locator;
    const struct object *object;
    const char *name, *event;
    uint64_t event_period;
    sampled_instruction_vec sampled;
    struct annotation_options options;
    string_vec members; /* the inert names of a group's events */
    struct ratios ratios;
};

struct source {
    struct source_file file;
    VEC(const char *) lines;
};

struct listing {
    const struct annotation_request *request;
    struct output *output;
    struct elf_names *names;
    struct source_reader *reader;
    const struct sampled_instruction *sampled;
    size_t sampled_count;
    struct group_weights total;
    instruction_vec instructions;
    VEC(struct group_weights) weights; /* by instruction */
    struct source_job lines;           /* its places are the instructions' */
    struct map64 files;                /* numbers those that the lines are in */
    VEC(struct source) sources;        /* by that number */
    size_t notes;
};

static void listing_deinit(struct listing *listing)
{
    instruction_vec_deinit(&listing->instructions);
    vec_deinit(&listing->weights);
    source_job_deinit(&listing->lines);
    map64_deinit(&listing->files);
    VEC_EACH (source, &listing->sources) {
        source_file_deinit(&source->file);
        vec_deinit(&source->lines);
    }
    vec_deinit(&listing->sources);
}

/* Frees the error. */
static void print_note(struct listing *listing, struct error *note)
{
    if (listing->notes++ < MAX_NOTES) {
        output_color(listing->output, ANSI_YELLOW);
        buf_add_string(&listing->output->text, "# ");
        text_add_inert(&listing->output->text, note->message, "");
        output_color(listing->output, NULL);
        buf_add_char(&listing->output->text, '\n');
    }
    error_free(note);
}

static size_t column_width(const char *heading)
{
    return max_u64(SHARE_WIDTH, text_width(heading) + 2);
}

static void add_aligned(struct buf *out, const char *text, size_t width)
{
    buf_fill(out, ' ', width - min_u64(width, text_width(text)));
    buf_add_string(out, text);
}

static void print_share(const struct listing *listing, uint64_t period, uint64_t total,
                        size_t width)
{
    double percent = percent_of(period, total);
    buf_fill(&listing->output->text, ' ', period ? width - SHARE_WIDTH : width);
    if (!period)
        return;
    output_color(listing->output, color_of_share(percent));
    buf_printf(&listing->output->text, "%7.2f%%", percent);
    output_color(listing->output, NULL);
}

static void print_count(struct buf *out, uint64_t count, int width)
{
    buf_printf(out, "%*.0" PRIu64, width, count); /* zero is left blank */
}

/* With no weights, it leaves their room blank. */
static void print_shares(const struct listing *listing, const struct group_weights *weights)
{
    const struct annotation_request *request = listing->request;
    for (size_t i = 0; i == 0 || i < request->members.count; i++)
        print_share(listing, weights->of[i].period, listing->total.of[i].period,
                    request->members.count ? column_width(request->members.items[i]) : SHARE_WIDTH);
    if (request->options.shows_samples)
        print_count(&listing->output->text, weights->of[0].samples, SAMPLES_WIDTH);
    if (request->options.shows_period)
        print_count(&listing->output->text, weights->of[0].period, PERIOD_WIDTH);
    for (size_t i = 0; i < request->ratios.count; i++) {
        const struct ratio *ratio = &request->ratios.items[i];
        AUTO(buf_deinit) struct buf value = {0};
        if (weights->of[ratio->per].period)
            ratio_add_value(ratio, weights, &value);
        add_aligned(&listing->output->text, buf_string(&value), column_width(ratio->heading));
    }
}

static void print_headings(const struct listing *listing, const char *rest)
{
    const struct annotation_request *request = listing->request;
    struct buf *out = &listing->output->text;
    buf_add_string(out, request->members.count ? "#\n#" : "#\n#  Share");
    if (request->options.shows_samples)
        add_aligned(out, "Samples", SAMPLES_WIDTH);
    if (request->options.shows_period)
        add_aligned(out, "Period", PERIOD_WIDTH);
    for (size_t i = 0; i < request->members.count; i++)
        add_aligned(out, request->members.items[i], column_width(request->members.items[i]) - !i);
    for (size_t i = 0; i < request->ratios.count; i++)
        add_aligned(out, request->ratios.items[i].heading,
                    column_width(request->ratios.items[i].heading));
    buf_printf(out, "%s\n", rest);
}

static void load_source(struct listing *listing, struct source *source, const char *path)
{
    const struct annotation_request *request = listing->request;
    struct error *error = source_file_load(&source->file, request->locator, path);
    if (error) {
        print_note(listing,
                   error_context(error->errnum
                                     ? error_advise(error, "give a root for it with --symfs")
                                     : error,
                                 "the source is missing"));
        return;
    }
    if (source_is_newer(&source->file, locate_built_ns(request->locator->recording, request->object,
                                                       &listing->names->files.code)))
        print_note(listing, error_new("%s is newer than the binary, so its text may not be what "
                                      "ran; restore it, or rebuild and record again",
                                      path));
    for (char *rest = buf_string(&source->file.text); rest;)
        vec_push(&source->lines, text_trim(strsep(&rest, "\n")));
}

/* The text of a line, or "". */
static const char *text_of_line(struct listing *listing, struct source_line line)
{
    if (listing->request->options.hides_source)
        return "";
    uint32_t file = map64_number(&listing->files, line.file);
    if (file == listing->sources.count) {
        vec_extend(&listing->sources, (size_t)file + 1);
        load_source(listing, vec_last(&listing->sources),
                    intern_text(&listing->lines.strings, line.file));
    }
    const struct source *source = &listing->sources.items[file];
    return line.number - 1 < source->lines.count ? source->lines.items[line.number - 1] : "";
}

static uint64_t key_of_line(struct source_line line)
{
    return (uint64_t)line.file << 32 | line.number;
}

static void print_line(struct listing *listing, const struct source_place *place)
{
    struct buf *out = &listing->output->text;
    AUTO_FREE char *text = must_strdup(text_of_line(listing, place->line));
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    const char *path = intern_text(&listing->lines.strings, place->line.file);
    text_add_inert(out, listing->request->options.has_full_paths ? path : path_base(path), "");
    buf_printf(out, ":%u", place->line.number);
    if (place->innermost != NO_ID) {
        buf_add_string(out, " (in ");
        text_add_inert(
            out,
            intern_text(&listing->lines.strings, listing->lines.calls.items[place->innermost].name),
            "");
        buf_add_char(out, ')');
    }
    buf_add_string(out, *text ? "  " : "");
    text_add_inert(out, text, "");
}

static struct group_weights weights_of_line(const struct listing *listing, struct source_line line)
{
    struct group_weights weights = {0};
    VEC_EACH (place, &listing->lines.places)
        if (key_of_line(place->line) == key_of_line(line))
            group_weights_add(&weights, &listing->weights.items[place->frame_id]);
    return weights;
}

static void print_hottest(struct listing *listing)
{
    AUTO(keyed_vec_deinit) keyed_vec hottest = {0};
    AUTO(map64_deinit) struct map64 numbers = {0};
    VEC_EACH (place, &listing->lines.places) {
        if (place->line.file == NO_ID)
            continue;
        text_of_line(listing, place->line); /* so that what there is to say of it comes first */
        uint32_t number = map64_number(&numbers, key_of_line(place->line));
        if (number >= hottest.count)
            vec_push(&hottest,
                     (struct keyed){UINT64_MAX, (uint64_t)(place - listing->lines.places.items)});
        hottest.items[number].key -= listing->weights.items[place->frame_id].of[0].period;
    }
    if (!hottest.count) {
        print_note(listing, listing->lines.problem
                                ? error_new("no source lines: %s", listing->lines.problem)
                                : error_new("no source lines; compile with -g, install the debug "
                                            "package, or give --debug-dir"));
        return;
    }
    vec_sort_by_key(&hottest);
    if (!listing->total.of[0].samples && !listing->request->members.count)
        return;
    if (listing->request->members.count || listing->request->options.shows_samples ||
        listing->request->options.shows_period)
        print_headings(listing, "  Hottest lines");
    else
        buf_add_string(&listing->output->text, "#\n# Hottest lines\n");
    for (size_t i = 0; i < min_u64(hottest.count, HOTTEST_LINES) && ~hottest.items[i].key; i++) {
        const struct source_place *place = &listing->lines.places.items[hottest.items[i].value];
        const struct group_weights weights = weights_of_line(listing, place->line);
        print_shares(listing, &weights);
        buf_add_string(&listing->output->text, "  ");
        print_line(listing, place);
        buf_add_char(&listing->output->text, '\n');
    }
}

/* `text` is the instruction's, which ends in " <TARGET>" if it has one. */
static void note_instruction(const struct listing *listing, uint64_t from_start, uint64_t period,
                             const char *text)
{
    annotated_vec *instructions = listing->request->options.instructions;
    const char *target = text_ends_with(text, ">") ? strstr(text, " <") : NULL;
    if (instructions)
        vec_push(instructions,
                 (struct annotated){listing->output->text.size, from_start, period,
                                    target ? must_strndup(target + 2, strlen(target) - 3) : NULL});
}

void annotated_vec_deinit(annotated_vec *instructions)
{
    VEC_EACH (instruction, instructions)
        free(instruction->target);
    vec_deinit(instructions);
}

static void print_instructions(struct listing *listing)
{
    struct output *output = listing->output;
    uint64_t line = key_of_line(NO_LINE);
    print_headings(listing, "   Address  Source and instructions");
    VEC_EACH (place, &listing->lines.places) {
        if (key_of_line(place->line) != line && place->line.file != NO_ID) {
            print_shares(listing, &(struct group_weights){0});
            buf_fill(&output->text, ' ', 12);
            output_color(output, ANSI_BOLD);
            print_line(listing, place);
            output_color(output, NULL);
            buf_add_char(&output->text, '\n');
        }
        line = key_of_line(place->line);
        const struct instruction *instruction = &listing->instructions.items[place->frame_id];
        note_instruction(listing, instruction->svma - listing->instructions.items[0].svma,
                         listing->weights.items[place->frame_id].of[0].period, instruction->text);
        print_shares(listing, &listing->weights.items[place->frame_id]);
        buf_printf(&output->text, "  %8" PRIx64 ":    ", instruction->svma);
        text_add_inert(&output->text, instruction->text, "");
        buf_add_char(&output->text, '\n');
        output_spill(output);
    }
}

static struct error *read_code(struct listing *listing)
{
    const struct annotation_request *request = listing->request;
    struct elf_names *names = listing->names;
    if (!object_is_elf(request->object))
        return error_new("a recording does not hold the code of the kernel or of a JIT");
    uint64_t offset = listing->sampled[0].offset - listing->sampled[0].from_start, svma;
    bool is_stub;
    const struct symbol *symbol = names->files.status == STATUS_FOUND &&
                                          elf_file_svma(&names->files.code, offset, false, &svma)
                                      ? elf_names_function(names, svma, &is_stub)
                                      : NULL;
    if (!symbol)
        return error_new("it is not known where this function begins and ends; give its debug file "
                         "with --debug-dir");
    AUTO(u64_vec_deinit) u64_vec addresses = {0};
    for (size_t i = 0; i < listing->sampled_count; i++)
        if (!listing->sampled[i].is_call)
            vec_push(&addresses, svma + listing->sampled[i].from_start);
    TRY(disassemble(
        &(struct disassembly_request){
            names, offset, svma,
            max_u64(symbol->end - svma,
                    listing->sampled[listing->sampled_count - 1].from_start + 1),
            &addresses, request->options.is_intel},
        &listing->instructions));
    vec_extend(&listing->weights, listing->instructions.count);
    for (size_t i = 0; i < listing->sampled_count; i++)
        group_weights_add(
            &listing->weights.items[vec_count_up_to(&listing->instructions,
                                                    svma + listing->sampled[i].from_start) -
                                    1],
            &listing->sampled[i].weights);
    for (uint32_t i = 0; i < listing->instructions.count; i++)
        vec_push(&listing->lines.places,
                 source_place_at(offset + listing->instructions.items[i].svma - svma, i));
    source_reader_run(listing->reader, &listing->lines, &(struct source_options){true, true, true});
    return NULL;
}

static void print_offsets(const struct listing *listing)
{
    print_headings(listing, "  Offset");
    for (size_t i = 0; i < listing->sampled_count; i++) {
        note_instruction(listing, listing->sampled[i].from_start,
                         listing->sampled[i].weights.of[0].period, "");
        print_shares(listing, &listing->sampled[i].weights);
        buf_printf(&listing->output->text, "  +0x%" PRIx64 "\n", listing->sampled[i].from_start);
    }
}

static void print_function(struct listing *listing)
{
    const struct annotation_request *request = listing->request;
    struct buf *out = &listing->output->text;
    for (size_t i = 0; i < listing->sampled_count; i++)
        group_weights_add(&listing->total, &listing->sampled[i].weights);
    AUTO_FREE char *title = must_asprintf(
        "# %s in %s: %" PRIu64 " samples, %.2f%% of %s", request->name, request->object->path,
        listing->total.of[0].samples,
        percent_of(listing->total.of[0].period, request->event_period), request->event);
    text_add_inert(out, title, "");
    buf_add_char(out, '\n');
    for (size_t i = 0; i < request->ratios.count; i++) {
        buf_printf(out, "# Overall %s: ", request->ratios.items[i].heading);
        ratio_add_value(&request->ratios.items[i], &listing->total, out);
        buf_add_char(out, '\n');
    }
    struct error *error = read_code(listing);
    if (error) {
        print_note(listing, error_context(error, "no instructions"));
        print_offsets(listing);
    } else {
        print_hottest(listing);
        print_instructions(listing);
    }
    buf_add_char(out, '\n');
}

static uint64_t start_of(const struct annotation_request *request,
                         const struct sampled_instruction *instruction)
{
    return object_is_elf(request->object) ? instruction->offset - instruction->from_start : 0;
}

static void print_functions(struct annotation_request *request, struct output *output)
{
    sampled_instruction_vec *sampled = &request->sampled;
    VEC_EACH (instruction, sampled) /* code that is not in a file has had many addresses */
        instruction->offset =
            object_is_elf(request->object) ? instruction->offset : instruction->from_start;
    vec_sort_by_key(sampled);
    size_t count = 0;
    VEC_EACH (instruction, sampled) {
        if (count && sampled->items[count - 1].offset == instruction->offset)
            group_weights_add(&sampled->items[count - 1].weights, &instruction->weights);
        else
            sampled->items[count++] = *instruction;
    }
    sampled->count = count;
    AUTO(elf_names_close) struct elf_names names = {0};
    if (object_is_elf(request->object))
        elf_names_open(&names, request->object, request->locator);
    AUTO(source_reader_deinit)
    struct source_reader reader = {.object = request->object, .locator = request->locator};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               start_of(request, &sampled->items[end]) == start_of(request, &sampled->items[first]))
            end++;
        AUTO(listing_deinit)
        struct listing listing = {.request = request,
                                  .output = output,
                                  .names = &names,
                                  .reader = &reader,
                                  .sampled = sampled->items + first,
                                  .sampled_count = end - first};
        print_function(&listing);
    }
}

void annotation_print(struct locator *locator, const struct profile *profile,
                      const struct function *function, const bool *is_included,
                      struct annotation_options options, struct output *output)
{
    if (locator->recording->counted) {
        buf_add_string(&output->text, "Folded stacks have no addresses to annotate.\n");
        return;
    }
    struct annotation_request request = {.locator = locator,
                                         .object = &profile->objects.items[function->object],
                                         .name = name_of_function(&profile->naming, function),
                                         .options = options};
    for (size_t i = profile->events.count; i--;)
        request.event = is_included[i] ? profile->events.items[i].name : request.event;
    for (size_t i = 0; options.group && i < options.group->count; i++)
        vec_push(&request.members,
                 text_inert(profile->events.items[options.group->events[i]].name));
    if (options.group)
        request.ratios = group_ratios(profile, options.group);
    request.event_period =
        sampled_instructions_of(profile, function, is_included, options.group, &request.sampled);
    if (!request.sampled.count && options.start_offset && object_is_elf(request.object))
        vec_push(&request.sampled, (struct sampled_instruction){.offset = options.start_offset});
    print_functions(&request, output);
    vec_deinit(&request.sampled);
    string_vec_deinit(&request.members);
}
