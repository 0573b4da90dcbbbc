SELECT no_plan();
BEGIN;
\ir ../include/small_log.sql

SELECT train('m', 'event_count'), train('m', 'recent_failure') \gset
CREATE VIEW versions AS SELECT version, is_current, method FROM rasfp.models WHERE name = 'm' ORDER BY version;
SELECT results_eq('TABLE versions', $$VALUES (1, false, 'event_count'), (2, true, 'recent_failure')$$,
                  'training again adds a version');
SELECT ok(until <= '2025-02-10' AND settings ->> 'horizon' = '01:00:00' AND validation ? 'f1',
          'with its period, settings and figures') FROM rasfp.models LIMIT 1;
SELECT is(rasfp.rollback_model('m'), 1, 'rolling back');
SELECT is(rasfp.model('m'), rasfp.model('m', 1), 'makes the earlier version current');
SELECT throws_like($$SELECT rasfp.rollback_model('m')$$, '%has no earlier version', 'but only so far');
SELECT is(rasfp.import_model('m', rasfp.model('m', 2)), 3, 'an import is the next version');
SELECT throws_like($$SELECT rasfp.model('m', 9)$$, '%has no version 9', 'an unknown version');
SELECT throws_like($$SELECT rasfp.import_model('m', set_byte(rasfp.model('m'), 40, 9))$$, '%wrong checksum', 'a damaged import');
SELECT throws_like(format('SELECT rasfp.import_model(%L, rasfp.model(''m''))', name), message, 'name ' || quote_nullable(name))
FROM (VALUES ('', 'a model needs a name%'), (NULL, 'a model needs a name%'), ('v1.2', 'schema "v1" does not exist'))
     AS cases (name, message);
SELECT is(rasfp.import_model($$it's"; DROP TABLE log; --$$, rasfp.model('m')), 1, 'a name stays text');

SELECT rasfp.import_model('net', rasfp.cnn_train(features, label, '{"epochs": 1}'))
FROM rasfp.event_windows('log') WHERE label IS NOT NULL \gset
SELECT throws_like($$SELECT FROM rasfp.predict('net', 'log')$$, 'model is of kind "cnn", not "predictor"', 'the wrong kind');
SELECT throws_like($$SELECT rasfp.import_model('m', rasfp.model('net'))$$, '%cannot be its next version', 'a name keeps its kind');
SELECT is(rasfp.drop_model('net'), 1, 'dropping');
SELECT throws_like($$SELECT rasfp.model('net')$$, 'there is no model%', 'leaves nothing');

CREATE ROLE ann;
CREATE ROLE bob;
CREATE SCHEMA ann AUTHORIZATION ann;
GRANT SELECT ON log TO ann, bob;
SELECT rasfp.model('m') AS model \gset

SET ROLE bob;
SELECT throws_like($$SELECT train('m')$$, 'cannot create table rasfp_models in schema public', 'a role needs a schema');
SET ROLE ann;
SELECT is_empty('TABLE rasfp.models', 'a role sees no model of another');
SELECT train('m', 'logistic') \gset
SELECT results_eq('SELECT schema::text COLLATE "default", owner::text COLLATE "default", version FROM rasfp.models',
                  $$VALUES ('ann', 'ann', 1)$$, 'an ordinary role trains into its own schema');
SET ROLE bob;
SELECT throws_like($$SELECT rasfp.model('ann.m')$$, '%that you may read', 'which others cannot read');
SET ROLE ann;
GRANT USAGE ON SCHEMA ann TO bob;
GRANT SELECT ON rasfp_models TO bob;
SET ROLE bob;
SELECT isnt_empty($$SELECT FROM rasfp.predict('ann.m', 'log')$$, 'until it is granted');
SELECT throws_like($$SELECT rasfp.drop_model('ann.m')$$, '%that you own', 'and even then cannot drop');
SELECT throws_like($$SELECT train('ann.m')$$, 'cannot create table%', 'or replace');
SET search_path = ann, public;
SELECT is(rasfp.model('m'), rasfp.model('ann.m'), 'a bare name is looked up along search_path');
RESET search_path;

RESET ROLE;
GRANT CREATE ON SCHEMA public TO bob;
SET ROLE bob;
SELECT is(rasfp.import_model('m', :'model'), 1, 'two roles can use one name in one schema');
CREATE VIEW trap AS SELECT ts, location FROM log WHERE severity = 'FATAL';
SELECT chosen FROM rasfp.train_predictor('trapped', 'log', 'event_count', failures => 'trap') \gset
RESET ROLE;
SELECT is(count(*), 3::bigint, 'without touching each other''s') FROM rasfp_models WHERE name = 'm';
SELECT throws_like($$SELECT FROM rasfp.predict('trapped', 'log')$$, '%which belongs to another role',
                   'another role''s model does not make the caller run that role''s view');
CREATE INDEX ON rasfp_models_of_bob (lower(name));
SELECT is_empty($$SELECT FROM rasfp.models WHERE owner = 'bob'$$, 'nor does its table, if it holds an expression');

CREATE FUNCTION pathless_model(name text) RETURNS bytea SET search_path = pg_catalog, pg_temp RETURN rasfp.model(name);
SET ROLE ann;
SELECT is(pathless_model('m'), rasfp.model('ann.m'), 'with no path, as in a refresh, a name is the caller''s own');
RESET ROLE;
SELECT throws_like($$SELECT pathless_model('trapped')$$, 'there is no model%', 'and never another role''s');
CREATE SCHEMA second;
SELECT rasfp.import_model('second.m', :'model') \gset
SELECT throws_like($$SELECT pathless_model('m')$$, '%in several schemas%', 'nor a guess');

SET search_path = '';
SELECT chosen FROM rasfp.train_predictor('public.pathless', 'public.log', 'event_count', until => '2025-02-10') \gset
SET transaction_read_only = on;
SELECT count(*) AS scored FROM rasfp.backtest('public.pathless', 'public.log') \gset
RESET search_path;
SELECT is(:scored, 4, 'an empty search_path, and a read-only transaction');

SELECT * FROM finish();
ROLLBACK;
