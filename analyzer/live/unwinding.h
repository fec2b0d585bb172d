/*
 * --call-graph unwind: in the recorder's drain threads, each sample's stack dump is unwound where
 * it lies in the ring, by the same code that unwinds one from a file, and becomes a call chain.
 */
#pragma once

#include "recorder/unwinding.h"

extern const struct unwinding_operations unwinding_operations;
