-- Five prediction tasks on two public logs, from \copy to backtest. Needs RASFP_DATA.
-- Leaves a row for each task and method in table "scores".
SET timezone = 'UTC';
SET client_min_messages = warning;

CREATE TABLE lanl (ts timestamptz, location text, component text, category text, message text);
\copy lanl FROM PROGRAM 'gzip -dc "$RASFP_DATA/lanl/events.csv.gz"' CSV HEADER

CREATE TABLE mira_file (
    first_time timestamp, last_time timestamp, first_recid text, msg_id text, severity text,
    category text, component text, first_location text, location_type text, n_records text,
    block_size text, event_id text, root_event_id text);
\copy mira_file FROM PROGRAM 'gzip -dc "$RASFP_DATA/mira/fatal_events.csv.gz"' CSV HEADER
CREATE VIEW mira AS
SELECT first_time AS ts, first_location AS location, severity, component, category, msg_id AS message
FROM mira_file;

CREATE VIEW lanl_nodes AS
SELECT *, component = 'node' AND category = 'status' AND message LIKE 'not responding%' AS failure
FROM lanl;
CREATE VIEW lanl_switches AS
SELECT *, message LIKE 'critical%' AS failure FROM lanl WHERE component = 'gige';
CREATE VIEW lanl_file_system AS
SELECT *, category LIKE '%no_server' OR category LIKE '%not_served' AS failure FROM lanl;
CREATE VIEW mira_coolant AS SELECT *, category = 'Coolant_Monitor' AS failure FROM mira;
CREATE VIEW mira_power AS SELECT *, category = 'AC_TO_DC_PWR' AS failure FROM mira;

CREATE TABLE tasks (number serial, task text, per text, gap interval, split timestamptz);
INSERT INTO tasks (task, per, gap, split) VALUES
    ('lanl_nodes', 'machine', '10 min', '2005-07-01'),
    ('lanl_switches', 'location', '1 h', '2005-07-01'),
    ('lanl_file_system', 'machine', '10 min', '2005-07-01'),
    ('mira_coolant', 'machine', '10 min', '2016-07-01'),
    ('mira_power', 'machine', '10 min', '2016-07-01');

CREATE TABLE trained AS
SELECT model.*
FROM tasks, rasfp.train_predictor(task, task::regclass, horizon => '2 h', gap => gap, per => per,
                                  until => split) AS model;
CREATE TABLE scores AS
SELECT number, task, score.* FROM tasks, rasfp.backtest(task, task::regclass, split) AS score;
