# shellcheck shell=bash
# What scenarios share. Call finish last.

checks=0

sql() {
    psql -XqAt -v ON_ERROR_STOP=1 "$@"
}

# check NAME EXPECTED ACTUAL
check() {
    checks=$((checks + 1))
    if [ "$2" = "$3" ]; then
        echo "ok - $1"
    else
        printf 'not ok - %s\n# expected: %s\n# got: %s\n' "$1" "$2" "$3"
    fi
}

finish() {
    echo "1..$checks"
}

# The sql blocks of a page.
page_sql() {
    # shellcheck disable=SC2016  # the backquotes are Markdown's
    sed -n '/^```sql$/,/^```$/{/^```/!p}' "$1"
}
