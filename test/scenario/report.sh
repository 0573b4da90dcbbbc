#!/usr/bin/env bash
# Reports in other encodings, at large sizes and with hostile text, then as a browser lays them out.
set -euo pipefail
. test/include/tap.sh
. scripts/browser.sh

folder=$SERVER_HOME/reports
mkdir "$folder"
trap 'rm -rf "$folder"' EXIT

# title_in ENCODING BYTES EXPECTED
title_in() {
    createdb --template=template0 --encoding="$1" encoded
    check "text in $1" "<h1>$3</h1>" "$(sql -d encoded -c 'CREATE EXTENSION rasfp' \
        -c "SELECT substring(rasfp.report(title => E'$2') FROM '<h1>.*</h1>')")"
    dropdb encoded
}
title_in WIN1252 '\x80\xe9\x81<' '&#8364;&#233;&#65533;&#60;'
title_in EUC_JP '\xa4\xa2<' '&#12354;&#60;'
title_in SQL_ASCII '\xc3\xa9\xe2<\xff' '&#233;&#65533;&#60;&#65533;'

cp test/include/inspect_report.html "$folder"
sql -f test/include/report_data.sql
(cd "$folder" && sql) <<'SQL'
SET client_min_messages = warning;
SELECT rasfp.report('log', 'nodes', 'p', 'd') \g whole.html

CREATE TABLE nothing (LIKE log);
SELECT rasfp.report('nothing') \g empty.html

-- Ten years of 10,000 nodes without racks, and 2,000 sensors with long names and any values.
CREATE TABLE years AS
SELECT timestamptz '2015-01-01' + n * interval '2 h' AS ts, 'cn' || n * 7 % 10000 AS location, n % 3 = 0 AS failure,
       repeat(chr(65 + n % 26), 300) AS category
FROM generate_series(1, 44000) AS n;
CREATE TABLE wide AS
SELECT timestamptz '2025-01-01' + t * interval '1 s' AS ts, 'a_rather_long_name_of_a_sensor_on_a_board_' || s AS sensor,
       sin(t * (1 + s % 50)) + CASE WHEN t > 36 AND s < 9 THEN 100 ELSE 0 END AS value
FROM generate_series(1, 40) AS t, generate_series(1, 2000) AS s;
SELECT count(*) AS trained FROM rasfp.train_detector('wide', 'wide', 'svm', until => '2025-01-01 00:00:36') \gset
SELECT rasfp.report('years', 'wide', detector => 'wide') \g large.html

CREATE TABLE extreme AS
SELECT timestamptz '1800-01-01' + n * interval '5 years' AS ts, n % 2 * 1.7e308::float8 - 0.8e308 AS huge, 0 AS zero,
       -230.25 AS steady, 1e9 + n / 100.0 AS fine, n * -1.234e-7 AS tiny, n * -0.00123 AS small
FROM generate_series(1, 60) AS n;
SELECT rasfp.report(telemetry => 'extreme') \g extreme.html

\set hostile '<img src=x onerror=alert(1)>"''&amp;'
CREATE TABLE :"hostile" AS
SELECT ts, :'hostile' || left(location, 3) AS location, severity, :'hostile' || category AS category,
       '</title></svg></style><script>alert(1)</script>' || repeat('W', 5000) || message AS message
FROM log;
CREATE TABLE readings AS
SELECT ts, :'hostile' || location AS location, sensor || :'hostile' AS sensor, value
FROM nodes, LATERAL (VALUES ('', cpu0_temp), ('a', cpu1_temp), ('b', cpu0_power)) AS sensors (sensor, value);
CREATE SCHEMA :"hostile" CREATE TABLE old (ts timestamptz);
SELECT format('%I.old', :'hostile') AS archived, format('%I', :'hostile') AS events \gset
INSERT INTO :archived SELECT ts FROM log;
SELECT train(:'hostile', 'logistic', events => :'events') AS chosen, rasfp.add_retention_policy(:'archived', '1 day') AS history
FROM rasfp.train_detector('hostile', 'readings', until => '2025-01-05') \gset
CALL rasfp.run_retention();
SELECT rasfp.report(:'events', 'readings', :'hostile', 'hostile', title => :'hostile', note => :'hostile') \g hostile.html
SQL

check "a large report stays under 400 kB" 1 "$(($(wc -c <"$folder/large.html") < 400000))"
check "with a cell for each of its nodes" 10000 \
    "$(sed -n '/id="places"/,/<\/section>/p' "$folder/large.html" | grep -oE 'M[0-9]+ [0-9]+h0|<rect class="h' | wc -l)"

if ! command -v "$CHROMIUM" >/dev/null; then
    check "# skip there is no Chromium" '' ''
    finish
    exit
fi
browser --allow-file-access-from-files --virtual-time-budget=60000 --dump-dom \
    "file://$folder/inspect_report.html#whole,empty,large,extreme,hostile" |
    sed -n '/<pre id="results">/,/<\/pre>/{s/.*<pre id="results">//; / | /p}' >"$folder/results"
while IFS='|' read -r name expected found; do
    check "$name" "${expected// /}" "${found// /}"
done <"$folder/results"
check "the browser looked at every page" 1 "$(grep -c 'ran to its end' "$folder/results")"
finish
