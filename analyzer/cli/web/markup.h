/* What the SVG and HTML views share. */
#pragma once

#include "common/buf.h"

/* Defines `name` as the text of a file in assets/, which the assembler reads. */
#define EMBED_ASSET(name, file)                                                         \
    extern const char name[]; /* NOLINT(bugprone-macro-parentheses) */                  \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"analyzer/cli/web/assets/" file \
            "\"\n.byte 0\n.popsection")

/* Appends inert text so that it is only text, in an element or an attribute. */
void markup_add_text(struct buf *out, const char *inert);
/* The same for any bytes. */
void markup_add_name(struct buf *out, const char *name);
