# shellcheck shell=bash
# watched SCRIPT: runs a pgTAP script that has the functions of test/probe/watch.sql.

watched() {
    local probe=$SERVER_HOME/watch.so
    cc -shared -fPIC -I"$("$PG_CONFIG" --includedir-server)" -I"$("$PG_CONFIG" --includedir)" \
        -o "$probe" test/probe/watch.c
    chmod a+rx "$probe"
    # A call that never checks for interrupts would otherwise hold the tests for good.
    timeout --foreground 1h psql -XqAt -v ON_ERROR_STOP=1 -v probe="$probe" -v sanitized="${RASFP_SANITIZED:-0}" \
        -v scratch="$SERVER_HOME/scratch.sql" -v thorough="${RASFP_THOROUGH:-0}" -f test/probe/watch.sql -f "$1"
}

# The sanitizers keep freed memory, and slow everything down.
unless_sanitized() {
    [ "${RASFP_SANITIZED:-0}" = 0 ] || { printf '1..1\nok # skip under the sanitizers\n' && exit; }
}
