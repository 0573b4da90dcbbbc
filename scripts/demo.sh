#!/usr/bin/env bash
# Runs scripts/demo.sql on a throw-away server.
set -euo pipefail
cd "$(dirname "$0")/.."

exec scripts/with-server.sh psql -Xq -v ON_ERROR_STOP=1 -P pager=off -f scripts/demo.sql
