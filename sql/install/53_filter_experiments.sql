
CREATE FUNCTION rasfp.evaluate_filter(
    filter bytea, telemetry regclass, classifier text DEFAULT NULL,
    lead_time interval DEFAULT '10 min', split timestamptz DEFAULT NULL,
    culprits regclass DEFAULT NULL, events regclass DEFAULT NULL,
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL, others regclass[] DEFAULT NULL,
    seed bigint DEFAULT 0, options jsonb DEFAULT '{}')
RETURNS TABLE (classifier text, isr double precision, fsr double precision,
               space_savings double precision,
               f_measure double precision, raw_f_measure double precision,
               time_preservation double precision, location_preservation double precision,
               diagnosis_accuracy double precision, bytes bigint, raw_bytes bigint,
               analysis_time interval, raw_analysis_time interval, scored_since timestamptz)
LANGUAGE c STABLE ROWS 3 AS 'MODULE_PATHNAME', 'rasfp_evaluate_filter';
COMMENT ON FUNCTION rasfp.evaluate_filter IS
    'What a filter saves, and what prediction and diagnosis lose by it, on rows that it has not seen';

CREATE FUNCTION rasfp.search_filter(
    telemetry regclass, max_loss double precision DEFAULT 0, classifier text DEFAULT 'svm',
    lead_time interval DEFAULT '10 min',
    split timestamptz DEFAULT NULL, test_split timestamptz DEFAULT NULL,
    culprits regclass DEFAULT NULL, events regclass DEFAULT NULL,
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL, others regclass[] DEFAULT NULL,
    seed bigint DEFAULT 0, options jsonb DEFAULT '{}')
RETURNS TABLE (period text, features text, instances text,
               isr double precision, fsr double precision, space_savings double precision,
               f_measure double precision, raw_f_measure double precision,
               time_preservation double precision, location_preservation double precision,
               diagnosis_accuracy double precision, bytes bigint, raw_bytes bigint,
               analysis_time interval, raw_analysis_time interval, scored_since timestamptz,
               filter bytea)
LANGUAGE c STABLE ROWS 2 AS 'MODULE_PATHNAME', 'rasfp_search_filter';
COMMENT ON FUNCTION rasfp.search_filter IS
    'The filter that saves most and loses neither accuracy, and how it then does on later rows';
