/* Numbers, sizes and times as people write them. Each parser takes the whole string or fails. */
#pragma once

#include "common/base.h"

bool parse_decimal(const char *text, uint64_t *value);
/* Decimal, or hex after 0x. */
bool parse_number(const char *text, uint64_t *value);
/* A number with B, K, M or G after it. */
bool parse_size(const char *text, uint64_t *size_bytes);
/* Seconds, with up to nine decimals, exactly. */
bool parse_seconds(const char *text, uint64_t *time_ns);
/* 0 to 100, with or without a percent sign. */
bool parse_percent(const char *text, double *percent);

struct short_text {
    char text[32];
};

/* "1.5 MiB". The text lives until the end of the calling statement. */
struct short_text format_size(uint64_t size_bytes);
/* "850 ns", "1.25 ms" or "61.0 s": three digits, or more for many seconds. */
struct short_text format_duration(uint64_t duration_ns);
