#!/usr/bin/env bash
set -euo pipefail
. test/include/watched.sh
unless_sanitized
watched test/safety/cancels.sql
