-- A simulated log of 60 days that trains in a moment, and a call that trains on its first 40.
SET timezone = 'UTC';
SET client_min_messages = warning;
CREATE TABLE log AS
SELECT * FROM rasfp.simulate_events(20000, 3, duration => '60 days', racks => 3, incidents => 150);

CREATE FUNCTION train(name text, method text DEFAULT 'auto', options jsonb DEFAULT '{}',
                      per text DEFAULT 'machine', events regclass DEFAULT 'log')
RETURNS text RETURN (
    SELECT chosen FROM rasfp.train_predictor(name, events, method, per => per, until => '2025-02-10',
                                             options => options || CASE WHEN method IN ('recent_failure', 'event_count')
                                                 THEN '{}'::jsonb ELSE '{"max_samples": 4000}' END));
