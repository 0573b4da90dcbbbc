#!/usr/bin/env bash
# Builds a Debian package for the distribution's server into build/, and prints its path.
set -euo pipefail
cd "$(dirname "$0")/../.."
. scripts/packages.sh
. scripts/release/version.sh

install_packages "${BUILD_PACKAGES[@]}" dpkg-dev >&2
[[ $PG_CONFIG == /usr/lib/postgresql/* ]] ||
    fail "A package needs a server from Debian's or PGDG's packages, not that of $PG_CONFIG."
major=$(cut -d/ -f5 <<<"$PG_CONFIG")
package=postgresql-$major-rasfp
architecture=$(dpkg --print-architecture)
# A library built on one minor release's headers may use symbols that an earlier server lacks.
minor=$("$PG_CONFIG" --version | grep -o '[0-9][0-9.]*' | head -n 1)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/$package
library=$root$("$PG_CONFIG" --pkglibdir)/rasfp.so
manual=$root/usr/share/doc/$package
MAKEFLAGS='' make --silent -j"$(nproc)" install DESTDIR="$root" >&2
strip --strip-unneeded "$library"
mkdir -p "$root/DEBIAN" "$manual"
cp -r README.md CHANGELOG.md docs "$manual"
cp LICENSE "$manual/copyright"
chmod -R u=rwX,go=rX "$root"
chmod 644 "$library"

# OpenBLAS's own record would accept the threaded build in place of the serial one.
echo 'libopenblas 0 libopenblas0-serial' >"$work/debian/shlibs.local"
touch "$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps --warnings=0 -O "$library")

cat >"$root/DEBIAN/control" <<CONTROL
Package: $package
Version: $VERSION-1
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The rasfp authors}${DEBEMAIL:+ <$DEBEMAIL>}
Section: database
Priority: optional
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: postgresql-$major (>= $minor~), ${libraries#shlibs:Depends=}
Suggests: postgresql-$major-cron
Description: $(sed -n "s/^comment = '\(.*\)'/\1/p" rasfp.control)
 A PostgreSQL extension that works on your own tables of RAS events and sensor
 readings. It needs no preload and no restart.
CONTROL
(cd "$root" && find usr -type f -exec md5sum {} + >DEBIAN/md5sums)

file=build/${package}_$VERSION-1_$architecture.deb
dpkg-deb --root-owner-group --build "$root" "$file" >/dev/null
echo "$file"
