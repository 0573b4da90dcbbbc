# shellcheck shell=bash
# Installs the Debian or Ubuntu packages that a goal lacks. Source this file and call
# install_packages with the goal's lists. It also sets PG_CONFIG.
#
# In a name, NN is PostgreSQL's major version. With a PG_CONFIG that is not the distribution's,
# those packages are left to whoever built that server.

# shellcheck disable=SC2034
{
    BUILD_PACKAGES=(gcc libc6-dev make libopenblas-serial-dev libsvm-dev libzstd-dev postgresql-NN
        postgresql-server-dev-NN)
    TEST_PACKAGES=(postgresql-NN-pgtap postgresql-NN-cron)
    LINT_PACKAGES=(clang-format clang-tidy shellcheck postgresql-NN-plpgsql-check)
    SANITIZER_PACKAGES=(clang libclang-rt-dev llvm rsync)
}

# Ubuntu has Chromium only as a snap.
! grep -qsx ID=debian /etc/os-release || TEST_PACKAGES+=(chromium)

OLDEST_MAJOR=15
NO_CLUSTER_SETTING=/etc/postgresql-common/createcluster.d/rasfp.conf

# Without the last option, a newer libpq would bring along an upgrade of the server.
APT_INSTALL=(install --yes --no-install-recommends --no-remove
    -o APT::Get::Upgrade-By-Source-Package=false)

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        fail "Installing packages needs root, and there is no sudo. Run this once as root."
    fi
}

update_package_lists() {
    [ -n "${package_lists_updated:-}" ] || as_root apt-get update -qq ||
        echo "Some package lists could not be updated; going on with those at hand." >&2
    package_lists_updated=yes
}

# The newest server that is installed, or else the one that the distribution offers.
usual_major() {
    local installed
    installed=$(compgen -G '/usr/lib/postgresql/*/bin/postgres' | cut -d/ -f5 | sort -n | tail -1) ||
        true
    if [ "${installed:-0}" -ge "$OLDEST_MAJOR" ]; then
        major=$installed
        return
    fi
    echo "PostgreSQL $OLDEST_MAJOR or later is not installed; looking for its packages."
    update_package_lists
    major=$(LC_ALL=C apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p')
    [ "${major:-0}" -ge "$OLDEST_MAJOR" ] ||
        fail "This system offers no PostgreSQL $OLDEST_MAJOR or later." \
            "Add the packages of apt.postgresql.org, or set PG_CONFIG to another build."
}

# Sets PG_CONFIG, and "major" if that server comes from packages.
choose_server() {
    local bindir
    if bindir=$("${PG_CONFIG:-pg_config}" --bindir 2>/dev/null); then
        [[ $bindir == /usr/lib/postgresql/* ]] || { PG_CONFIG=$bindir/pg_config && return; }
    elif [ "${PG_CONFIG:-pg_config}" != pg_config ]; then
        fail "PG_CONFIG is $PG_CONFIG, which does not run."
    fi
    if [ "${PG_CONFIG:-pg_config}" = pg_config ]; then
        usual_major
    else
        major=$(cut -d/ -f5 <<<"$bindir")
    fi
    PG_CONFIG=/usr/lib/postgresql/$major/bin/pg_config
}

# Installing or upgrading a server package starts or restarts the clusters that exist.
protect_clusters() {
    local servers
    compgen -G '/etc/postgresql/*/*/postgresql.conf' >/dev/null || return 0
    servers=$(apt-get --simulate "${APT_INSTALL[@]}" "$@" |
        awk '$1 == "Inst" && $2 ~ /^postgresql-([0-9]+|common)$/ { print $2 }' | xargs)
    [ -z "$servers" ] ||
        fail "That would install or upgrade $servers, which restarts this machine's clusters." \
            "Nothing was installed. When a restart suits you, run: apt-get install $*"
}

# A subshell, so that the trap is its own.
install_without_cluster() (
    trap 'as_root rm -f "$NO_CLUSTER_SETTING"' EXIT
    echo 'create_main_cluster = false' | as_root install -D -m 644 /dev/stdin "$NO_CLUSTER_SETTING"
    if ! output=$(as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get -qq -o DPkg::Lock::Timeout=300 "${APT_INSTALL[@]}" "$@" 2>&1 </dev/null); then
        fail "$output" "Could not install: $*"
    fi
)

installed_version() {
    dpkg-query --show --showformat='${db:Status-Status} ${Version}\n' "$1" 2>/dev/null |
        sed -n 's/^installed //p' || true
}

# A library that is built on the headers of a later minor release may not load.
headers_of_installed_server() {
    local headers=postgresql-server-dev-$major version
    version=$(installed_version "postgresql-$major")
    [ -z "$version" ] || apt-cache show "$headers=$version" 2>/dev/null | grep '^Package' >/dev/null ||
        fail "The headers of PostgreSQL $version are no longer offered. Nothing was installed." \
            "When a restart suits you, run: apt-get install postgresql-$major $headers"
    echo "$headers${version:+=$version}"
}

install_packages() {
    local major='' name index missing=()
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu, so nothing is installed. Needed, by Debian's names: $*"
        export PG_CONFIG=${PG_CONFIG:-pg_config}
        return
    fi
    choose_server
    export PG_CONFIG
    for name in "$@"; do
        [[ $name != *NN* || -n $major ]] || continue
        name=${name/NN/$major}
        [ -n "$(installed_version "$name")" ] || missing+=("$name")
    done
    [ ${#missing[@]} != 0 ] || return 0

    echo "Installing missing packages: ${missing[*]}"
    update_package_lists
    for index in "${!missing[@]}"; do
        [[ ${missing[index]} != postgresql-server-dev-* ]] ||
            missing[index]=$(headers_of_installed_server) || exit
    done
    protect_clusters "${missing[@]}"
    install_without_cluster "${missing[@]}"
}

# Makes an environment of conda-forge packages, unless it is there with the same list.
conda_environment() {
    local folder=$1
    shift
    [ "$(cat "$folder/.packages" 2>/dev/null)" != "$*" ] || return 0
    command -v micromamba >/dev/null ||
        fail "This needs micromamba, to install from conda-forge: $*"
    echo "Installing from conda-forge into $folder: $*"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" &&
        echo "$*" >"$folder/.packages"
}

# Outside the checkout, so that "make clean" and a new clone keep the environments.
ENVIRONMENTS=${XDG_CACHE_HOME:-$HOME/.cache}/rasfp
