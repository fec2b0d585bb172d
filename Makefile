# make            builds build/dotperf, build/dotperf-record and the library
# make library    builds only libdotperf.so.1, libdotperf.a, dotperf.pc and include/dotperf.h, in build/
# make tests      builds the unit tests and the programs that the tests record
# make static     builds build/dotperf-record-static, which needs no library; CC may be a cross compiler
# make guest-tests  runs the tests that boot kernels under QEMU
# make install    and uninstall; under PREFIX (default /usr/local) and LIBDIR (PREFIX/lib), inside DESTDIR
# make deb        builds a Debian package in build/
# BUILD=DIR       builds elsewhere
# SANITIZE=LIST   adds -fsanitize=LIST
# STRICT=1        makes warnings errors

BUILD ?= build
CFLAGS ?= -O2 -g
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
OBJCOPY ?= objcopy
VERSION := $(shell sed -n 's/.*DOTPERF_VERSION "\(.*\)"/\1/p' common/version.h)

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition \
	-Wconversion -Wno-sign-conversion -Wformat=2 -Wundef -Wvla -Wwrite-strings
LANGUAGE := -std=gnu17 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -isystem $(BUILD)/generated
# The commands and the library are made of the same objects. Hidden symbols keep those as fast as a program's.
ALL_CFLAGS := $(LANGUAGE) $(WARNINGS) -pthread -fno-omit-frame-pointer -ffunction-sections -fPIC -fvisibility=hidden \
	$(if $(STRICT),-Werror) $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -DSANITIZED) \
	$(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(ALL_CFLAGS) -Wl,--gc-sections -Wl,--as-needed $(LDFLAGS) -o $@ $^

RECORDER_LIBS := -ljansson -lzstd
LIBRARY_LIBS := -ldw -lelf -larchive -ljansson -lzstd -llzma -lz -ldeflate -lseccomp -ldl -lm
ANALYZER_LIBS := $(LIBRARY_LIBS) -liberty -ltraceevent -lcapstone -lZydis -lprotobuf-c -lresolv -lncursesw -linih

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(sort $(wildcard $(1))))
SHARED := $(call objects,common/*.c common/cli/*.c format/*.c)
RECORDER := $(call objects,recorder/*.c recorder/*/*.c)
ANALYZER := $(filter-out %/main.o,$(call objects,analyzer/*/*.c analyzer/cli/*/*.c) $(RECORDER)) \
	$(BUILD)/generated/pprof.pb-c.o
FACADE := $(call objects,analyzer/library/*.c)
# What the facade may reach. The rest would need more packages to compile.
CORE := $(filter-out $(FACADE) $(call objects,analyzer/cli/*.c analyzer/export/pprof.c recorder/cli/*.c \
	analyzer/symbols/disassembly.c analyzer/symbols/x86.c) %/main.o, \
	$(call objects,common/*.c format/*.c analyzer/*/*.c) $(RECORDER))

.PHONY: all library static tests guest-tests install uninstall deb clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/dotperf $(BUILD)/dotperf-record library

$(BUILD)/dotperf-record: $(RECORDER) $(SHARED)
	$(LINK) $(RECORDER_LIBS)

static: $(BUILD)/dotperf-record-static

$(BUILD)/dotperf-record-static: $(RECORDER) $(SHARED)
	$(LINK) -static $(RECORDER_LIBS)

$(BUILD)/dotperf: $(BUILD)/obj/analyzer/cli/main.o $(ANALYZER) $(SHARED)
	$(LINK) $(ANALYZER_LIBS)

library: $(addprefix $(BUILD)/,libdotperf.so.1 libdotperf.so libdotperf.a dotperf.pc include/dotperf.h)

$(BUILD)/obj/core.a: $(CORE)
	rm -f $@
	$(AR) rcsT $@ $^

# One object with all that the facade reaches, in which only the public names are global. It takes
# in libiberty, which is always static, and has names that hosts use too.
$(BUILD)/obj/libdotperf.o: $(FACADE) $(BUILD)/obj/core.a
	$(CC) $(CFLAGS) -r -nostdlib -Wl,--gc-sections,--gc-keep-exported,--force-group-allocation \
		$(filter -L%,$(LDFLAGS)) -o $@ $^ -liberty
	$(OBJCOPY) --wildcard --keep-global-symbol='dotperf_*' $@

$(BUILD)/libdotperf.a: $(BUILD)/obj/libdotperf.o
	$(AR) rcs $@ $^

$(BUILD)/libdotperf.so.1: $(BUILD)/obj/libdotperf.o analyzer/library/dotperf.map
	$(CC) $(ALL_CFLAGS) -shared -Wl,-soname,$(@F),--version-script,$(word 2,$^),--gc-sections,--as-needed \
		$(if $(SANITIZE),,-Xlinker --no-undefined) $(LDFLAGS) -o $@ $< $(LIBRARY_LIBS)

$(BUILD)/libdotperf.so: $(BUILD)/libdotperf.so.1
	ln -sf $(<F) $@

$(BUILD)/include/dotperf.h: analyzer/library/dotperf.h
	install -D -m 644 $< $@

# $(call package_config,LIBDIR,INCLUDEDIR) prints dotperf.pc.
package_config = { printf 'libdir=%s\nincludedir=%s\n\n' "$(1)" "$(2)" | sed 's/ /\\ /g'; \
	sed 's/@VERSION@/$(VERSION)/; s/@LIBS@/$(LIBRARY_LIBS)/' analyzer/library/dotperf.pc.in; }

# This one is for using the library where it was built.
$(BUILD)/dotperf.pc: analyzer/library/dotperf.pc.in common/version.h Makefile
	@mkdir -p $(@D)
	$(call package_config,\$${pcfiledir},\$${pcfiledir}/include) >$@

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
LIB = $(DESTDIR)$(LIBDIR)

install: all
	tools/manual $(BUILD)/dotperf $(BUILD)/man
	install -D -t "$(ROOT)/bin" $(BUILD)/dotperf $(BUILD)/dotperf-record
	install -D -m 644 -t "$(LIB)" $(BUILD)/libdotperf.so.1 $(BUILD)/libdotperf.a
	ln -sf libdotperf.so.1 "$(LIB)/libdotperf.so"
	install -D -m 644 -t "$(ROOT)/include" analyzer/library/dotperf.h
	$(call package_config,$(LIBDIR),$(PREFIX)/include) | install -D -m 644 /dev/stdin "$(LIB)/pkgconfig/dotperf.pc"
	install -D -m 644 -t "$(ROOT)/share/man/man1" $(BUILD)/man/*.1
	install -D -m 644 -t "$(ROOT)/share/doc/dotperf" README.md SPEC.md
	install -D -m 644 -t "$(ROOT)/share/doc/dotperf/docs" docs/*
	install -D -m 644 completion/dotperf.bash "$(ROOT)/share/bash-completion/completions/dotperf"
	install -D -m 644 -t "$(ROOT)/share/zsh/site-functions" completion/_dotperf
	sed 's|@PREFIX@|$(PREFIX)|' packaging/dotperf.service | install -D -m 644 /dev/stdin "$(ROOT)/lib/systemd/system/dotperf.service"

uninstall:
	rm -f "$(ROOT)"/bin/dotperf "$(ROOT)"/bin/dotperf-record "$(ROOT)"/share/man/man1/dotperf.1 \
		"$(ROOT)"/share/man/man1/dotperf-*.1 "$(ROOT)"/share/bash-completion/completions/dotperf \
		"$(ROOT)"/share/zsh/site-functions/_dotperf "$(ROOT)"/include/dotperf.h "$(LIB)"/libdotperf.so.1 \
		"$(LIB)"/libdotperf.so "$(LIB)"/libdotperf.a "$(LIB)"/pkgconfig/dotperf.pc
	rm -f "$(ROOT)/lib/systemd/system/dotperf.service"
	rm -rf "$(ROOT)/share/doc/dotperf"

deb: all
	rm -rf $(BUILD)/package
	$(MAKE) install PREFIX=/usr LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH) DESTDIR=$(BUILD)/package
	tools/deb $(BUILD)/package $(BUILD)

guest-tests: all
	DOTPERF_BUILD=$(abspath $(BUILD)) bats --print-output-on-failure tests/guest

clean:
	rm -rf $(BUILD)

-include tests/build.mk
-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)
