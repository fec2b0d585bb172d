/* The last step of opening a session. It is not beside the first, as it may scan the samples. */
#pragma once

#include "analyzer/derived/derived.h"

/* After session_open_input(): builds the model, derives events, and binds the filters. */
MUST_CHECK struct error *session_prepare(struct session *session,
                                         const struct derive_request *request);
