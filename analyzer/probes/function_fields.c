#include "analyzer/probes/function_fields.h"

#include "analyzer/probes/parameters.h"
#include "common/suggest.h"

/* Each array has one for each site. */
struct subject {
    struct user_probe *probe;
    const struct binary *binary;
    const char *function;
    const u64_vec *svmas;
    struct site_instance *instances;
    parameter_vec *parameters;
    struct operand *operands; /* of the field that is being added */
};

static void subject_deinit(struct subject *subject)
{
    for (size_t i = 0; i < subject->svmas->count; i++)
        vec_deinit(&subject->parameters[i]);
    free(subject->instances);
    free(subject->parameters);
    free(subject->operands);
}

static const struct parameter *find_named(const parameter_vec *parameters, const char *name)
{
    VEC_EACH (parameter, parameters)
        if (parameter->name && !strcmp(parameter->name, name))
            return parameter;
    return NULL;
}

static struct operand find_operand(const struct subject *subject, size_t site, const char *name)
{
    const parameter_vec *parameters = &subject->parameters[site];
    const struct parameter *named = find_named(parameters, name);
    uint64_t svma = subject->svmas->items[site];
    size_t number = argument_number(name);
    if (subject->probe->kind == PROBE_RETURN)
        return result_of(subject->binary, subject->instances[site], svma);
    if (named)
        return named->operand;
    if (number && !subject->instances[site].die.addr)
        return parameter_by_convention(subject->binary, svma, number - 1);
    if (number && number <= parameters->count)
        return parameters->items[number - 1].operand;
    return operand_missing(number ? "the function has fewer parameters"
                                  : "not every copy of the function describes it");
}

/* Returns why it cannot, or NULL. */
static const char *add_field(struct subject *subject, const struct field_request *field)
{
    if (!is_field_name(field->name))
        return "the kernel does not take that name, in place of which argN would do";
    for (size_t i = 0; i < subject->svmas->count; i++)
        subject->operands[i] = find_operand(subject, i, field->name);
    return sites_add_field(&subject->probe->sites, subject->binary->files.code.header.e_machine,
                           field, subject->operands);
}

/* Those of the first site that has debug information, or NULL. */
static const parameter_vec *described_parameters(const struct subject *subject)
{
    for (size_t i = 0; i < subject->svmas->count; i++)
        if (subject->instances[i].die.addr)
            return &subject->parameters[i];
    return NULL;
}

static void add_all(struct subject *subject, const parameter_vec *parameters)
{
    VEC_EACH (parameter, parameters) {
        AUTO_FREE char *name = parameter->name && is_field_name(parameter->name)
                                   ? must_strdup(parameter->name)
                                   : must_asprintf("arg%td", parameter - parameters->items + 1);
        const char *problem = add_field(subject, &(struct field_request){.name = name});
        if (problem)
            environment_log(subject->probe->environment, "field-left-out",
                            "%s of %s is left out, as %s", name, subject->function, problem);
    }
}

static struct error *check_name(const struct subject *subject, const parameter_vec *parameters,
                                const char *name)
{
    if (find_named(parameters, name))
        return NULL;
    AUTO(string_vec_deinit) string_vec known = {0};
    VEC_EACH (parameter, parameters)
        if (parameter->name)
            vec_push(&known, must_strdup(parameter->name));
    return error_suggest(error_usage("%s has no parameter '%s'", subject->function, name), name,
                         &known, "$params records all that it has, and uretprobe its $retval");
}

static struct error *add_requested(struct subject *subject, struct field_request field)
{
    const parameter_vec *parameters = described_parameters(subject);
    bool wants_all = !strcmp(field.name, "$params");
    field.name += *field.name == '$';
    if (subject->probe->kind == PROBE_RETURN) {
        if (strcmp(field.name, "retval") != 0)
            return error_usage("at a return there is only $retval; record %s with uprobe",
                               wants_all ? "$params" : field.name);
    } else if (!argument_number(field.name)) {
        if (!parameters)
            return error_new("%s has no debug information to name its parameters; compile it with "
                             "-g, install its debug package, or ask for arg1, arg2 and so on",
                             subject->function);
        if (wants_all && field.type.style)
            return error_usage("$params takes no type; name each parameter");
        if (wants_all) {
            add_all(subject, parameters);
            return NULL;
        }
        TRY(check_name(subject, parameters, field.name));
    }
    const char *problem = add_field(subject, &field);
    return problem ? error_new("%s cannot be recorded, as %s; leave it out", field.name, problem)
                   : NULL;
}

struct error *function_fields_add(struct user_probe *probe, const struct binary *binary,
                                  const char *function, const u64_vec *svmas,
                                  const field_request_vec *requests)
{
    AUTO(subject_deinit)
    struct subject subject = {.probe = probe,
                              .binary = binary,
                              .function = function,
                              .svmas = svmas,
                              .instances = must_calloc(svmas->count, sizeof(struct site_instance)),
                              .parameters = must_calloc(svmas->count, sizeof(parameter_vec)),
                              .operands = must_calloc(svmas->count, sizeof(struct operand))};
    sites_find_instances(binary, function, svmas, subject.instances);
    for (size_t i = 0; i < svmas->count; i++)
        if (subject.instances[i].die.addr)
            parameters_at(binary, subject.instances[i], svmas->items[i], &subject.parameters[i]);
    VEC_EACH (request, requests)
        TRY(add_requested(&subject, *request));
    return NULL;
}
