#include "analyzer/profile/path_lines.h"

#include "common/sort.h"

void path_lines_hear(void *context, const struct interval *piece)
{
    struct path_lines *path = context;
    const struct path_step *step = piece->step;
    path->from_ns = step->path_from_ns;
    path->until_ns = step->path_until_ns;
    vec_extend(&path->is_guess, step->count);
    path->is_guess.items[step->number] = piece->is_guess;
    if (percent_of(step->until_ns - step->from_ns, path->until_ns - path->from_ns) <
        path->least_percent)
        return;
    uint32_t number = map64_number(&path->line_of_step, step->number);
    if (number == path->lines.count)
        vec_push(&path->lines, (struct path_line){step->from_ns, step->until_ns, step->number, 1,
                                                  .is_long = true, .tid = piece->origin.tid});
    struct path_line *line = &path->lines.items[number];
    if ((piece->state == STATE_BLOCKED || piece->state == STATE_BEGUN_EARLIER) &&
        piece->duration_ns > line->longest_wait_ns) {
        line->longest_wait_ns = piece->duration_ns;
        free(line->syscall);
        line->syscall = piece->syscall ? must_strdup(piece->syscall) : NULL;
    }
}

static void add_short_steps(struct path_lines *path)
{
    vec_sort_by_key(&path->lines);
    struct path_line gap = {.from_ns = path->from_ns};
    for (size_t i = 0, count = path->lines.count; i <= count; i++) {
        struct path_line next =
            i < count ? path->lines.items[i]
                      : (struct path_line){.from_ns = path->until_ns,
                                           .first_step = (uint32_t)path->is_guess.count};
        gap.until_ns = next.from_ns;
        gap.steps = next.first_step - gap.first_step;
        if (gap.steps)
            vec_push(&path->lines, gap);
        gap = (struct path_line){.from_ns = next.until_ns, .first_step = next.first_step + 1};
    }
    vec_sort_by_key(&path->lines);
    VEC_EACH (line, &path->lines) {
        line->comm = line->function = NO_ID;
        for (uint32_t step = 0; step < line->steps; step++)
            line->guesses += path->is_guess.items[line->first_step + step];
    }
}

/* Finds the heaviest of the ids that one line after another is given. */
struct contest {
    VEC(struct score {
        const struct path_line *line;
        uint64_t weight;
    }) by_id;
    struct score best;
};

/* Returns whether `id` now leads. */
static bool contest_add(struct contest *contest, const struct path_line *line, uint32_t id,
                        uint64_t weight)
{
    vec_extend(&contest->by_id, (size_t)id + 1);
    struct score *score = &contest->by_id.items[id];
    *score = (struct score){line, weight + (score->line == line ? score->weight : 0)};
    if (contest->best.line == line && contest->best.weight >= score->weight)
        return false;
    contest->best = *score;
    return true;
}

struct filling {
    const struct naming *naming;
    const struct frame_filter *frame_filter; /* or NULL */
    struct path_line *line, *last;
    struct contest comms, functions;
};

static void take_sample(struct filling *filling, const struct entry *entry)
{
    const struct sample *sample = &entry->sample;
    enum thread_state state = state_of_leaf(sample->ip);
    /* A wait has the time of its start, and a sample that of the end of what it stands for. */
    bool is_sample = state == THREAD_STATES;
    while (filling->line < filling->last &&
           sample->origin.time_ns - is_sample >= filling->line->until_ns)
        filling->line++;
    struct path_line *line = filling->line;
    if (state == STATE_BLOCKED || state == STATE_BEGUN_EARLIER)
        line->blocked_ns += sample->period;
    else if (state == STATE_PREEMPTED || state == STATE_RUNNABLE)
        line->runnable_ns += sample->period;
    else if (state == STATE_LOST)
        line->lost_ns += sample->period;
    if (entry->task->name != NO_ID &&
        contest_add(&filling->comms, line, entry->task->name, sample->period))
        line->comm = entry->task->name;
    if (filling->frame_filter && entry->leaf == filling->frame_filter->refused_frame)
        return;
    line->passing_ns += sample->period;
    if (!is_sample || entry->leaf == NO_ID)
        return;
    uint32_t function = filling->naming->frames[entry->leaf].function;
    if (contest_add(&filling->functions, line, function, sample->period)) {
        line->function = function;
        line->function_ns = filling->functions.best.weight;
    }
}

static struct error *take_window(void *filling, struct window *window)
{
    for (struct entry entry = {0}; window_next(window, &entry);)
        take_sample(filling, &entry);
    return NULL;
}

struct error *path_lines_finish(struct path_lines *path, const struct profile *profile,
                                const struct session *session)
{
    add_short_steps(path);
    if (!path->lines.count)
        return NULL;
    struct ordered_request request = profile_in_order(profile, session);
    request.keeps_refused = true; /* a step's states are shares of all of it */
    struct filling filling = {&profile->naming, request.frame_filter, path->lines.items,
                              .last = vec_last(&path->lines)};
    struct error *error =
        ordered_read_all(&request, &(struct ordered_consumer){&filling, NULL, take_window});
    vec_deinit(&filling.comms.by_id);
    vec_deinit(&filling.functions.by_id);
    return error;
}

void path_lines_deinit(struct path_lines *path)
{
    VEC_EACH (line, &path->lines)
        free(line->syscall);
    vec_deinit(&path->lines);
    map64_deinit(&path->line_of_step);
    vec_deinit(&path->is_guess);
}
