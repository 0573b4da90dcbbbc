-- One line for each fault in the extension's SQL objects.
CREATE EXTENSION plpgsql_check;

CREATE TEMP VIEW members AS
SELECT classid, objid FROM pg_depend
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'rasfp');

SELECT pg_describe_object(classid, objid, 0) || ' has no comment'
FROM members
WHERE NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid, objsubid) = (classid, objid, 0))
  -- Nor do the types that PostgreSQL derives from another object need one.
  AND NOT EXISTS (SELECT FROM pg_type WHERE (tableoid, typarray) = (classid, objid))
  AND NOT EXISTS (SELECT FROM pg_class
                  WHERE classid = 'pg_type'::regclass AND reltype = objid AND relkind <> 'c')
ORDER BY 1;

SELECT format('%s, line %s: %s: %s', p.oid::regprocedure, fault.lineno, fault.level,
              concat_ws('; ', fault.message, fault.detail))
FROM members JOIN pg_proc AS p ON (p.tableoid, p.oid) = (classid, objid),
     plpgsql_check_function_tb(p.oid, fatal_errors => false) AS fault
WHERE p.prolang = (SELECT oid FROM pg_language WHERE lanname = 'plpgsql')
  -- Said of every function that returns the rows of a dynamic query.
  AND fault.detail IS DISTINCT FROM 'cannot to determine result of dynamic SQL'
ORDER BY 1;
