# The unit tests, the programs that the command-line tests record, and the generator of recordings.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/tests/unit/support/status.o $(ANALYZER) $(SHARED)
	@mkdir -p $(@D)
	$(LINK) $(ANALYZER_LIBS) -lcmocka

# A user of the shared library.
$(BUILD)/library/%: tests/library/%.c $(BUILD)/libdotperf.so analyzer/library/dotperf.h
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $< -L$(BUILD) -ldotperf -Wl,-rpath,'$$ORIGIN/..'

# These are never sanitized: their stacks and symbols are the expected answers.
PROGRAMS := build/programs
PROGRAM_FLAGS := -D_GNU_SOURCE -O1 -g -fno-omit-frame-pointer -fno-optimize-sibling-calls -pthread \
	-Wl,--build-id
PROGRAM_NAMES := can split split-nopie libalpha.so libbeta.so tasks counts data bpf recurse frames jit moved churn waits faulty
PROGRAM_NAMES += dynasty hung hung-bare traffic relay contend untidy libpmu.so

define build_program
@mkdir -p $(@D)
$(CC) $(PROGRAM_FLAGS) $(1) -o $@ $< -ldl
endef

$(PROGRAMS)/%: tests/programs/%.c tests/programs/spin.h
	$(call build_program,$(if $(filter counts,$*),-no-pie))
$(PROGRAMS)/frames: tests/programs/frames.c tests/programs/spin.h
	$(call build_program,-O2 -fomit-frame-pointer -fno-builtin)
$(PROGRAMS)/hung-bare: tests/programs/hung.c tests/programs/spin.h
	$(call build_program,-fomit-frame-pointer)
$(PROGRAMS)/%-nopie: tests/programs/%.c tests/programs/spin.h
	$(call build_program,-no-pie)
$(PROGRAMS)/libpmu.so: tests/machines/pmu.c
	$(call build_program,-shared -fPIC)
$(PROGRAMS)/lib%.so: tests/programs/plugin.c tests/programs/spin.h
	$(call build_program,-shared -fPIC -DNAME=$* -Xlinker -soname=$(@F))

$(BUILD)/dotperf-generate: $(call objects,tools/generate/*.c recorder/events/*.c) $(SHARED)
	$(LINK) $(RECORDER_LIBS)

# Without libFuzzer they only replay their inputs.
FUZZ_DRIVER ?= $(BUILD)/obj/tests/fuzz/support/replay.o
FUZZ_COMMON := $(call objects,tests/fuzz/support/fuzz.c tests/fuzz/support/library.c) \
	$(filter %.o,$(FUZZ_DRIVER)) $(ANALYZER) $(SHARED)
FUZZ_OF_FILES := $(BUILD)/fuzzers/perf_data $(BUILD)/fuzzers/archive $(BUILD)/fuzzers/folded

define link_fuzzer
@mkdir -p $(@D)
$(LINK) $(filter-out %.o,$(FUZZ_DRIVER)) $(ANALYZER_LIBS)
endef

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(FUZZ_COMMON)
	$(link_fuzzer)
$(FUZZ_OF_FILES): $(BUILD)/obj/tests/fuzz/files.o $(FUZZ_COMMON)
	$(link_fuzzer)
$(BUILD)/fuzzers/kinds: $(BUILD)/obj/tests/fuzz/metadata.o $(FUZZ_COMMON)
	$(link_fuzzer)

.PHONY: fuzzers
fuzzers: $(FUZZ_OF_FILES) $(addprefix $(BUILD)/fuzzers/,records metadata kinds library folder events fields kallsyms go_table jit unwinder)

tests: all fuzzers $(BUILD)/dotperf-generate $(BUILD)/library/dump $(UNIT_TESTS) $(addprefix $(PROGRAMS)/,$(PROGRAM_NAMES))

.PHONY: benchmark-programs
benchmark-programs: $(BUILD)/dotperf-generate $(PROGRAMS)/load $(PROGRAMS)/floor $(PROGRAMS)/fixed_work $(PROGRAMS)/dynasty \
	$(PROGRAMS)/paths $(PROGRAMS)/traffic $(PROGRAMS)/contend $(PROGRAMS)/untidy $(PROGRAMS)/libalpha.so
$(PROGRAMS)/%: tools/benchmark/%.c
	$(call build_program,-O2)
