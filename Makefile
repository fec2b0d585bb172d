# make            builds build/dotperf and build/dotperf-record
# make tests      builds the unit tests and the programs that the tests record
# make static     builds build/dotperf-record-static, which needs no library; CC may be a cross compiler
# make guest-tests  runs the tests that boot kernels under QEMU
# make install    and uninstall; under PREFIX (default /usr/local), inside DESTDIR
# make deb        builds a Debian package in build/
# BUILD=DIR       builds elsewhere
# SANITIZE=LIST   adds -fsanitize=LIST
# STRICT=1        makes warnings errors

BUILD ?= build
CFLAGS ?= -O2 -g
PREFIX ?= /usr/local

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition \
	-Wconversion -Wno-sign-conversion -Wformat=2 -Wundef -Wvla -Wwrite-strings
LANGUAGE := -std=gnu17 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -isystem $(BUILD)/generated
ALL_CFLAGS := $(LANGUAGE) $(WARNINGS) -pthread -fno-omit-frame-pointer -ffunction-sections \
	$(if $(STRICT),-Werror) $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -DSANITIZED) \
	$(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(ALL_CFLAGS) -Wl,--gc-sections -Wl,--as-needed $(LDFLAGS) -o $@ $^

RECORDER_LIBS := -ljansson -lzstd
ANALYZER_LIBS := -ldw -lelf -liberty -ljansson -lzstd -llzma -lz -ltraceevent -larchive -ldl \
	-lcapstone -lZydis -lprotobuf-c -ldeflate -lresolv -lncursesw -linih -lm

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(sort $(wildcard $(1))))
SHARED := $(call objects,common/*.c common/cli/*.c format/*.c)
RECORDER := $(call objects,recorder/*.c recorder/*/*.c)
ANALYZER := $(filter-out %/main.o,$(call objects,analyzer/*/*.c analyzer/cli/*/*.c) $(RECORDER)) \
	$(BUILD)/generated/pprof.pb-c.o

.PHONY: all static tests guest-tests install uninstall deb clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/dotperf $(BUILD)/dotperf-record

$(BUILD)/dotperf-record: $(RECORDER) $(SHARED)
	$(LINK) $(RECORDER_LIBS)

static: $(BUILD)/dotperf-record-static

$(BUILD)/dotperf-record-static: $(RECORDER) $(SHARED)
	$(LINK) -static $(RECORDER_LIBS)

$(BUILD)/dotperf: $(BUILD)/obj/analyzer/cli/main.o $(ANALYZER) $(SHARED)
	$(LINK) $(ANALYZER_LIBS)

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: analyzer/export/%.proto
	@mkdir -p $(@D)
	protoc-c -I$(<D) --c_out=$(@D) $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/obj/analyzer/export/pprof.o: $(BUILD)/generated/pprof.pb-c.h
$(call objects,analyzer/cli/web/flame.c analyzer/cli/web/page.c): $(wildcard analyzer/cli/web/assets/*)

ROOT = $(DESTDIR)$(PREFIX)

install: all
	tools/manual $(BUILD)/dotperf $(BUILD)/man
	install -D -t "$(ROOT)/bin" $(BUILD)/dotperf $(BUILD)/dotperf-record
	install -D -m 644 -t "$(ROOT)/share/man/man1" $(BUILD)/man/*.1
	install -D -m 644 -t "$(ROOT)/share/doc/dotperf" README.md SPEC.md
	install -D -m 644 -t "$(ROOT)/share/doc/dotperf/docs" docs/*
	install -D -m 644 completion/dotperf.bash "$(ROOT)/share/bash-completion/completions/dotperf"
	install -D -m 644 -t "$(ROOT)/share/zsh/site-functions" completion/_dotperf

uninstall:
	rm -f "$(ROOT)"/bin/dotperf "$(ROOT)"/bin/dotperf-record "$(ROOT)"/share/man/man1/dotperf.1 \
		"$(ROOT)"/share/man/man1/dotperf-*.1 "$(ROOT)"/share/bash-completion/completions/dotperf \
		"$(ROOT)"/share/zsh/site-functions/_dotperf
	rm -rf "$(ROOT)/share/doc/dotperf"

deb: all
	rm -rf $(BUILD)/package
	$(MAKE) install PREFIX=/usr DESTDIR=$(BUILD)/package
	tools/deb $(BUILD)/package $(BUILD)

guest-tests: all
	DOTPERF_BUILD=$(abspath $(BUILD)) bats --print-output-on-failure tests/guest

clean:
	rm -rf $(BUILD)

-include tests/build.mk
-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)
