#!/usr/bin/env bash
# META.json keeps PGXN's rules, and the Debian package has its files and names what they need.
set -euo pipefail
. test/include/tap.sh
. scripts/release/version.sh

meta() {
    sql -v meta="$(cat META.json)" <<<"SELECT $1 FROM (SELECT :'meta'::jsonb) AS m (meta)"
}

check "META.json has the keys that PGXN requires, and only keys that it knows" 't|{}' "$(meta "
    meta ?& '{name,version,abstract,maintainer,license,provides,meta-spec}',
    meta - '{name,version,abstract,maintainer,license,provides,meta-spec,description,prereqs,tags}'::text[]")"
check "and the extension's version" "$VERSION|$VERSION" "$(meta "meta ->> 'version', meta #>> '{provides,rasfp,version}'")"
check "and files that exist" 2 "$(meta "meta #>> '{provides,rasfp,file}', meta #>> '{provides,rasfp,docfile}'" |
    tr '|' '\n' | xargs ls | wc -l)"

if [[ $PG_CONFIG != /usr/lib/postgresql/* || -n ${RASFP_SANITIZED:-} ]]; then
    check "# skip a package needs Debian's server, and a build without sanitizers" '' ''
    finish
    exit
fi
package=$(scripts/release/deb.sh)
check "the package has the library and the extension's files" "rasfp--$VERSION.sql rasfp.control rasfp.so" \
    "$(dpkg-deb --contents "$package" | grep -o '/postgresql/.*/rasfp[^/]*$' | sed 's|.*/||' | LC_ALL=C sort | xargs)"
check "it depends on the server and the libraries, of which OpenBLAS is the serial one" \
    "postgresql libc libopenblas-serial libsvm libzstd" \
    "$(dpkg-deb --field "$package" Depends | sed 's/ ([^)]*)//g; s/-\?[0-9]\+//g; s/,//g')"
finish
