PG_CONFIG ?= pg_config

RELEASE_GOALS = dist deb test-install test-versions test-upgrade test-kills

# These goals install what is missing and start their own server, so they can't rely on PGXS.
SELF_CONTAINED = demo test lint bench sanitize fuzz stress psql reference
SELF_CONTAINED += $(RELEASE_GOALS)

ifneq ($(filter $(SELF_CONTAINED),$(MAKECMDGOALS)),)

.PHONY: $(SELF_CONTAINED)
export PG_CONFIG

# What "make demo" takes reaches its script as typed, with nothing expanded.
DEMO_ARGUMENTS = LOG YEAR ZONE ENCODING FAILURE PER
unexport $(DEMO_ARGUMENTS)
$(foreach name,$(DEMO_ARGUMENTS),$(if $(findstring command,$(origin $(name))), \
	$(eval export RASFP_DEMO_$(name) := $$(value $(name)))))

demo test lint bench sanitize fuzz:
	@scripts/$@.sh $(ONLY)
$(RELEASE_GOALS):
	@scripts/release/$@.sh $(ONLY)
stress:
	@RASFP_THOROUGH=1 scripts/test.sh safety_$(ONLY)
psql:
	@scripts/with-server.sh
reference:
	@scripts/with-server.sh psql -XqAt -f scripts/reference.sql -o docs/reference.md

else

EXTENSION = rasfp
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" rasfp.control)
MODULE_big = rasfp
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*/*.c)))
DATA_built = build/rasfp--$(EXTVERSION).sql
REGRESS = $(basename $(notdir $(sort $(wildcard sql/*.sql))))
EXTRA_CLEAN = build $(OBJS:.o=.d)

# The serial build by its own path: Debian's default is the threaded one, whose worker threads
# would take PostgreSQL's signals.
MULTIARCH := $(shell $(CC) -print-multiarch)
OPENBLAS_LIBDIR ?= /usr/lib/$(MULTIARCH)/openblas-serial
OPENBLAS_INCLUDEDIR ?= /usr/include/$(MULTIARCH)/openblas-serial

PG_CPPFLAGS = -Isrc -include base/compat.h -isystem $(OPENBLAS_INCLUDEDIR) -isystem $(includedir_server)
PG_CFLAGS = -std=gnu11 -O3 -fno-math-errno -MMD -MP -Wextra -Wno-unused-parameter \
	-Wno-declaration-after-statement -Werror=implicit-function-declaration $(WERROR)
SHLIB_LINK = -L$(OPENBLAS_LIBDIR) -Wl,-rpath,$(OPENBLAS_LIBDIR) -Wl,-Bsymbolic -lopenblas -lsvm -lzstd -lm

# Nothing here gains from JIT inlining, and bitcode would need clang.
override with_llvm = no

# PGXS would ignore the environment's compiler, and a server built elsewhere may name one not here.
ifeq ($(origin CC),environment)
override CC := $(CC)
endif

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# PostgreSQL 18 asks for this warning, which GCC knows only from version 14.
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))

$(DATA_built): $(sort $(wildcard sql/install/*.sql)) sql/install
	@mkdir -p build
	cat $(filter %.sql,$^) > $@

# Objects compiled for one server must not be linked for another.
.PHONY: always
build/server: always
	@mkdir -p build
	@echo '$(VERSION) $(includedir_server)' | cmp -s - $@ || echo '$(VERSION) $(includedir_server)' > $@
$(OBJS): build/server

-include $(OBJS:.o=.d)

# For clang-tidy.
.PHONY: show-cppflags
show-cppflags:
	@echo $(CPPFLAGS)

endif

# Otherwise gcc won't vectorise the loops that choose between floats. No result changes.
src/anomaly/%.o: override CFLAGS += -fno-trapping-math
