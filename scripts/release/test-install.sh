#!/usr/bin/env bash
# Installs rasfp as a user would, from the package, the tarball and a clone, and runs it each time.
#
# Each way gets a throw-away overlay of this system, in its own mount namespace, so that nothing
# stays installed. That needs root. The threaded OpenBLAS is installed there too.
# shellcheck disable=SC2317,SC2329  # the functions are called by name
set -euo pipefail
cd "$(dirname "$0")/../.."
. scripts/packages.sh

WAYS=(package tarball clone)

install_from_package() {
    install_without_cluster "$files"/*.deb
}

install_from_tarball() {
    tar -xf "$files"/*.tar.gz -C "$files"
    make --silent -C "$files"/rasfp-*/ -j"$(nproc)" install
}

install_from_clone() {
    git clone --quiet "file://$files/origin.git" "$files/clone"
    make --silent -C "$files/clone" -j"$(nproc)" install
}

# Inside the overlay, where only the installed files are left to run.
try_installed() {
    local way=$1 files=$2
    rm -f "$("$PG_CONFIG" --pkglibdir)"/rasfp.so "$("$PG_CONFIG" --sharedir)"/extension/rasfp*
    install_packages libopenblas0-pthread >/dev/null
    "install_from_$way"
    rm -rf "$files"
    bash test/installed.sh
}

enter_overlay() {
    local way=$1 files=$2 root=$2/root
    mount -t tmpfs none "$files/changes"
    mkdir "$files/changes"/{upper,work}
    mount -t overlay none -o "lowerdir=/,upperdir=$files/changes/upper,workdir=$files/changes/work" "$root"
    mount --rbind /dev "$root/dev"
    mount -t proc none "$root/proc"
    mount -t tmpfs none "$root/tmp"
    mount -t tmpfs none "$root/run"
    cp --remove-destination /etc/resolv.conf /etc/hosts "$root/etc"
    cp -r "$files/given" "$root/tmp/given"
    mkdir "$root/tmp/checks"
    cp -r scripts test "$root/tmp/checks"
    chroot "$root" /tmp/checks/scripts/release/test-install.sh --try_installed "$way" /tmp/given
}

if [[ ${1:-} == --* ]]; then
    "${1#--}" "$2" "$3"
    exit
fi

install_packages "${BUILD_PACKAGES[@]}" git
files=$(mktemp -d)
trap 'rm -rf "$files"' EXIT
mkdir "$files"/{given,changes,root}
cp "$(scripts/release/deb.sh)" "$(scripts/release/dist.sh)" "$files/given"
git init --quiet --bare --initial-branch=main "$files/given/origin.git"
git push --quiet "$files/given/origin.git" HEAD:refs/heads/main

status=0
for way in "${WAYS[@]}"; do
    [[ $way == *"${1:-}"* ]] || continue
    echo "== From the $way"
    as_root env PG_CONFIG="$PG_CONFIG" MAKEFLAGS= unshare --mount "$0" --enter_overlay "$way" "$files" || status=1
done
exit "$status"
