#include "analyzer/symbols/go_table.h"

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)
#define NO_DATA UINT32_MAX

/* Which of a function's tables by address, and which of its data, tell of its inlined calls. */
enum { TABLE_OF_CALLS = 2, DATA_OF_CALLS = 3 };
enum { FUNCTIONS_CHECKED = 32 };

struct go_function {
    uint64_t svma, size_bytes;
    uint32_t name, first_file, start_line;
    uint32_t files, lines, calls; /* where its tables by address are; 0 if it lacks one */
    uint32_t call_data;
};

struct go_call {
    uint32_t name, start_line;
    uint32_t site; /* the offset in the function of an instruction on the calling line */
};

static struct cursor from(struct cursor bytes, uint64_t offset)
{
    cursor_take(&bytes, offset);
    return bytes;
}

static uint32_t u32_at(struct cursor bytes, uint64_t offset)
{
    cursor_take(&bytes, offset);
    return cursor_u32(&bytes);
}

static const char *string_at(struct cursor bytes, uint64_t offset)
{
    cursor_take(&bytes, offset);
    return cursor_string(&bytes);
}

bool go_table_open(struct go_table *table, struct cursor bytes, uint64_t text_svma)
{
    enum { COUNT, FILE_COUNT, TEXT, NAMES, UNIT_FILES, PATHS, VALUES, FUNCTIONS, WORDS };
    struct cursor header = bytes;
    uint32_t magic = cursor_u32(&header);
    uint16_t padding = cursor_u16(&header);
    uint8_t instruction_bytes = cursor_u8(&header), word_bytes = cursor_u8(&header);
    uint64_t words[WORDS];
    for (size_t i = 0; i < WORDS; i++)
        words[i] = word_bytes == 4 ? cursor_u32(&header) : cursor_u64(&header);
    struct cursor functions = from(bytes, words[FUNCTIONS]);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding || !instruction_bytes ||
        header.overrun || words[COUNT] >= min_u64(functions.left / 8, UINT32_MAX))
        return false;
    *table = (struct go_table){.text_svma = text_svma,
                               .function_count = (uint32_t)words[COUNT],
                               .instruction_bytes = instruction_bytes,
                               .is_before_1_20 = magic == MAGIC_1_18,
                               .names = from(bytes, words[NAMES]),
                               .unit_files = from(bytes, words[UNIT_FILES]),
                               .paths = from(bytes, words[PATHS]),
                               .values = from(bytes, words[VALUES]),
                               .functions = functions};
    return true;
}

uint64_t go_function_svma(const struct go_table *table, uint32_t index)
{
    return table->text_svma + u32_at(table->functions, UINT64_C(8) * index);
}

static struct go_function function_at(const struct go_table *table, uint32_t index)
{
    struct cursor fields =
        from(table->functions, u32_at(table->functions, UINT64_C(8) * index + 4));
    struct go_function function = {.svma = go_function_svma(table, index)};
    function.size_bytes = go_function_svma(table, index + 1) - function.svma;
    cursor_take(&fields, 4); /* its address again */
    function.name = cursor_u32(&fields);
    cursor_take(&fields, 12); /* of its arguments, deferred calls and stack pointer */
    function.files = cursor_u32(&fields);
    function.lines = cursor_u32(&fields);
    uint32_t table_count = cursor_u32(&fields);
    function.first_file = cursor_u32(&fields);
    function.start_line = table->is_before_1_20 ? 0 : cursor_u32(&fields);
    cursor_take(&fields, 3); /* its kind and flags */
    uint8_t data_count = cursor_u8(&fields);
    function.calls =
        u32_at(cursor_slice(&fields, UINT64_C(4) * table_count), UINT64_C(4) * TABLE_OF_CALLS);
    function.call_data =
        data_count > DATA_OF_CALLS ? u32_at(fields, UINT64_C(4) * DATA_OF_CALLS) : NO_DATA;
    return function;
}

const char *go_function_name(const struct go_table *table, uint32_t index)
{
    return string_at(table->names, function_at(table, index).name);
}

/* A table by address is a list of runs: a change of the value, and how far that value holds. */
struct runs {
    struct cursor bytes;
    uint64_t end;
    uint32_t value;
};

static struct runs runs_at(const struct go_table *table, uint32_t offset)
{
    return (struct runs){.bytes = from(table->values, offset ? offset : UINT64_MAX),
                         .value = NO_DATA};
}

static bool next_run(const struct go_table *table, struct runs *runs)
{
    uint32_t change = (uint32_t)cursor_leb128(&runs->bytes, false);
    if (!change && runs->end)
        return false;
    runs->value += (change >> 1) ^ (0 - (change & 1));
    runs->end += cursor_leb128(&runs->bytes, false) * table->instruction_bytes;
    return !runs->bytes.overrun;
}

static uint32_t value_at(const struct go_table *table, uint32_t runs_offset, uint64_t code_offset)
{
    for (struct runs runs = runs_at(table, runs_offset); next_run(table, &runs);)
        if (code_offset < runs.end)
            return runs.value;
    return NO_DATA;
}

static bool read_call(const struct go_table *table, const struct go_function *function,
                      uint32_t index, struct go_call *call)
{
    if (index == NO_DATA || function->call_data == NO_DATA)
        return false;
    uint64_t size_bytes = table->is_before_1_20 ? 20 : 16, name_at = table->is_before_1_20 ? 12 : 4;
    struct cursor fields =
        from(table->function_data, function->call_data + index * size_bytes + name_at);
    call->name = cursor_u32(&fields);
    call->site = cursor_u32(&fields);
    call->start_line = table->is_before_1_20 ? 0 : cursor_u32(&fields);
    return !fields.overrun && call->site < function->size_bytes;
}

/* A name begins after the end of another, and a call is made from outside itself. */
static bool is_plausible(const struct go_table *table, const struct go_function *function,
                         uint32_t index)
{
    struct go_call call;
    return read_call(table, function, index, &call) && call.name &&
           !*string_at(table->names, call.name - 1) && *string_at(table->names, call.name) &&
           value_at(table, function->calls, call.site) + 1 <= index;
}

bool go_table_adopt_function_data(struct go_table *table, struct cursor bytes)
{
    struct go_table trial = *table;
    trial.function_data = bytes;
    size_t checked = 0, plausible = 0;
    for (uint32_t i = 0; i < table->function_count && checked < FUNCTIONS_CHECKED; i++) {
        struct go_function function = function_at(table, i);
        struct runs runs = runs_at(table, function.calls);
        /* The first run is outside any call. */
        if (function.call_data == NO_DATA || !next_run(table, &runs) || !next_run(table, &runs) ||
            runs.value == NO_DATA)
            continue;
        checked++;
        plausible += is_plausible(&trial, &function, runs.value);
    }
    if (plausible * 4 <= checked * 3)
        return false;
    *table = trial;
    return true;
}

static struct go_frame frame_at(const struct go_table *table, const struct go_function *function,
                                uint32_t name, uint32_t start_line, uint64_t code_offset)
{
    struct go_frame frame = {string_at(table->names, name), "",
                             value_at(table, function->lines, code_offset), start_line};
    uint32_t file = value_at(table, function->files, code_offset);
    struct cursor entry = from(table->unit_files, 4 * ((uint64_t)function->first_file + file));
    if (file != NO_DATA && frame.line != NO_DATA && entry.left >= 4)
        frame.path = string_at(table->paths, cursor_u32(&entry));
    return frame;
}

size_t go_table_frames(const struct go_table *table, uint64_t svma,
                       struct go_frame frames[static GO_MAX_INLINED])
{
    uint32_t low = 0;
    for (uint32_t high = table->function_count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        *(go_function_svma(table, middle) <= svma ? &low : &high) = middle;
    }
    struct go_function function = function_at(table, low);
    uint64_t offset = svma - function.svma;
    if (!table->function_count || offset >= function.size_bytes)
        return 0;
    size_t count = 0;
    for (struct go_call call;
         count + 1 < GO_MAX_INLINED &&
         read_call(table, &function, value_at(table, function.calls, offset), &call);
         offset = call.site)
        frames[count++] = frame_at(table, &function, call.name, call.start_line, offset);
    frames[count] = frame_at(table, &function, function.name, function.start_line, offset);
    return count + 1;
}
