# shellcheck shell=bash
# A site with everything that rasfp stores, and its answers (test/site/). Source tap.sh first.
# Arguments go to psql.

export PGCLIENTENCODING=UTF8

make_site() {
    sql "$@" -v order=ts -f test/site/data.sql -c 'SET search_path = site' -f test/site/build.sql \
        -f test/site/answers.sql >/dev/null
}

ask_site() {
    sql "$@" -c 'SET search_path = site' -f test/site/ask.sql
}

# As ask_site, after another day's work.
use_site() {
    sql "$@" -f test/site/go_on.sql >/dev/null
    ask_site "$@"
}

# check_answers NAME FILE FILE: passes if both hold the same answers, and any at all.
check_answers() {
    check "$1" "$(diff "$2" "$3" | grep '^[<>]' | sort -s -t '|' -k 1,1 -u | cut -c 1-1500
        [ -s "$2" ] || echo 'no answers')" ''
}
