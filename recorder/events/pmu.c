#include "recorder/events/pmu.h"

#include "common/file.h"
#include "common/idset.h"
#include "common/suggest.h"
#include "common/text.h"
#include "common/units.h"
#include "format/event_names.h"

#include <fcntl.h>
#include <inttypes.h>

static const char *const common_terms[] = {"period", "freq",    "name",
                                           "config", "config1", "config2"};

static const char *root_or_default(const char *root)
{
    return root ? root : "/sys/bus/event_source/devices";
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
    if (!strcmp(name, "config"))
        return &attr->config;
    if (!strcmp(name, "config1"))
        return &attr->config1;
    return !strcmp(name, "config2") ? &attr->config2 : NULL;
}

/* Spreads `value` over the bits that a format such as "config:0-7,32-35" lists. */
static struct error *apply_format(char *format, const char *term, uint64_t value,
                                  struct perf_event_attr *attr)
{
    AUTO(idset_deinit) struct idset bits = {0};
    __u64 *word = config_word(attr, strsep(&format, ":"));
    if (!word || !format || failed(idset_parse(&bits, format, 64)))
        return error_as(ERROR_UNSUPPORTED,
                        error_new("the term '%s' has a format that dotperf cannot set", term));
    if (bits.count < 64 && value >> bits.count)
        return error_usage("%#" PRIx64 " does not fit the term '%s'; the most is %#" PRIx64, value,
                           term, (UINT64_C(1) << bits.count) - 1);
    VEC_EACH (bit, &bits) {
        *word = (*word & ~(UINT64_C(1) << *bit)) | (value & 1) << *bit;
        value >>= 1;
    }
    return NULL;
}

static struct error *unknown_term(const char *directory, const char *term)
{
    AUTO(string_vec_deinit) string_vec known = {0};
    for (size_t i = 0; i < ARRAY_SIZE(common_terms); i++)
        vec_push(&known, must_strdup(common_terms[i]));
    if (directory) {
        AUTO_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        directory_list(fd, "format", &known);
        directory_list(fd, "events", &known);
    }
    return error_suggest(error_usage("unknown term '%s'", term), term, &known,
                         "use period, freq, name, or a term that the PMU lists in sysfs");
}

static struct error *apply_terms(const char *directory, const char *terms, bool in_alias,
                                 struct event *event);

/* `directory` is the PMU's, or NULL. `text` is NULL for a bare term, which means 1. */
static struct error *apply_term(const char *directory, const char *term, const char *text,
                                bool in_alias, struct event *event)
{
    if (text && !strcmp(term, "name")) {
        free(event->name);
        event->name = must_strdup(text);
        return NULL;
    }
    uint64_t value = 1;
    if (text && in_alias && !strcmp(text, "?"))
        return NULL; /* a parameter, which the user's own terms give */
    if (text && !parse_number(text, &value))
        return error_usage("the term '%s' needs a number, not '%s'", term, text);

    if (!strcmp(term, "period") || !strcmp(term, "freq")) {
        event->attr.freq = !strcmp(term, "freq");
        event->attr.sample_period = value;
        event->has_rate = true;
        return value ? NULL : error_usage("the term '%s' must be above 0", term);
    }
    __u64 *word = config_word(&event->attr, term);
    if (word) {
        *word = value;
        return NULL;
    }
    if (!directory)
        return unknown_term(NULL, term);
    AUTO_FREE char *format = file_text("%s/format/%s", directory, term);
    if (format)
        return apply_format(format, term, value, &event->attr);
    AUTO_FREE char *alias = text || in_alias ? NULL : file_text("%s/events/%s", directory, term);
    if (!alias)
        return unknown_term(directory, term);
    AUTO_FREE char *scale = file_text("%s/events/%s.scale", directory, term);
    free(event->unit);
    event->unit = file_text("%s/events/%s.unit", directory, term);
    event->scale = scale ? strtod(scale, NULL) : event->unit != NULL;
    return apply_terms(directory, alias, true, event);
}

static struct error *apply_terms(const char *directory, const char *terms, bool in_alias,
                                 struct event *event)
{
    AUTO(string_vec_deinit) string_vec pieces = {0};
    text_split(terms, ",", &pieces);
    VEC_EACH (piece, &pieces) {
        char *value = *piece;
        const char *term = text_trim(strsep(&value, "="));
        TRY(apply_term(directory, term, value ? text_trim(value) : NULL, in_alias, event));
    }
    return NULL;
}

bool pmu_exists(const char *root, const char *pmu)
{
    return file_number(-1, "%s/%s/type", root_or_default(root), pmu) >= 0;
}

bool pmu_has_alias(const char *root, const char *pmu, const char *alias)
{
    AUTO_FREE char *terms = file_text("%s/%s/events/%s", root_or_default(root), pmu, alias);
    return terms != NULL;
}

static bool is_instance_of(const char *pmu, const char *name)
{
    if (!text_starts_with(pmu, name))
        return false;
    const char *rest = pmu + strlen(name);
    return !*rest || (*rest == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

void pmu_match(const char *root, const char *name, string_vec *pmus)
{
    if (pmu_exists(root, name)) {
        vec_push(pmus, must_strdup(name));
    } else if (!strcmp(name, "cpu")) {
        AUTO(core_pmus_deinit) core_pmu_vec cores = {0};
        pmu_list_cores(root, &cores);
        VEC_EACH (core, &cores)
            vec_push(pmus, must_strdup(core->name));
    } else {
        AUTO(string_vec_deinit) string_vec all = {0};
        AUTO_FREE char *uncore = must_asprintf("uncore_%s", name);
        directory_list(AT_FDCWD, root_or_default(root), &all);
        VEC_EACH (pmu, &all)
            if (is_instance_of(*pmu, name) || is_instance_of(*pmu, uncore))
                vec_push(pmus, must_strdup(*pmu));
    }
}

static bool has_several_cores(const char *root)
{
    AUTO(core_pmus_deinit) core_pmu_vec cores = {0};
    pmu_list_cores(root, &cores);
    return cores.count > 1;
}

struct error *pmu_configure(const char *root, const char *pmu, const char *terms,
                            struct event *event)
{
    AUTO_FREE char *directory = must_asprintf("%s/%s", root_or_default(root), pmu);
    int64_t type = file_number(-1, "%s/type", directory);
    if (type < 0) {
        AUTO(string_vec_deinit) string_vec known = {0};
        directory_list(AT_FDCWD, root_or_default(root), &known);
        return error_suggest(error_usage("this machine has no PMU '%s'", pmu), pmu, &known,
                             "/sys/bus/event_source/devices lists those that it has");
    }
    AUTO_FREE char *cpus = file_text("%s/cpus", directory),
                   *mask = file_text("%s/cpumask", directory),
                   *first = must_strndup(terms, strcspn(terms, ","));
    AUTO(idset_deinit) struct idset own = {0};
    if (cpus || mask)
        error_free(idset_parse(&own, cpus ? cpus : mask, MAX_CPUS));
    const struct core_pmu described = {(char *)pmu, (uint32_t)type, own};
    if ((cpus || !strcmp(pmu, "cpu")) && !pmu_has_alias(root, pmu, first) &&
        event_name_lookup(first, &event->attr)) {
        if (cpus && has_several_cores(root))
            event_bind_to_pmu(event, &described);
        return pmu_apply_common_terms(terms + strlen(first), event);
    }
    event->attr.type = PERF_TYPE_RAW;
    event_bind_to_pmu(event, &described);
    return apply_terms(directory, terms, false, event);
}

struct error *pmu_apply_common_terms(const char *terms, struct event *event)
{
    return apply_terms(NULL, terms, false, event);
}

void pmu_list_aliases(const char *root, string_vec *names)
{
    AUTO(string_vec_deinit) string_vec pmus = {0};
    directory_list(AT_FDCWD, root_or_default(root), &pmus);
    VEC_EACH (pmu, &pmus) {
        AUTO_FREE char *path = must_asprintf("%s/%s/events", root_or_default(root), *pmu);
        AUTO(string_vec_deinit) string_vec aliases = {0};
        directory_list(AT_FDCWD, path, &aliases);
        VEC_EACH (alias, &aliases)
            if (!strchr(*alias, '.')) /* NAME.unit and NAME.scale describe NAME */
                vec_push(names, must_asprintf("%s/%s/", *pmu, *alias));
    }
}

void pmu_list_cores(const char *root, core_pmu_vec *pmus)
{
    AUTO(string_vec_deinit) string_vec names = {0};
    directory_list(AT_FDCWD, root_or_default(root), &names);
    VEC_EACH (name, &names) {
        AUTO_FREE char *cpus = file_text("%s/%s/cpus", root_or_default(root), *name);
        struct core_pmu pmu = {
            .type =
                cpus ? (uint32_t)file_number(0, "%s/%s/type", root_or_default(root), *name) : 0};
        if (!cpus || failed(idset_parse(&pmu.cpus, cpus, MAX_CPUS)) || !pmu.cpus.count) {
            idset_deinit(&pmu.cpus);
            continue;
        }
        pmu.name = must_strdup(*name);
        vec_push(pmus, pmu);
    }
}

void core_pmus_deinit(core_pmu_vec *pmus)
{
    VEC_EACH (pmu, pmus) {
        free(pmu->name);
        idset_deinit(&pmu->cpus);
    }
    vec_deinit(pmus);
}

bool event_needs_core_pmu(const struct event *event)
{
    uint32_t type = event->attr.type;
    return !event->cpus.count &&
           (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW);
}

void event_bind_to_pmu(struct event *event, const struct core_pmu *pmu)
{
    if (event_needs_core_pmu(event) && event->attr.type == PERF_TYPE_RAW) {
        event->attr.type = pmu->type;
    } else if (event_needs_core_pmu(event)) {
        event->attr.config |= (uint64_t)pmu->type << PMU_TYPE_SHIFT;
        event->is_on_arm_cluster = !text_starts_with(pmu->name, "cpu_");
    }
    if (!event->cpus.count)
        VEC_EACH (cpu, &pmu->cpus)
            idset_add(&event->cpus, *cpu);
}
