#!/usr/bin/env bash
# The long form of test/scenario/kills.sh, and then a full disk.
set -euo pipefail
cd "$(dirname "$0")/../.."
. scripts/packages.sh

install_packages "${BUILD_PACKAGES[@]}"
ROUNDS=${ROUNDS:-200} bash test/scenario/kills.sh
scripts/test.sh full_disk
