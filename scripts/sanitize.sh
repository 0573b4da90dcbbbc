#!/usr/bin/env bash
# Runs the tests under the sanitizers, and fails on any report. An argument picks tests, as for test.sh.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/packages.sh
. scripts/sanitized.sh

enter_sanitized_copy sanitize "TEST_MODULES += test/sanitize/planted.c"
trap 'rm -rf "$REPORTS"' EXIT

# Each fault planted here must be reported, or silence would prove nothing.
scripts/with-server.sh bash test/sanitize/planted.sh "$REPORTS"

status=0
scripts/test.sh "$@" || status=1
no_reports || fail "The sanitizers reported the faults above."
echo "The sanitizers reported nothing."
exit "$status"
