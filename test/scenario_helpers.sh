# shellcheck shell=bash
# What scenarios share: queries, waiting and TAP lines. End with done_testing.

checks=0

sql() {
    psql -XqAt -v ON_ERROR_STOP=1 "$@"
}

# is WHAT GOT WANTED
is() {
    checks=$((checks + 1))
    if [ "$2" = "$3" ]; then
        echo "ok - $1"
    else
        printf 'not ok - %s\n# got: %s\n# wanted: %s\n' "$1" "$2" "$3"
    fi
}

# Until a query gives true, for at most two minutes.
wait_for() {
    local deadline=$((SECONDS + 120))
    until [ "$(sql -c "$1" 2>/dev/null)" = t ]; do
        [ "$SECONDS" -lt "$deadline" ] || { echo "# gave up waiting for: $1" && return 1; }
        sleep 0.02
    done
}

done_testing() {
    echo "1..$checks"
}
