#!/usr/bin/env bash
# Checks the medians on each instruction set, through a module that is not part of the extension.
set -euo pipefail

probe=$SERVER_HOME/medians_probe.so
MAKEFLAGS='' make --silent -f Makefile -f test/probe/probe.mk PROBE="$probe" "$probe"
psql -XqAt -v ON_ERROR_STOP=1 -v probe="$probe" -f test/probe/medians.sql
