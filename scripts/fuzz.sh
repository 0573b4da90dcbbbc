#!/usr/bin/env bash
# Fuzzes each target of test/fuzz/targets under the sanitizers. An argument keeps the targets that contain it.
# FUZZ_SECONDS is the time for each. FUZZ_RUNS asks instead for that many inputs, from the seeds alone.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/packages.sh
. scripts/server.sh
. scripts/sanitized.sh

kept=$PWD/build/corpus
# shellcheck disable=SC2016  # make expands these
enter_sanitized_copy fuzz 'TEST_MODULES += test/fuzz/driver.c' 'INSTRUMENTS = -fsanitize=fuzzer-no-link' \
    'TEST_LIBRARIES = $(call runtime,fuzzer_no_main,a) -l:libstdc++.so.6'
# shellcheck disable=SC2119  # the default settings
start_server
trap 'remove_server; rm -rf "$REPORTS"' EXIT

# The driver keeps the time itself, and a backend must not start the thread that would watch its size.
flags="-timeout=0 -rss_limit_mb=0 -malloc_limit_mb=1500 -len_control=0 -entropic_scale_per_exec_time=1"
if [ -n "${FUZZ_RUNS:-}" ]; then
    flags+=" -seed=1 -runs=$FUZZ_RUNS"
else
    flags+=" -max_total_time=${FUZZ_SECONDS:-300}"
fi

fuzz() {
    local name=$1 work=$REPORTS/$1 output
    mkdir -p "$work/corpus" "$kept/$name"
    [ -n "${FUZZ_RUNS:-}" ] || cp -r "$kept/$name/." "$work/corpus"
    chmod -R a+rwX "$work"
    until pg_isready -q; do sleep 0.1; done
    psql -XqAt -c 'SET client_min_messages = warning' -c 'DROP DATABASE IF EXISTS fuzz' \
        -c 'DROP ROLE IF EXISTS analyst' -c 'CREATE DATABASE fuzz'
    # libFuzzer ends the session, so psql fails either way.
    output=$(psql -XqAt -d fuzz -v ON_ERROR_STOP=1 -v target="test/fuzz/targets/$name.sql" \
        -v corpus="$work/corpus" -v log="$work/log" -v flags="$flags -artifact_prefix=$work/corpus/" \
        -c 'CREATE EXTENSION rasfp' -f test/fuzz/run.sql 2>&1) || true
    # An input that failed is kept too, so the next run starts with it.
    cp -r "$work/corpus/." "$kept/$name"

    if no_reports && grep -qs '^Done ' "$work/log"; then
        sed -n "s/^#\([0-9]*\)\sDONE *cov: \([0-9]*\).*/ok      $name (\1 inputs, \2 edges)/p" "$work/log"
    else
        printf 'FAILED  %s, with its inputs in build/corpus/%s\n' "$name" "$name"
        grep -sv '^#\|NEW_FUNC\|^INFO' "$work/log" | cut -c1-300 | tail -30 || echo "$output"
        return 1
    fi
}

status=0 targets=(test/fuzz/targets/*"${1:-}"*.sql)
[ -f "${targets[0]}" ] || fail "No name in test/fuzz/targets contains \"$1\"."
for target in "${targets[@]}"; do
    fuzz "$(basename "$target" .sql)" || status=1
done
exit "$status"
