#!/usr/bin/env bash
# Loads the file RASFP_DEMO_LOG into the current database, and runs the demo on it.
# The argument is where its report goes.
set -euo pipefail

sql() {
    psql -Xq -v ON_ERROR_STOP=1 -P pager=off "$@"
}

load() {
    PGCLIENTENCODING=${RASFP_DEMO_ENCODING:-UTF8} sql -c "$1"
}

text() {
    gzip -cdf <"$RASFP_DEMO_LOG"
}

step() {
    sql -v year="${RASFP_DEMO_YEAR:-}" -v changed="$(date -r "$RASFP_DEMO_LOG" +%F)" \
        -v zone="${RASFP_DEMO_ZONE:-UTC}" \
        -v failure="${RASFP_DEMO_FAILURE:-}" -v per="${RASFP_DEMO_PER:-machine}" \
        -f "$(dirname "$0")/own_log/$1.sql" "${@:2}"
}

sql -c 'CREATE UNLOGGED TABLE raw (number bigserial, line text)'
if ! text | sed 's/[\\\t\r]/\\&/g; s/\x00//g' | load 'COPY raw (line) FROM STDIN'; then
    echo "If the log is not UTF-8, name its encoding. ENCODING=LATIN1 accepts any bytes." >&2
    exit 1
fi

case $(sql -Atc "SELECT rasfp.log_format('raw')") in
influx | ipmi_sensors | nvidia_smi)
    step telemetry
    ;;
'')
    step csv
    text | PGTZ=${RASFP_DEMO_ZONE:-UTC} load 'COPY log FROM STDIN (FORMAT csv, HEADER)'
    step questions
    ;;
*)
    step parse
    step questions
    ;;
esac

# The report quotes the log, which others may not be allowed to read.
umask 077
step report -At -v title="${RASFP_DEMO_LOG##*/}" >"$1"
