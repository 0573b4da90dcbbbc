#!/usr/bin/env bash
# Packs the last commit into build/rasfp-VERSION.tar.gz, as PGXN takes it, and prints that path.
set -euo pipefail
cd "$(dirname "$0")/../.."
. scripts/release/version.sh

git diff --quiet HEAD || echo "Changes that are not committed are left out." >&2
mkdir -p build
git archive --prefix="rasfp-$VERSION/" --output="build/rasfp-$VERSION.tar.gz" HEAD
echo "build/rasfp-$VERSION.tar.gz"
