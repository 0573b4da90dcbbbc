-- Adds the models that earlier releases stored to table "models".
CREATE TABLE samples (name text, summary float8, model text);
\copy samples FROM 'test/samples/models.csv' CSV HEADER
INSERT INTO models SELECT name, decode(model, 'base64') FROM samples;
