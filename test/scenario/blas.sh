#!/usr/bin/env bash
# Training refuses a faulty OpenBLAS. Each case is a single-user backend on a cluster of its own.
set -euo pipefail
. scripts/server.sh

folder=$SERVER_HOME/blas
mkdir "$folder"
trap 'rm -rf "$folder"' EXIT
cc -shared -fPIC -o "$folder/faulty.so" test/probe/faulty_blas.c -ldl
chmod -R a+rwX "$folder"
as_server_user "$SERVER_BIN/initdb" -D "$folder/data" --auth=trust --no-locale --no-sync >/dev/null

backend() {
    as_server_user env "$@" "$SERVER_BIN/postgres" --single -F -D "$folder/data" postgres 2>&1
}

train="SELECT 'trained ' || (length(rasfp.cnn_train(features, n < 5)) > 0) FROM (SELECT n, \
rasfp.event_features(to_timestamp(n), 'a', 'b', 'c') AS features FROM generate_series(1, 9) AS n \
GROUP BY n) AS windows"

# Trains twice in one session: a failed check must not count as passed the second time.
expect() {
    local fault=$1 pattern=$2 output
    output=$(printf '%s\n' "$train" "$train" | backend LD_PRELOAD="$folder/faulty.so" FAULT="$fault")
    if [ "$(grep -c "$pattern" <<<"$output")" = 2 ]; then
        echo "ok - $fault: $pattern"
    else
        printf 'not ok - %s: %s\n%s\n' "$fault" "$pattern" "$output"
    fi
}

backend <<<'CREATE EXTENSION rasfp' >/dev/null
echo 1..5
expect none 'trained true'
expect cblas_sgemm 'ERROR:  OpenBLAS computes wrong products'
expect cblas_sgemm 'HINT:  Set OPENBLAS_CORETYPE'
expect cblas_dgemm 'ERROR:  OpenBLAS computes wrong products'
expect threads 'ERROR:  the OpenBLAS loaded in this session is a threaded one'
