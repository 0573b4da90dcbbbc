# Appended to the Makefile in a copy of the checkout: see scripts/sanitized.sh.
ifdef PGXS

SANITIZERS = -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all \
	-fsanitize-ignorelist=test/sanitize/ignored.txt
runtime = $(shell $(CC) -print-file-name=libclang_rt.$(1)-$(shell uname -m).$(2))

override CFLAGS += -O1 -gline-tables-only -w $(SANITIZERS) $(INSTRUMENTS)

# Each C file of TEST_MODULES is linked in, and gets the calls that it names in WRAP().
$(shlib): $(TEST_MODULES:.c=.o)
$(filter-out %/planted.o,$(TEST_MODULES:.c=.o)): INSTRUMENTS = -fno-sanitize=all
$(shlib): SHLIB_LINK += $(TEST_MODULES:.c=.o) $(TEST_LIBRARIES) \
	$(shell sed -n 's/^WRAP.[^,]*, \([A-Za-z0-9_]*\),.*/-Wl,--wrap=\1/p' $(TEST_MODULES))

# The server's copy becomes a script that loads the sanitizers' runtime.
.PHONY: preload
install: preload
preload:
	test -n '$(DESTDIR)'
	$(CC) -shared -fPIC -Wl,-z,initfirst -o '$(DESTDIR)/start_first.so' test/sanitize/start_first.c
	cd '$(DESTDIR)$(bindir)' && mv postgres postgres.plain && printf '%s\n' '#!/bin/sh' \
		'export LD_PRELOAD="$(call runtime,asan,so) $(DESTDIR)/start_first.so $$LD_PRELOAD"' \
		'exec "$$0.plain" "$$@"' >postgres && chmod +x postgres

endif
