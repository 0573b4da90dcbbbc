#!/usr/bin/env bash
# Runs a command, psql by default, against a throw-away server that has the extension created.
set -euo pipefail
caller=$PWD
cd "$(dirname "$0")/.."
. scripts/packages.sh
. scripts/server.sh

install_packages "${BUILD_PACKAGES[@]}" >&2
start_server "shared_buffers = 1GB" "max_wal_size = 4GB"
psql -Xqc 'CREATE EXTENSION rasfp'
cd "$caller"
"${@:-psql}"
