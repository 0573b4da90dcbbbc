#!/usr/bin/env bash
# Runs every linter, and fails if any did. An argument keeps the checks whose names contain it.
# shellcheck disable=SC2317,SC2329  # the checks are called by name
set -euo pipefail
shopt -s nullglob globstar
cd "$(dirname "$0")/.."
. scripts/packages.sh

CHECKS=(format tidy layers shell python build_and_sql)
PYTHON_TOOLS=(python=3.11 ruff=0.16 mypy=2.3 psycopg)

check_format() {
    clang-format --dry-run --Werror src/**/*.[ch] {bench,test}/**/*.[ch]
}

check_tidy() {
    local flags
    read -ra flags < <(MAKEFLAGS='' make --silent show-cppflags)
    printf '%s\n' src/*/*.c | xargs -P "$(nproc)" -I{} \
        clang-tidy --quiet {} -- -std=gnu11 -fno-caret-diagnostics "${flags[@]}" \
        -Xclang -analyzer-config -Xclang max-nodes=30000 # a seventh of the usual search, for speed
}

check_layers() {
    local folder above=() status=0
    while read -r folder; do
        above+=(-e "#include \"$folder/")
        ! grep -E "#include \"($(basename -a src/*/ | paste -sd'|'))/" "src/$folder"/*.[ch] |
            grep -v "${above[@]}" || status=1
    done < <(grep -oP '^\| .src/\K\w+' docs/architecture.md)
    for folder in src/*/; do
        grep -qF "$folder" docs/architecture.md || { echo "The layout lacks $folder." && status=1; }
    done
    return "$status"
}

check_shell() {
    shellcheck --external-sources .ci/run {bench,scripts,test}/**/*.sh
}

check_python() {
    local tools=$ENVIRONMENTS/lint status=0
    conda_environment "$tools" "${PYTHON_TOOLS[@]}" || return
    "$tools/bin/ruff" check --quiet . || status=1
    "$tools/bin/ruff" format --quiet --diff {bench,scripts,test}/**/*.py || status=1
    "$tools/bin/mypy" --no-error-summary {bench,scripts}/**/*.py || status=1
    return "$status"
}

exported_symbols() {
    nm --dynamic --defined-only --extern-only --just-symbols --without-symbol-versions "$1" | sort -u
}

# A library's calls stay within it, so a name that it shares with the server would hide the server's.
shadowed_symbols() {
    comm -12 <(exported_symbols "$1") <(exported_symbols "$("${PG_CONFIG:-pg_config}" --bindir)/postgres") |
        sed 's/.*/\nThe server also has a symbol named &./'
}

# In a copy, since objects that are already built would hide their warnings.
check_build_and_sql() (
    copy=$(mktemp -d)
    trap 'rm -rf "$copy"' EXIT
    tar -c --exclude='*.[od]' Makefile rasfp.control scripts sql src | tar -x -C "$copy" || exit
    faults=$(WERROR=-Werror "$copy/scripts/with-server.sh" \
        psql -XqAt -v ON_ERROR_STOP=1 -f scripts/lint.sql) || exit
    faults+=$(shadowed_symbols "$copy/rasfp.so")
    [ -z "$faults" ] || fail "$faults"
)

install_packages "${BUILD_PACKAGES[@]}" "${LINT_PACKAGES[@]}"
passed=0 failed=0
for check in "${CHECKS[@]}"; do
    [[ $check == *"${1:-}"* ]] || continue
    started=$SECONDS
    if "check_$check"; then
        printf 'ok      %s (%d s)\n' "$check" $((SECONDS - started))
        passed=$((passed + 1))
    else
        printf 'FAILED  %s\n' "$check"
        failed=$((failed + 1))
    fi
done
[ $((passed + failed)) != 0 ] || fail "No check's name contains \"$1\". They are: ${CHECKS[*]}."
[ "$failed" = 0 ]
