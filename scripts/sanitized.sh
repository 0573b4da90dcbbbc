# shellcheck shell=bash
# A build of rasfp under AddressSanitizer and UndefinedBehaviorSanitizer. Source this file after
# packages.sh and call enter_sanitized_copy. Every server started from there runs under both.

# Goes to a copy of the checkout in build/NAME, which keeps its objects between runs.
# The other arguments are lines for its Makefile.
enter_sanitized_copy() {
    local copy=build/$1
    shift
    install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" "${SANITIZER_PACKAGES[@]}"
    [ "${RASFP_IN_PLACE:-}" != 1 ] || fail "The sanitizers need a server that runs from a copy."
    mkdir -p "$copy"
    rsync -rlp --checksum --delete --exclude={/.git,/build,'*.[od]','*.so'} ./ "$copy"
    cd "$copy" || exit
    printf '%s\n' "TEST_MODULES = test/sanitize/red_zones.c" "$@" \
        "include test/sanitize/sanitize.mk" >>Makefile

    # Outside the checkout, which the server's user may not reach.
    REPORTS=$(mktemp -d /tmp/rasfp-reports.XXXXXX)
    chmod 1777 "$REPORTS"
    export CC=clang RASFP_SANITIZED=1
    # A backend frees nothing at exit. Fresh memory is filled, so that reading it shows.
    export ASAN_OPTIONS=log_path=$REPORTS/report:detect_leaks=0:handle_abort=1:max_malloc_fill_size=65536:quarantine_size_mb=64:malloc_context_size=8
    export UBSAN_OPTIONS=log_path=$REPORTS/report:print_stacktrace=1
}

# Prints the reports and removes them. Fails if there were any.
no_reports() {
    ! find "$REPORTS" -name 'report.*' -exec cat {} \; -delete | grep ^
}
