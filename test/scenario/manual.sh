#!/usr/bin/env bash
# The manual covers the catalog, and its links lead somewhere. docs.sh runs its examples.
set -euo pipefail
. test/include/tap.sh

check 'the reference is current, or "make reference" makes it so' "" \
    "$(sql -f scripts/reference.sql | diff - docs/reference.md)"
check "each of its calls has a topic" 0 "$(grep -c '^## \[\]' docs/reference.md)"

# shards.sh and dashboard_cron.sh run the pgsql blocks of these two pages.
examples=$(
    for page in README.md docs/*.md; do page_sql "$page"; done
    page_sql docs/scaling.md pgsql
    page_sql docs/operations.md 'pgsql cron'
)
public=$(sql -c "SELECT proname FROM pg_proc WHERE pronamespace = 'rasfp'::regnamespace AND proname !~ '^_'
                 UNION SELECT relname FROM pg_class
                 WHERE relnamespace = 'rasfp'::regnamespace AND relname !~ '^_' AND relkind = 'v'")
check "the catalog has the calls" 1 "$(grep -cx train_predictor <<<"$public")"
check "each call and view has an example that is run" "" \
    "$(grep -vxFf <(grep -oP '\brasfp\.\K\w+' <<<"$examples") <<<"$public" | xargs)"

prose() {
    # shellcheck disable=SC2016  # the backquotes are Markdown's
    sed '/^```/,/^```/d' "$1"
}

anchors() {
    prose "$1" | sed -nE 's/\]\([^)]*\)//; s/^#+ //p' | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'
}

# Each line is a page, the file that it links to, and the anchor if any.
links=$(for page in *.md docs/*.md docs/formats/*.md; do
    prose "$page" | { grep -oP '\]\(\K(?!https?:)[^)]+' || true; } | while IFS='#' read -r file anchor; do
        echo "$page $(realpath -m --relative-to=. "$(dirname "$page")/${file:-$(basename "$page")}") $anchor"
    done
done | sort -u)

check "each link finds its file and heading" "" "$(while read -r page file anchor; do
    [ -f "$file" ] && { [ -z "$anchor" ] || grep -qxF -- "$anchor" <<<"$(anchors "$file")"; } ||
        echo "$page: $file#$anchor"
done <<<"$links")"
check "the README lists each page, and the envelope's page each format" "" \
    "$(printf '%s\n' docs/*.md docs/formats/*.md |
        grep -vxFf <(grep -E '^(README|docs/formats/envelope)\.md ' <<<"$links" | cut -d' ' -f2))"
finish
