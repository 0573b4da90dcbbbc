-- Models that an earlier release stored must open, and give what they gave then.
SELECT no_plan();
\ir ../include/sample_rows.sql

CREATE TABLE samples (name text, summary float8, model text);
\copy samples FROM 'test/samples/models.csv' CSV HEADER
SELECT count(rasfp.import_model(name, decode(model, 'base64'))) FROM samples \gset
SELECT ok(abs(summary(name) / summary - 1) < 1e-4, name) FROM samples;

SELECT * FROM finish();
