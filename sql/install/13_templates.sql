
CREATE FUNCTION rasfp._templates_add(internal, text) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'rasfp_templates_add';
CREATE FUNCTION rasfp._templates_combine(internal, internal) RETURNS internal
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_templates_combine';
CREATE FUNCTION rasfp._templates_serialize(internal) RETURNS bytea
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_templates_serialize';
CREATE FUNCTION rasfp._templates_deserialize(bytea, internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_templates_deserialize';
CREATE FUNCTION rasfp._templates_finish(internal) RETURNS bytea
LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_templates_finish';
COMMENT ON FUNCTION rasfp._templates_add IS 'Internal: a part of mine_templates';
COMMENT ON FUNCTION rasfp._templates_combine IS 'Internal: a part of mine_templates';
COMMENT ON FUNCTION rasfp._templates_serialize IS 'Internal: a part of mine_templates';
COMMENT ON FUNCTION rasfp._templates_deserialize IS 'Internal: a part of mine_templates';
COMMENT ON FUNCTION rasfp._templates_finish IS 'Internal: a part of mine_templates';

CREATE AGGREGATE rasfp.mine_templates(message text) (
    STYPE = internal, SFUNC = rasfp._templates_add, FINALFUNC = rasfp._templates_finish,
    COMBINEFUNC = rasfp._templates_combine, SERIALFUNC = rasfp._templates_serialize,
    DESERIALFUNC = rasfp._templates_deserialize, PARALLEL = SAFE
);
COMMENT ON AGGREGATE rasfp.mine_templates(text) IS 'Learns the templates of messages, as a model';

CREATE FUNCTION rasfp.mined_template(model bytea, message text) RETURNS text
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'rasfp_mined_template';
COMMENT ON FUNCTION rasfp.mined_template IS 'A message''s template under a model from mine_templates';

CREATE FUNCTION rasfp.template_id(model bytea, message text) RETURNS bigint
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'rasfp_template_id';
COMMENT ON FUNCTION rasfp.template_id IS 'The id of a message''s template, the same in every model that has it';

CREATE FUNCTION rasfp.templates(model bytea) RETURNS TABLE (id bigint, template text, messages bigint)
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_templates';
COMMENT ON FUNCTION rasfp.templates IS 'The templates in a model from mine_templates';

CREATE FUNCTION rasfp._templates_info(model bytea) RETURNS jsonb
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rasfp_templates_info';
COMMENT ON FUNCTION rasfp._templates_info IS 'Internal: model_info for mined templates';
