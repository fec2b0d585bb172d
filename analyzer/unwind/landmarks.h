/* The places where runtimes start a stack or leave a signal handler, known by their instructions.
 */
#pragma once

#include "analyzer/unwind/inference.h"

/* SHAPE_OUTERMOST, SHAPE_SIGRETURN or SHAPE_UNKNOWN. The arguments are as for infer_frame(). */
enum frame_shape landmark_at(const struct architecture *architecture, const struct bare_code *code,
                             uint64_t svma, bool is_return);
/* Whether the code starts a process or a thread, provided that it never returns. */
bool may_be_launcher(const struct architecture *architecture, const struct bare_code *code,
                     uint64_t svma, bool is_return);
