/* The two probes that are recorded for call:BINARY:FUNCTION. SPEC.md describes their fields. */
#pragma once

#define CALL_PREFIX "call:"
#define CALL_ENTRY_SUFFIX ":entry"
#define CALL_EXIT_SUFFIX ":return"

/* The field `step`: what the probed instruction does. */
enum call_step {
    CALL_STAYS,          /* nothing that ends the call; so a jump just before it was not taken */
    CALL_RETURNS,        /* a return of the function */
    CALL_SHARED_RETURNS, /* a return of one that it jumps to, and that others may call too */
    CALL_LEAVES,         /* a jump that may lead to code whose returns are not probed */
    CALL_REPEATS,        /* a jump to the function's first instruction */
};
