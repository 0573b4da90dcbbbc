#!/usr/bin/env bash
# Runs the benchmarks, each in a new database. An argument keeps the paths that contain it.
# RASFP_PEERS may name an environment that already has PEER_PACKAGES.
set -euo pipefail
shopt -s nullglob extglob
cd "$(dirname "$0")/.."
. scripts/packages.sh
. scripts/server.sh

PEER_PACKAGES=(python=3.11 psycopg numpy pandas pyarrow python-duckdb scikit-learn lightgbm
    pytorch-cpu onnx onnxruntime r-bnlearn)

benchmarks=()
for script in bench/*.py bench/*.sh; do
    [[ $script == bench/@(harness|workloads).py || $script != *"${1:-}"* ]] || benchmarks+=("$script")
done
[ ${#benchmarks[@]} != 0 ] || fail "No benchmark's path contains \"${1:-}\"."

install_packages "${BUILD_PACKAGES[@]}"
peers=${RASFP_PEERS:-$ENVIRONMENTS/peers}
[ -n "${RASFP_PEERS:-}" ] || conda_environment "$peers" "${PEER_PACKAGES[@]}"

# Everyone gets one core, and the kernels that their own library picks for it.
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
start_server "shared_buffers = 2GB" "min_wal_size = 1GB" "max_wal_size = 4GB" "autovacuum = off" \
    "max_parallel_workers_per_gather = 0" "max_parallel_maintenance_workers = 0"
export PGDATABASE=bench

status=0
for script in "${benchmarks[@]}"; do
    printf '\n== %s\n' "$script"
    started=$SECONDS
    createdb --maintenance-db=postgres bench
    psql -Xqc 'CREATE EXTENSION rasfp'
    case $script in
    *.py) "$peers/bin/python" -u "$script" || status=1 ;;
    *) bash "$script" || status=1 ;;
    esac
    dropdb --maintenance-db=postgres --force bench
    echo "== $script took $((SECONDS - started)) s"
done
exit "$status"
