/* Where a value is at a probe's site, and how it becomes a field that the kernel fetches. */
#pragma once

#include "analyzer/probes/binary.h"
#include "recorder/events/probe_sites.h"

struct value_type {
    char style; /* 's', 'u' or 'x' (hex), as in tracefs; 't' for the text that it points at */
    uint8_t size_bytes; /* 1, 2, 4 or 8 */
};

struct operand {
    enum {
        OPERAND_MISSING,
        OPERAND_CONSTANT, /* `number` */
        OPERAND_REGISTER,
        OPERAND_MEMORY,   /* at `number` from the register */
        OPERAND_VARIABLE, /* at `number` from where the file's start would be, beside the site */
        OPERAND_RESULT,
    } kind;
    struct value_type type;
    uint32_t dwarf_register;
    int64_t number;
    const char *problem; /* why it is missing; a literal */
};

static inline struct operand operand_missing(const char *problem)
{
    return (struct operand){.problem = problem};
}

/* The kernel's name for a general register of an ELF machine, or NULL. */
const char *register_name(uint16_t machine, uint32_t dwarf_register);
/* NO_ID for a machine whose registers are not known. */
uint32_t stack_register(uint16_t machine);
uint8_t pointer_bytes(const struct binary *binary);
/* Memory at the canonical frame address, which is the stack pointer before the call. */
struct operand frame_address(const struct binary *binary, uint64_t svma);

/* A field as the user asks for it: NAME or NAME:TYPE. */
struct field_request {
    char *name;
    struct value_type type; /* zeroed: its own */
};
typedef VEC(struct field_request) field_request_vec;

/* Cuts the words that ask for fields off the end of `place`. */
MUST_CHECK struct error *field_requests_take(char *place, field_request_vec *requests);
void field_requests_deinit(field_request_vec *requests);

/*
 * Adds a field to all sites, from an operand for each; or to none, and then returns why.
 * `field->name` must be an identifier.
 */
const char *sites_add_field(probe_site_vec *sites, uint16_t machine,
                            const struct field_request *field, const struct operand *operands);
/* Whether the kernel takes it as a field's name. */
bool is_field_name(const char *name);
/* N of "argN", or 0. */
size_t argument_number(const char *name);
