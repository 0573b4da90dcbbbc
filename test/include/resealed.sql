-- resealed(value) repairs the checksum of a stored value, so that its fields' own checks are reached.
CREATE TABLE crc AS
WITH RECURSIVE bits (byte, round, value) AS (
    SELECT b, 0, b::bigint FROM generate_series(0, 255) AS b
    UNION ALL SELECT byte, round + 1, (value >> 1) # (value & 1) * x'82F63B78'::bigint FROM bits WHERE round < 8)
SELECT array_agg(value ORDER BY byte) AS remainders FROM bits WHERE round = 8;
CREATE FUNCTION resealed(model bytea) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE
    remainders bigint[] := (TABLE crc) || '{}';
    sum bigint := x'FFFFFFFF'::bigint;
BEGIN
    FOR i IN 8..length(model) - 1 LOOP
        sum := (sum >> 8) # remainders[((sum # get_byte(model, i)) & 255) + 1];
    END LOOP;
    FOR i IN 0..3 LOOP
        model := set_byte(model, 4 + i, (~sum >> 8 * i & 255)::int);
    END LOOP;
    RETURN model;
END $$;
