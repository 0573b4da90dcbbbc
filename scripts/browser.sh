# shellcheck shell=bash
# Headless Chromium, for local files only. CHROMIUM names another than the one on PATH.

CHROMIUM=${CHROMIUM:-chromium}

browser() {
    local profile status=0 flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update --hide-scrollbars)
    profile=$(mktemp -d)
    # Chromium refuses to start its sandbox as root.
    [ "$(id -u)" != 0 ] || flags+=(--no-sandbox)
    "$CHROMIUM" "${flags[@]}" --user-data-dir="$profile" "$@" 2>/dev/null || status=$?
    rm -rf "$profile"
    return "$status"
}
