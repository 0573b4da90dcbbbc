#!/usr/bin/env bash
# The tutorial's commands give the answers that its text promises.
set -euo pipefail
. test/include/tap.sh

folder=$SERVER_HOME/tutorial
mkdir "$folder"
trap 'rm -rf "$folder"' EXIT
output=$(page_sql docs/tutorial.md | (cd "$folder" && sql))

# answer NAME COUNT PATTERN
answer() {
    check "$1" "$2" "$(grep -cE "$3" <<<"$output")"
}

check "the file's times are the simulator's" 0 "$(sql -c "
    SELECT count(*) FROM (SELECT date_trunc('second', ts) FROM rasfp.simulate_events(40000, racks => 4, incidents => 200)
                          EXCEPT ALL SELECT ts FROM events) AS lost")"
answer "every line is read" 1 '^\|40001$'
answer "the planted incidents are found" 1 '^incidents\|200\|'
answer "each names its host" 5 '\|r[0-3]/[ab]//(cn[0-9]+)\|\1$'
answer "each rack has an MTBF" 4 '^r[0-3]\|[0-9]+\|[0-9] days'
answer "no host stands out" 3 '^r[0-3]/[ab]//cn[0-9]+\|.*\|f$'
answer "there are two precursors" 2 '^WARNING\|.*\|[0-9:.]+\|1$'
answer "the Xid is new" 1 '^WARNING\|gpu\|Xid 63\|.*\|t\|1\|r1/a//cn042$'
answer "the model beats the rules" 1 'better than every baseline$'
answer "and saves node-hours" 1 '^predicted\|.*\|[0-9.]+$'
answer "the risk has an alarm and its reason" 1 '^0\.[0-9]+\|t\|[0-9]+ x WARNING '
answer "so has each alert" 3 '^2025-.*\|closed\|[0-9]+ x WARNING '
check "nearly every alert is true" t "$(sql -c "SELECT precision > 0.9 AND missed > 10 FROM rasfp.alert_accuracy('watch')")"
check "the report is written" 1 "$(grep -c '<title>Cluster</title>' "$folder/cluster.html")"
finish
