#!/usr/bin/env bash
# The trainer from the inside, through a module that is not part of the extension.
set -euo pipefail

probe=$SERVER_HOME/network_probe.so
MAKEFLAGS='' make --silent -f Makefile -f test/probe/probe.mk PROBE="$probe" "$probe"
psql -XqAt -v ON_ERROR_STOP=1 -v probe="$probe" -f test/probe/network.sql
