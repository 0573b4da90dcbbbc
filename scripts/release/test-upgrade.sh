#!/usr/bin/env bash
# A site that pg_upgrade moves from the oldest major version to the newest goes on as it would have.
set -euo pipefail
cd "$(dirname "$0")/../.."
. scripts/packages.sh
. scripts/release/conda.sh
. scripts/server.sh
. test/include/tap.sh
. test/include/site.sh

new_bin=$(
    use_conda_server "$NEWEST_MAJOR" >&2 && MAKEFLAGS='' make --silent -j"$(nproc)" install >&2 &&
        "$PG_CONFIG" --bindir
)
use_conda_server "$OLDEST_MAJOR"
# shellcheck disable=SC2119  # the default settings
start_server
sql -c 'CREATE ROLE keeper LOGIN' -c 'CREATE DATABASE site OWNER keeper'
sql -d site -c 'CREATE EXTENSION rasfp'
make_site -U keeper -d site
createdb --template=site stayed
use_site -U keeper -d stayed >"$SERVER_HOME/stayed"
dropdb stayed
server_ctl stop

# The new cluster takes the old one's place, so that it is stopped and removed like any other.
data=$SERVER_HOME/data old=$SERVER_HOME/old
mv "$data" "$old"
install -d -m 700 -o "$(stat -c %u "$old")" "$data"
as_server_user "$new_bin/initdb" -D "$data" --username=postgres --auth=trust --encoding=UTF8 \
    --no-locale --no-sync --no-data-checksums >/dev/null
as_server_user env -C "$old" -u PGHOST "$new_bin/pg_upgrade" --no-sync --socketdir="$old" \
    --old-bindir="$SERVER_BIN" --old-datadir="$old" --new-datadir="$data" >"$SERVER_HOME/log" ||
    fail "$(cat "$SERVER_HOME/log")" "$(tail -n 20 "$data"/pg_upgrade_output.d/*/log/*)"
cp "$old/postgresql.conf" "$data"
SERVER_BIN=$new_bin
server_ctl start

use_site -U keeper -d site >"$SERVER_HOME/moved"
check "the server is the newest" "$(sql -c 'SHOW server_version' | cut -d . -f 1)" "$NEWEST_MAJOR"
check_answers "all $(wc -l <"$SERVER_HOME/moved") rows of its answers are the same" "$SERVER_HOME/stayed" "$SERVER_HOME/moved"
check "its archives still follow ALTER TABLE" 0 "$(sql -U keeper -d site -c 'SET client_min_messages = warning' \
    -c 'ALTER TABLE site.rounded DROP inlet_temp CASCADE, ADD inlet_temp real' \
    -c 'SELECT count(inlet_temp) FROM site.rounded_archived')"
finish
