/* rasfp.event_windows: the CNN's windows, features and labels, as rows. */
#include "postgres.h"

#include "utils/timestamp.h"

#include "base/errors.h"
#include "base/job.h"
#include "base/rows.h"
#include "events/events_sql.h"
#include "predict/predict_sql.h"

enum {
    EVENTS,
    N_EVENT,
    T_MAX,
    KIND,
    HORIZON,
    MIN_LEAD,
    GAP,
    PER,
    CLOCK,
    SINCE,
    UNTIL,
    FAILURE_KIND,
};

static Settings window_settings(FunctionCallInfo fcinfo)
{
    Settings settings = {
        .gap = duration_argument(fcinfo, GAP, "gap", 1),
        .min_lead = duration_argument(fcinfo, MIN_LEAD, "min_lead", 0),
        .horizons = {duration_argument(fcinfo, HORIZON, "horizon", MIN_HORIZON)},
        .horizon_count = 1,
        .clock = PG_ARGISNULL(CLOCK) ? 0 : duration_argument(fcinfo, CLOCK, "clock", MIN_STEP),
        .training_windows = {
            choice_of(text_argument(fcinfo, KIND, "kind"), WINDOW_NAMES, "kind of window"),
            DatumGetInt32(required_argument(fcinfo, N_EVENT, "n_event")),
            duration_argument(fcinfo, T_MAX, "t_max", 0)}};
    int n_event = settings.training_windows.n_event;

    if (n_event < 1 || n_event > MAX_WINDOW_WIDTH)
        refuse_value(errmsg("n_event must be from 1 to %d, not %d", MAX_WINDOW_WIDTH, n_event));
    require_lead_within(settings.min_lead, settings.horizons[0]);
    return settings;
}

static void put_window(Rows *rows, Features *features, TimestampTz data_until)
{
    const Moment *moment = &features->moment;
    TimestampTz onset = onset_of(features->task, features->point.next_incident);
    bool is_empty = moment->window_rows == 0;
    int64 events = 0;

    for (int i = 0; i < moment->window_rows; i++)
        events += moment->window[i].count;
    put_time(rows, moment->ts);
    put_span(rows, features->task->log->scopes->words[moment->scope]);
    put_datum(rows, is_empty ? 0 : TimestampTzGetDatum(moment->window[0].ts), is_empty);
    put_datum(rows, is_empty ? 0 : TimestampTzGetDatum(moment->window[moment->window_rows - 1].ts),
              is_empty);
    put_bigint(rows, events);
    put_datum(rows, PointerGetDatum(features_window(features)), false);
    put_datum(rows, BoolGetDatum(point_is_positive(&features->point, 0)),
              !label_is_known(features->task->settings, &features->point, 0, data_until));
    put_duration(rows, onset == DT_NOEND ? -1 : elapsed(moment->ts, onset));
    put_bool(rows, moment->in_storm);
}

PG_FUNCTION_INFO_V1(rasfp_event_windows);
Datum rasfp_event_windows(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    MemoryContext job = job_begin();
    EventSource source = event_source_arguments(fcinfo, EVENTS, PER);
    Settings settings = window_settings(fcinfo);
    Period period = period_arguments(fcinfo, SINCE);

    failure_arguments(fcinfo, FAILURE_KIND, &source);
    source.period.until = period.until;
    Task task = task_read(&settings, &source, InvalidOid);
    task.clock = (Clock){settings.clock, LONG_PATIENCE};
    if (settings.clock > 0 && period.until == DT_NOEND)
        period.until = task.log->span.until;

    Features *features = features_open(&task, NULL, FEATURES_BY_WINDOW, true, period);
    for (int64 count = 0; features_next(features); count++) {
        put_window(rows, features, task.log->span.until);
        if (count % 1024 == 0)
            job_progress("building windows", period_fraction(task.log->span, features->moment.ts));
    }
    event_log_close(task.log);
    job_end(job);
    return (Datum)0;
}
