#!/usr/bin/env bash
# libsvm allocates outside PostgreSQL's contexts: training it again and again, and cancelling
# that at every stage, must not grow the session.
set -euo pipefail
. test/include/watched.sh
unless_sanitized

training="SELECT count(*) FROM rasfp.evaluate_filter((TABLE filter), 'ring', 'svm', '0');"
resident="SELECT 'resident ' || substring(pg_read_file('/proc/self/status') FROM 'RssAnon:\s*(\d+)');"

output=$({
    echo "CREATE TABLE ring AS SELECT to_timestamp(i) AS ts, random() AS x, random() < 0.5 AS abnormal
          FROM generate_series(1, 1500) AS i;
          CREATE TABLE filter AS SELECT rasfp.fit_filter('ring', instances => 'none', until => to_timestamp(1200));"
    for _ in 1 2; do
        for timeout in $(seq 2 3 80) 0 0; do
            echo "SET statement_timeout = $timeout; $training RESET statement_timeout;"
        done
        echo "$resident"
    done
} | psql -XqAt 2>&1)

mapfile -t sizes < <(sed -n 's/^resident //p' <<<"$output")
echo 1..2
if grep -q 'statement timeout' <<<"$output" && grep -qx 1 <<<"$output"; then echo -n ok; else echo -n not ok; fi
echo ' - some trainings were cancelled and some finished'
if [ $((sizes[1] - sizes[0])) -lt 1024 ]; then echo -n ok; else echo -n not ok; fi
echo " - the session went from ${sizes[0]} to ${sizes[1]} kB"
