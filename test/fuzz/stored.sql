-- Table "models", with fresh ones and those that earlier releases stored.
\ir ../safety/small_models.sql
CREATE TABLE samples (name text, summary float8, model text);
\copy samples FROM 'test/samples/models.csv' CSV HEADER
INSERT INTO models SELECT name, decode(model, 'base64') FROM samples;
