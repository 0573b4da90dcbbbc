-- A report's facts are a jsonb value of bounded size, which src/report draws. In it, times are
-- seconds since 1970 and durations are seconds, so no setting of the session shows on the page.
--
-- The functions that gather them keep the caller's search_path and time zone, which the caller's
-- views may depend on.

CREATE FUNCTION rasfp._seconds(ts timestamptz) RETURNS double precision
LANGUAGE sql STABLE PARALLEL SAFE
RETURN date_part('epoch', ts);
COMMENT ON FUNCTION rasfp._seconds(timestamptz) IS 'Internal: a time as seconds since 1970';

CREATE FUNCTION rasfp._seconds(duration interval) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN date_part('epoch', duration);
COMMENT ON FUNCTION rasfp._seconds(interval) IS 'Internal: a duration as seconds';

-- Counts by series in up to 200 bars of a round width. Weeks start on Mondays, in UTC.
CREATE FUNCTION rasfp._report_timeline(times timestamptz[], series bigint[], since timestamptz,
                                       until timestamptz)
RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH bar AS (
        SELECT coalesce(min(round_width), ceil(length / 200 / 86400) * 86400) AS width, 4 * 86400 AS monday
        FROM (SELECT rasfp._seconds(until) - rasfp._seconds(since)) AS period (length)
        LEFT JOIN unnest('{60,600,3600,21600,86400,604800,2419200}'::float8[]) AS round_width
          ON length <= 200 * round_width
        GROUP BY length
    ), counts AS (
        SELECT floor((rasfp._seconds(ts) - monday) / width) * width + monday AS start, number, count(*)
        FROM bar, unnest(times, series) AS item (ts, number)
        GROUP BY 1, 2
    )
    SELECT jsonb_build_object(
        'since', rasfp._seconds(since), 'until', rasfp._seconds(until), 'width', width,
        'bars', (SELECT jsonb_agg(jsonb_build_array(start, number, count) ORDER BY start, number) FROM counts))
    FROM bar;
END;
COMMENT ON FUNCTION rasfp._report_timeline IS 'Internal: the bars of a report''s timeline';

-- Places in blocks of up to 256: by rack, or else by their names less the last number. A few
-- places each get a block. A large family with nothing to show, such as job numbers in a log's
-- place column, is left out. Cells are a count, and a name for those worth a tooltip.
CREATE FUNCTION rasfp._report_map(places text[], counts bigint[]) RETURNS jsonb
LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH ranked AS (
        SELECT place COLLATE "C" AS place, count,
               row_number() OVER (ORDER BY count DESC, place COLLATE "C") AS rank
        FROM unnest(places, counts) AS given (place, count)
    ), named AS (
        SELECT *, coalesce(CASE WHEN cardinality(places) <= 24 THEN place END,
                           nullif(rasfp.scope(place, 'rack'), place),
                           regexp_replace(place, '[-_./]?[0-9]+[^0-9]*$', '')) COLLATE "C" AS family
        FROM ranked WHERE rank <= 20000
    ), families AS (
        SELECT family, cardinality(places) <= 24
                       OR count(*) > 1 AND row_number() OVER (ORDER BY count(*) DESC, family) <= 300 AS is_kept
        FROM named GROUP BY family
        HAVING count(*) <= 256 OR max(count) > 0 OR min(rank) = 1
    ), cells AS (
        SELECT place, count, rank, kept, row_number() OVER within - 1 AS position
        FROM named JOIN families USING (family), LATERAL (SELECT CASE WHEN is_kept THEN family END) AS f (kept)
        WINDOW within AS (PARTITION BY kept ORDER BY length(place), place)
    ), blocks AS (
        SELECT kept, position / 256 AS part,
               CASE WHEN count(*) OVER (PARTITION BY kept) = 1 THEN coalesce(kept, 'others') END AS name,
               (array_agg(place ORDER BY position))[1] AS first,
               jsonb_agg(CASE WHEN rank <= 600 AND (count > 0 OR cardinality(places) <= 600)
                              THEN jsonb_build_array(count, left(place, 200))
                              ELSE jsonb_build_array(count) END ORDER BY position) AS cells
        FROM cells GROUP BY kept, part
    )
    SELECT jsonb_build_object(
        'places', cardinality(places), 'hit', (SELECT count(*) FROM ranked WHERE count > 0),
        'blocks', jsonb_agg(jsonb_build_object('name', left(name, 200), 'first', left(first, 200), 'cells', cells)
                            ORDER BY length(kept), kept, part))
    FROM blocks;
END;
COMMENT ON FUNCTION rasfp._report_map IS 'Internal: the blocks of a report''s map';
