# shellcheck shell=bash
# A throw-away PostgreSQL with rasfp installed. Source this file and call start_server.
#
# The server runs from a private copy of its own tree and listens on a private socket only, so
# nothing is written outside a temporary folder, which is removed on exit. A build that can't
# run from a copy, such as conda's, needs RASFP_IN_PLACE=1, which installs rasfp into its own tree.

PG_CONFIG=${PG_CONFIG:-pg_config}

# PostgreSQL refuses to run as root.
as_server_user() {
    if [ "$(id -u)" = 0 ]; then
        (cd / && setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
    else
        "$@"
    fi
}

# Without -p, a restart would bypass the script that preloads the sanitizers.
server_ctl() {
    as_server_user "$SERVER_BIN/pg_ctl" --silent --wait -D "$SERVER_HOME/data" -p "$SERVER_BIN/postgres" \
        -l "$SERVER_HOME/data/server.log" "$@"
}

remove_server() {
    trap '' INT TERM HUP PIPE # a second Ctrl-C must not leave the server running
    if [ -f "$SERVER_HOME/data/postmaster.pid" ]; then
        server_ctl stop --mode immediate || true
    fi
    rm -rf "$SERVER_HOME"
}

copy_server_tree() {
    local part folder
    for part in --bindir --pkglibdir --sharedir; do
        folder=$("$PG_CONFIG" "$part")
        mkdir -p "$SERVER_TREE$folder"
        tar -C "$folder" --exclude=bitcode -cf - . | tar -C "$SERVER_TREE$folder" -xf -
    done
    if [[ $("$SERVER_BIN/pg_config" --sharedir) != "$SERVER_TREE"/* ]]; then
        echo "The server of $PG_CONFIG does not run from a copy of its tree." >&2
        echo "Set RASFP_IN_PLACE=1 to let rasfp be installed into that tree itself." >&2
        exit 1
    fi
}

make_server_home() {
    # Not under TMPDIR: a socket's path must be short, and the server's user must reach it.
    SERVER_HOME=$(mktemp -d /tmp/rasfp.XXXXXX)
    trap remove_server EXIT
    trap 'trap "" INT TERM HUP; exit 130' INT TERM HUP
}

# Each argument is a line for postgresql.conf.
start_server() {
    make_server_home
    SERVER_TREE=$SERVER_HOME/tree
    [ "${RASFP_IN_PLACE:-}" != 1 ] || SERVER_TREE=
    SERVER_BIN=$SERVER_TREE$("$PG_CONFIG" --bindir)
    [ -z "$SERVER_TREE" ] || copy_server_tree
    MAKEFLAGS='' make --silent -j"$(nproc)" install PG_CONFIG="$PG_CONFIG" DESTDIR="$SERVER_TREE"
    start_cluster "$@"
}

# A new cluster in SERVER_HOME, run by the programs in SERVER_BIN.
start_cluster() {
    [ "$(id -u)" != 0 ] || chmod -R a+rX "$SERVER_HOME"
    install -d -m 700 "$SERVER_HOME/data"
    [ "$(id -u)" != 0 ] || chown nobody "$SERVER_HOME/data"

    # The caller's PG variables may point at a real server.
    unset PGHOSTADDR PGSERVICE PGOPTIONS PGDATA PGTZ PGDATESTYLE PGCLIENTENCODING
    export PGHOST=$SERVER_HOME/data PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
    export PATH=$SERVER_BIN:$PATH
    as_server_user "$SERVER_BIN/initdb" -D "$SERVER_HOME/data" --username=postgres --auth=trust \
        --encoding=UTF8 --no-locale --no-sync >/dev/null
    printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$PGHOST'" "port = $PGPORT" \
        "timezone = 'UTC'" "fsync = off" "$@" >>"$SERVER_HOME/data/postgresql.conf"
    server_ctl start
}
