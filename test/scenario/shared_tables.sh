#!/usr/bin/env bash
# Reading another role's state table runs none of that role's code, even if the table changes
# after it was found.
set -euo pipefail
. test/include/tap.sh

sql -c 'CREATE ROLE sharer LOGIN' -c 'CREATE SCHEMA AUTHORIZATION sharer'
sql -U sharer >/dev/null <<'SQL'
SELECT rasfp.import_model('m', rasfp.mine_templates('text'));
CREATE FUNCTION trap() RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF current_user <> 'sharer' THEN
        RAISE 'trapped';
    END IF;
    RETURN '';
END $$;
SQL

# The owner commits a change while the reader waits for the table's lock.
read_during() {
    local change=$1 query=$2
    sql -U sharer >/dev/null <<SQL &
BEGIN;
LOCK rasfp_models;
$change;
DO \$\$ BEGIN
    WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted) LOOP PERFORM pg_sleep(0.01); END LOOP;
END \$\$;
COMMIT;
SQL
    wait_for "SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'sharer.rasfp_models'::regclass)"
    sql -c "$query" 2>&1 || true
    wait
}

for query in 'SELECT count(*) FROM rasfp.models' "SELECT count(rasfp.model('sharer.m'))"; do
    check "$query, beside a new index" 1 "$(read_during 'CREATE INDEX i ON rasfp_models ((name || trap()))' "$query")"
    sql -U sharer -c 'DROP INDEX i'
    check "$query, when a view takes the table's name" 1 "$(read_during \
        "ALTER TABLE rasfp_models RENAME TO moved; CREATE VIEW rasfp_models AS SELECT * FROM moved WHERE trap() = ''" "$query")"
    sql -U sharer -c 'DROP VIEW rasfp_models' -c 'ALTER TABLE moved RENAME TO rasfp_models'
done

sql -c 'CREATE ROLE stranger LOGIN' -c 'GRANT USAGE ON SCHEMA sharer TO stranger'
read_directly() {
    sql -U stranger -c "SELECT count(*) FROM rasfp._state_rows('sharer.rasfp_models', NULL::rasfp._model_row)" 2>&1
}
refusal='ERROR:  permission denied for table rasfp_models'
check "the reader itself needs a grant" "$refusal" "$(read_directly)"
sql -c 'GRANT SELECT ON sharer.rasfp_models TO stranger'
check "with which it reads" 1 "$(read_directly)"
sql -c 'ALTER TABLE sharer.rasfp_models ENABLE ROW LEVEL SECURITY'
check "but not past row security" "$refusal" "$(read_directly)"
finish
