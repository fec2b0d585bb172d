/* Which rows a user asks for, and what follows from that for a given recording. */
#pragma once

#include "analyzer/profile/keying.h"
#include "analyzer/profile/rows.h"

/* How a tree is written as text. A zeroed one is the usual. */
struct tree_form {
    enum tree_style { STYLE_GRAPH, STYLE_FRACTAL, STYLE_FLAT, STYLE_FOLDED } style;
    enum tree_value { VALUE_PERCENT, VALUE_PERIOD, VALUE_COUNT } value;
};

struct tree_choice {
    struct tree_form form;
    bool is_given, is_off, has_order;
    enum tree_order order;
    double min_percent; /* negative: not given */
};

struct row_request {
    struct row_options rows;
    struct tree_choice tree;
    enum choice children;
    struct keying keying;
};

#define ROW_REQUEST_INITIAL ((struct row_request){.tree.min_percent = -1})

extern const struct option_spec row_request_specs[];

/* For output that is not text: fails if the trees were given a form. */
MUST_CHECK struct error *row_request_refuse_forms(const struct row_request *request);
/* Completes `rows` and `keying`. Output `is_for_programs` has trees only if they were asked for. */
void row_request_settle(struct row_request *request, const struct session *session,
                        bool is_for_programs);
/*
 * After that, for a reader who chose no keys: gives tracepoints and intervals keys that say more
 * than their one symbol. `orders` stays empty if the recording has neither.
 */
void row_request_suit_events(struct row_request *request, const struct session *session,
                             struct event_orders *orders);
/* What the profile needs. With `counts_children`, rows get those weights even if they are not
 * shown. */
uint32_t row_request_details(const struct row_request *request, bool counts_children);
/* Warns if the profile cannot give what was asked for. */
void row_request_judge(const struct row_request *request, struct profile *profile);
/* Before row_request_settle(): fills in what `mem report` does by default. */
void row_request_suit_memory(struct row_request *request, const struct recording *recording);
