# shellcheck shell=bash
# Servers of each supported major version, from conda-forge. Source this after packages.sh.

# shellcheck disable=SC2034
NEWEST_MAJOR=18

# Under root the server runs as nobody, who can't enter root's home.
SERVERS=${RASFP_SERVERS:-$([ "$(id -u)" = 0 ] && echo /var/cache/rasfp || echo "$ENVIRONMENTS")}

# Points PG_CONFIG at a server of this major version, which gets the distribution's pgTAP.
use_conda_server() {
    local prefix=$SERVERS/postgresql-$1 pgtap
    install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
    pgtap=$("$PG_CONFIG" --sharedir)/extension
    conda_environment "$prefix" "postgresql=$1"
    export PG_CONFIG=$prefix/bin/pg_config RASFP_IN_PLACE=1 CC=${CC:-gcc}
    # These servers were built on a C library that still had this header.
    echo '#include <locale.h>' >"$prefix/include/xlocale.h"
    cp "$pgtap"/pgtap{.control,--*.sql} "$("$PG_CONFIG" --sharedir)/extension"
}
