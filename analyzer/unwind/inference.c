#include "analyzer/unwind/inference.h"

#include "analyzer/unwind/landmarks.h"
#include "analyzer/unwind/x86_length.h"

#include <elf.h>

enum { MAX_PATHS = 128, MAX_STEPS = 3000, LARGEST_FRAME_BYTES = 1 << 24 };
enum { CALL_ALIGNMENT = 16, X86_SP = 4, X86_FP = 5 };

/* A value, in terms of the registers as they were where the search began. */
struct value {
    enum { UNKNOWN, FROM_SP, FROM_FP, LOADED_FROM_SP, LOADED_FROM_FP } kind;
    int64_t offset;
};

struct path {
    uint64_t svma;
    struct value sp, fp;
    struct value slot, saved; /* where the path itself has put the frame pointer, and its value */
    struct value sp_at_call;  /* the highest */
    bool has_grown;           /* since a call */
    bool follows_call;
};

struct search {
    const struct architecture *architecture;
    const struct bare_code *code;
    struct path paths[MAX_PATHS]; /* each has its own start, and they are tried in order */
    size_t path_count;
};

enum outcome { GOES_ON, RETURNS, JUMPS_AWAY, IS_LOST };

static bool is_address(struct value value)
{
    return value.kind == FROM_SP || value.kind == FROM_FP;
}

static bool is_same(struct value a, struct value b)
{
    return a.kind == b.kind && a.offset == b.offset;
}

static struct value plus(struct value value, int64_t more)
{
    return is_address(value) ? (struct value){value.kind, value.offset + more} : (struct value){0};
}

static struct value load(const struct path *path, struct value address)
{
    if (!is_address(address))
        return (struct value){0};
    if (is_same(address, path->slot))
        return path->saved;
    return (struct value){address.kind == FROM_SP ? LOADED_FROM_SP : LOADED_FROM_FP,
                          address.offset};
}

static void add_path(struct search *search, struct path path, int64_t distance)
{
    path.svma += (uint64_t)distance;
    for (size_t i = 0; i < search->path_count; i++)
        if (search->paths[i].svma == path.svma)
            return;
    if (search->path_count < MAX_PATHS)
        search->paths[search->path_count++] = path;
}

static void note_call(struct path *path)
{
    if (path->sp_at_call.kind != path->sp.kind || path->sp.offset > path->sp_at_call.offset)
        path->sp_at_call = path->sp;
    path->follows_call = true;
}

static struct value x86_get(const struct path *path, uint8_t number)
{
    return number == X86_SP ? path->sp : number == X86_FP ? path->fp : (struct value){0};
}

static void x86_set(struct path *path, uint8_t number, struct value value)
{
    if (number == X86_SP)
        path->sp = value;
    else if (number == X86_FP)
        path->fp = value;
}

static bool is_within(unsigned number, unsigned first, unsigned last)
{
    return number >= first && number <= last;
}

/* The register that an ordinary instruction overwrites. Those of bytes and vectors do not count. */
static uint8_t x86_written(const struct x86_parts *parts)
{
    unsigned opcode = parts->opcode, second = opcode - X86_TWO_BYTE, member = parts->reg & 7;
    if ((opcode < 0x38 && opcode % 8 == 1) || opcode == 0xc1 || opcode == 0xc7 || opcode == 0xd1 ||
        opcode == 0xd3 || ((opcode == 0x81 || opcode == 0x83) && member != 7) ||
        (opcode == 0xf7 && is_within(member, 2, 3)) || (opcode == 0xff && member < 2))
        return parts->direct;
    if ((opcode < 0x38 && opcode % 8 == 3) || opcode == 0x63 || opcode == 0x69 || opcode == 0x6b ||
        is_within(opcode, 0x40, 0x4f) || is_within(opcode, 0x91, 0x97) ||
        is_within(opcode, 0xb8, 0xbf) || is_within(second, 0x40, 0x4f) || second == 0xaf ||
        is_within(second, 0xb6, 0xb8) || is_within(second, 0xbc, 0xbf))
        return parts->reg;
    return X86_NO_REGISTER;
}

static void x86_move(struct path *path, const struct x86_parts *parts)
{
    const struct value unknown = {0},
                       address = plus(x86_get(path, parts->base), parts->displacement);
    bool is_direct = parts->direct != X86_NO_REGISTER, is_word = parts->is_word;
    uint16_t opcode = parts->opcode;
    if (opcode == 0x89 && !is_direct && parts->reg == X86_FP && !is_address(path->slot) &&
        is_same(path->fp, (struct value){FROM_FP, 0})) {
        path->slot = address;
        path->saved = path->fp;
    } else if (opcode == 0x89) {
        x86_set(path, parts->direct, is_word ? x86_get(path, parts->reg) : unknown);
    } else if (opcode == 0x8b) {
        struct value value = is_direct ? x86_get(path, parts->direct) : load(path, address);
        x86_set(path, parts->reg, is_word ? value : unknown);
    } else if (opcode == 0x8d) {
        x86_set(path, parts->reg, is_word ? address : unknown);
    } else if (opcode == 0x87) {
        x86_set(path, parts->reg, unknown);
        x86_set(path, parts->direct, unknown);
    } else if ((opcode == 0x81 || opcode == 0x83) && is_word && (!parts->reg || parts->reg == 5)) {
        int64_t more = parts->reg ? -parts->immediate : parts->immediate;
        x86_set(path, parts->direct, plus(x86_get(path, parts->direct), more));
    } else {
        x86_set(path, x86_written(parts), unknown);
    }
}

static void x86_use_stack(struct path *path, const struct x86_parts *parts, int64_t word_bytes)
{
    uint16_t opcode = parts->opcode;
    if (is_within(opcode, 0x50, 0x57) || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
        (opcode == 0xff && parts->reg == 6)) {
        path->sp = plus(path->sp, -word_bytes);
        if (opcode == 0x55 && parts->reg == X86_FP && !is_address(path->slot)) {
            path->slot = path->sp;
            path->saved = path->fp;
        }
    } else if (is_within(opcode, 0x58, 0x5f) || opcode == 0x8f || opcode == 0x9d ||
               opcode == 0xc9) {
        struct value top = opcode == 0xc9 ? path->fp : path->sp;
        path->sp = plus(top, word_bytes);
        if (opcode != 0x8f && opcode != 0x9d)
            x86_set(path, opcode == 0xc9 ? X86_FP : parts->reg, load(path, top));
    } else {
        x86_move(path, parts);
    }
}

static enum outcome x86_step(struct search *search, struct path *path)
{
    uint8_t word_bytes = search->architecture->word_bytes;
    struct x86_parts parts;
    if (!x86_take_apart(bare_code_at(search->code, path->svma), word_bytes == 8, &parts))
        return IS_LOST;
    uint16_t opcode = parts.opcode, second = (uint16_t)(opcode - X86_TWO_BYTE);
    path->svma += parts.size_bytes;
    /* Padding, or the mark of a function's start, shows that the call does not return. */
    if (path->follows_call && (second == 0x1e || (second == 0x1f && path->svma % 16 == 0)))
        path->has_grown = true;
    path->follows_call = false;
    if (opcode == 0xc3 || opcode == 0xc2)
        return RETURNS;
    if (opcode == 0xff && parts.reg == 4)
        return JUMPS_AWAY;
    if (opcode == 0xcc || opcode == 0xf4 || opcode == 0xc8 || second == 0x0b ||
        (opcode == 0xff && is_within(parts.reg, 3, 5)))
        return IS_LOST;
    if (opcode == 0xe8 && !parts.immediate) { /* it only wants its own address */
        path->sp = plus(path->sp, -word_bytes);
        return GOES_ON;
    }
    /* What comes after a call is tried later, as a way that needs none is surer. */
    if (opcode == 0xe8 || (opcode == 0xff && parts.reg == 2)) {
        note_call(path);
        add_path(search, *path, 0);
        return IS_LOST;
    }
    bool is_jump = opcode == 0xe9 || opcode == 0xeb;
    if (is_jump || is_within(opcode, 0x70, 0x7f) || is_within(opcode, 0xe0, 0xe3) ||
        is_within(second, 0x80, 0x8f)) {
        add_path(search, *path, parts.immediate);
        return is_jump ? IS_LOST : GOES_ON;
    }
    x86_use_stack(path, &parts, word_bytes);
    path->has_grown |= path->sp_at_call.kind && path->sp.offset < path->sp_at_call.offset;
    return GOES_ON;
}

static int64_t signed_field(uint32_t word, unsigned first_bit, unsigned bits)
{
    return (int32_t)(word << (32 - first_bit - bits)) >> (32 - bits);
}

/* Of an `add` or a `sub` with an immediate. */
static int64_t aarch64_addend(uint32_t word)
{
    int64_t amount = (int64_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
    return word >> 30 & 1 ? -amount : amount;
}

/* It finds only the frames whose return address is still in x30. Others have a frame pointer. */
static enum outcome aarch64_step(struct search *search, struct path *path)
{
    struct cursor code = bare_code_at(search->code, path->svma);
    uint32_t word = cursor_u32(&code), target = word & 31, base = word >> 5 & 31;
    bool is_jump = word >> 26 == 5, is_pair = (word & 0x3a000000) == 0x28000000;
    if (word == 0xd65f03c0 || (word | 0x400) == 0xd65f0fff) /* ret, retaa, retab */
        return RETURNS;
    if (!word || (word & 0xfc000000) == 0x94000000 || word >> 25 == 0x6b || word >> 21 == 0x6a1)
        return IS_LOST; /* a call, a jump to a register, or a trap */
    if (is_jump) {
        add_path(search, *path, 4 * signed_field(word, 0, 26));
        return IS_LOST;
    }
    /* Conditional branches; what may change x29 or x30; sums of sp; other changes of it. */
    if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000)
        add_path(search, *path, 4 * signed_field(word, 5, 19));
    else if ((word & 0x7e000000) == 0x36000000)
        add_path(search, *path, 4 * signed_field(word, 5, 14));
    else if (!(word & 0x04000000) &&
             (is_within(target, 29, 30) || (is_pair && is_within(word >> 10 & 31, 29, 30))))
        return IS_LOST;
    else if ((word & 0xbf800000) == 0x91000000 && target == 31 && base == 31)
        path->sp = plus(path->sp, aarch64_addend(word));
    else if ((base == 31 && is_pair && (word >> 23 & 1)) ||
             (base == 31 && (word & 0x3b200400) == 0x38000400) ||
             (target == 31 &&
              ((word & 0xbf800000) == 0x91000000 || (word & 0xbfe00000) == 0x8b200000)))
        path->sp = (struct value){0};
    path->svma += 4;
    return GOES_ON;
}

/*
 * A path may have run on from a call that never returns, into the next function. Then that call
 * seems to have been made with no frame at all, which is otherwise rare.
 */
static struct inferred_frame frame_at_return(const struct architecture *architecture,
                                             const struct path *path, bool is_wary)
{
    const struct value sp = path->sp, fp = path->fp;
    int64_t cfa =
        sp.offset + (architecture->link == architecture->pc ? architecture->word_bytes : 0);
    bool is_saved = fp.kind == (sp.kind == FROM_SP ? LOADED_FROM_SP : LOADED_FROM_FP) &&
                    fp.offset < sp.offset && fp.offset > -LARGEST_FRAME_BYTES;
    bool has_run_on = path->sp_at_call.kind == sp.kind &&
                      path->sp_at_call.offset + (is_wary || path->has_grown) > sp.offset;
    if (!is_address(sp) || sp.offset < 0 || cfa > LARGEST_FRAME_BYTES || has_run_on ||
        (!is_saved && !is_same(fp, (struct value){FROM_FP, 0})))
        return (struct inferred_frame){0};
    return (struct inferred_frame){
        SHAPE_ORDINARY,
        {.kind = RECIPE_REGISTER,
         .base = sp.kind == FROM_SP ? architecture->sp : architecture->fp,
         .offset = (int32_t)cfa},
        is_saved ? (int32_t)(fp.offset - cfa) : 0};
}

static struct inferred_frame find_return(const struct architecture *architecture,
                                         const struct bare_code *code, struct path start,
                                         bool is_wary)
{
    struct search search = {architecture, code, {start}, 1};
    size_t steps = 0;
    struct inferred_frame guess = {0};
    for (size_t i = 0; i < search.path_count; i++) {
        struct path path = search.paths[i];
        enum outcome outcome = GOES_ON;
        while (outcome == GOES_ON && steps++ < MAX_STEPS)
            outcome =
                (architecture->elf_machine == EM_AARCH64 ? aarch64_step : x86_step)(&search, &path);
        struct inferred_frame frame = frame_at_return(architecture, &path, is_wary);
        /* But for Go's, calls are made with an aligned stack, unless the callee is known. */
        bool is_aligned = code->is_go || path.sp_at_call.kind != path.sp.kind ||
                          (frame.cfa.offset - path.sp_at_call.offset) % CALL_ALIGNMENT == 0;
        if (outcome == RETURNS && frame.shape && is_aligned)
            return frame;
        if ((outcome == RETURNS || (outcome == JUMPS_AWAY && !start.follows_call)) && frame.shape &&
            !guess.shape) {
            guess = frame;
            guess.shape = SHAPE_GUESSED;
        }
    }
    return guess;
}

struct inferred_frame infer_frame(const struct architecture *architecture,
                                  const struct bare_code *code, uint64_t svma, bool is_return)
{
    if (is_return && architecture->link != architecture->pc)
        return (struct inferred_frame){0};
    struct path start = {.svma = svma, .sp = {FROM_SP, 0}, .fp = {FROM_FP, 0}};
    if (is_return)
        note_call(&start);
    bool may_be_outermost = may_be_launcher(architecture, code, svma, is_return);
    struct inferred_frame frame = find_return(architecture, code, start, may_be_outermost);
    if (frame.shape != SHAPE_ORDINARY && may_be_outermost)
        frame.shape = SHAPE_OUTERMOST;
    return frame;
}
