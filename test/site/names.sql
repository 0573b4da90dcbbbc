-- Names that would break any statement that failed to quote them.
\set events 'site."Log ""é""; %s ''--"'
\set telemetry 'site."Readings $$ %I \\"'
