# Links the probe with the extension's objects: make -f Makefile -f test/probe/probe.mk PROBE=file file
$(PROBE): test/probe/$(basename $(notdir $(PROBE))).c $(filter-out src/base/module.o,$(OBJS))
	$(CC) $(filter-out -MMD -MP,$(CFLAGS)) $(CPPFLAGS) -fPIC -shared -o $@ $^ $(SHLIB_LINK)
	chmod a+rx $@
