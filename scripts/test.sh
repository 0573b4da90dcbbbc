#!/usr/bin/env bash
# Runs pg_regress, the pgTAP suites and the scenarios. An argument keeps the paths that contain it.
set -euo pipefail
shopt -s nullglob
cd "$(dirname "$0")/.."
. scripts/packages.sh
. scripts/server.sh

only=${1:-}
passed=0 failed=0 skipped=0

# Adds one suite's TAP output to the totals. A suite that stops early or misses its plan fails.
run_suite() {
    local name=$1 output=$SERVER_HOME/suite.tap status=0 started=$SECONDS
    shift
    [[ $name == *"$only"* ]] || return 0
    dropdb --if-exists --force suite 2>/dev/null
    psql -XqAt -c "SELECT format('DROP ROLE %I;', rolname) FROM pg_roles
                   WHERE rolname <> 'postgres' AND rolname !~ '^pg_'" | psql -Xq
    createdb --template=prepared suite
    PGDATABASE=suite "$@" >"$output" 2>&1 || status=$?

    local ok bad skips plan
    ok=$(grep -c '^ok' "$output" || true)
    bad=$(grep -c '^not ok' "$output" || true)
    skips=$(grep -ci '^ok.*# skip' "$output" || true)
    plan=$(sed -n 's/^1\.\.\([0-9]*\).*/\1/p' "$output")
    if [ "$bad" = 0 ] && { [ "$status" != 0 ] || [ "$plan" != "$ok" ] || [ "$ok" = 0 ]; }; then
        bad=1
    fi
    passed=$((passed + ok - skips)) failed=$((failed + bad)) skipped=$((skipped + skips))
    if [ "$bad" = 0 ]; then
        printf 'ok      %s (%d checks, %d s)\n' "$name" "$ok" $((SECONDS - started))
        grep -i '^ok.*# skip' "$output" | sed 's/^/        /' || true
    else
        printf 'FAILED  %s\n' "$name"
        grep -v '^ok' "$output" | sed 's/^/        /' || true
    fi
}

regress() {
    local driver
    driver=$(dirname "$("$PG_CONFIG" --pgxs)")/../test/regress/pg_regress
    echo 1..1
    if "$driver" --bindir="$SERVER_BIN" --inputdir=. --outputdir=build/regress "$1" >/dev/null; then
        echo ok
    else
        echo not ok
        cat build/regress/regression.diffs
    fi
}

install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
[ -f "$("$PG_CONFIG" --sharedir)/extension/pgtap.control" ] ||
    fail "The tests need pgTAP, which the server of $PG_CONFIG lacks."
# shellcheck disable=SC2119  # the default settings
start_server
createdb prepared
psql -Xq -v ON_ERROR_STOP=1 -d prepared -c 'CREATE EXTENSION rasfp' -c 'CREATE EXTENSION pgtap'
export SERVER_HOME SERVER_TREE SERVER_BIN

for script in sql/*.sql; do
    run_suite "$script" regress "$(basename "$script" .sql)"
done
for script in test/tap/*.sql; do
    run_suite "$script" psql -XqAt -v ON_ERROR_STOP=1 -f "$script"
done
for script in test/scenario/*.sh; do
    run_suite "$script" bash "$script"
done

if [ "$skipped" = 0 ]; then
    echo "$passed passed, $failed failed"
else
    echo "$passed passed, $failed failed, $skipped skipped"
fi
[ "$failed" = 0 ] && [ "$passed" != 0 ]
