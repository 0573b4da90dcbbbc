#!/usr/bin/env bash
# Applies a filter to raw rows, through a module that is not part of the extension.
set -euo pipefail

probe=$SERVER_HOME/filter_probe.so
MAKEFLAGS='' make --silent -f Makefile -f test/probe/probe.mk PROBE="$probe" "$probe"
psql -XqAt -v ON_ERROR_STOP=1 -v probe="$probe" -f test/probe/filter.sql
