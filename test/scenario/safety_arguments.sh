#!/usr/bin/env bash
set -euo pipefail
. test/include/watched.sh
watched test/safety/arguments.sql
