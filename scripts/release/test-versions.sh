#!/usr/bin/env bash
# Builds rasfp and runs the tests on each major version, or on those in VERSIONS. An argument keeps
# the tests whose paths contain it.
set -euo pipefail
cd "$(dirname "$0")/../.."
. scripts/packages.sh
. scripts/release/conda.sh

failures=()
for version in ${VERSIONS:-$(seq "$OLDEST_MAJOR" "$NEWEST_MAJOR")}; do
    (
        use_conda_server "$version" || exit
        echo "== $("$PG_CONFIG" --version)"
        WERROR=-Werror scripts/test.sh "$@"
    ) || failures+=("$version")
done
[ ${#failures[@]} = 0 ] || fail "Failed on PostgreSQL ${failures[*]}."
