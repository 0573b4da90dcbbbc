SET client_min_messages = warning;
\pset footer off

\ir demo/prediction.sql
\ir demo/filter.sql
\ir demo/anomalies.sql
\ir demo/monitors.sql
\ir demo/retention.sql
\ir demo/report.sql
