-- What must hold for every object in the extension, so that no role gains another's rights.
SELECT no_plan();

CREATE VIEW functions AS
SELECT p.oid::regprocedure AS function, p.*, lanname
FROM pg_proc AS p JOIN pg_language AS l ON l.oid = prolang WHERE pronamespace = 'rasfp'::regnamespace;

SELECT cmp_ok(count(*), '>', 200::bigint, 'the functions are found') FROM functions;
SELECT is_empty('SELECT function FROM functions WHERE prosecdef OR proleakproof', 'none is SECURITY DEFINER or LEAKPROOF');
SELECT is_empty($$SELECT function FROM functions WHERE lanname NOT IN ('c', 'internal', 'sql', 'plpgsql')$$,
                'none needs another language');
SELECT is_empty($$SELECT function FROM functions
                  WHERE lanname IN ('sql', 'plpgsql') AND prosqlbody IS NULL AND prokind <> 'p'
                    AND prosrc !~ '^\s*BEGIN\s+RETURN QUERY EXECUTE \w+;\s+END\s*$'  -- has no name of its own
                    AND ('search_path=pg_catalog, pg_temp' = ANY (proconfig)) IS NOT TRUE$$,
                'each one in SQL has its names bound, or its search_path pinned');

-- A procedure that commits can do neither. Without its strings, comments and qualified names, its
-- text must have no operator and no call.
CREATE VIEW procedure_texts AS
SELECT function, regexp_replace(prosrc, $$'[^']*'|--[^\n]*|OPERATOR\(pg_catalog\.[^)]*\)|(pg_catalog|rasfp)\.\w+\(?|:=|=>|(DETAIL|HINT|ERRCODE) =$$, ' ', 'g') AS rest
FROM functions WHERE prokind = 'p' AND prosqlbody IS NULL AND proconfig IS NULL;
SELECT isnt_empty('TABLE procedure_texts', 'the procedures are found');
SELECT is_empty($$SELECT * FROM procedure_texts WHERE rest ~* '[-+*/<>=~|&@#^]|\w\(|\mIN\s*\(|\m(LIKE|BETWEEN|DISTINCT)\M'$$,
                'and qualify every operator and function');

SELECT is_empty($$SELECT oid::regclass FROM pg_class WHERE relnamespace = 'rasfp'::regnamespace AND relkind NOT IN ('v', 'c')$$,
                'the extension has no table, so it holds no role''s data');
SELECT is_empty($$SELECT oid::regclass, privilege_type FROM pg_class, aclexplode(relacl)
                  WHERE relnamespace = 'rasfp'::regnamespace AND grantee <> relowner AND privilege_type <> 'SELECT'$$,
                'its views can only be read');
-- A view reads its relations with its owner's rights.
SELECT is_empty($$SELECT DISTINCT ev_class::regclass, refobjid::regclass
                  FROM pg_rewrite AS r JOIN pg_class AS v ON v.oid = ev_class
                  JOIN pg_depend ON (classid, objid, refclassid) = (r.tableoid, r.oid, v.tableoid)
                  WHERE v.relnamespace = 'rasfp'::regnamespace AND refobjid <> ev_class
                    AND NOT has_table_privilege('public', refobjid, 'SELECT')
                    AND refobjid NOT IN (SELECT oid FROM pg_class WHERE relkind = 'c')$$,
                'and read only what every role may read');
SELECT ok(NOT has_schema_privilege('public', 'rasfp', 'CREATE'), 'no role can add to its schema');
SELECT ok(superuser AND NOT trusted, 'only a superuser installs it') FROM pg_available_extension_versions WHERE name = 'rasfp';
SELECT * FROM finish();
