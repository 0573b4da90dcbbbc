# shellcheck shell=bash
# What scenarios share. Call finish last.

checks=0 failed_checks=0

sql() {
    psql -XqAt -v ON_ERROR_STOP=1 "$@"
}

# check NAME A B: passes if they are equal.
check() {
    checks=$((checks + 1))
    if [ "$2" = "$3" ]; then
        echo "ok - $1"
    else
        failed_checks=$((failed_checks + 1))
        printf 'not ok - %s\n# this: %s\n# is not: %s\n' "$1" "$2" "$3"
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

finish() {
    echo "1..$checks"
    [ "$failed_checks" = 0 ]
}

# page_sql PAGE [LANGUAGE]: its sql blocks, or those that are marked so.
page_sql() {
    # shellcheck disable=SC2016  # the backquotes are Markdown's
    sed -n '/^```'"${2:-sql}"'$/,/^```$/{/^```/!p}' "$1"
}
