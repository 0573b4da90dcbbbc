/*
 * A case-crossover study. The horizon before an incident is compared with the same hours, in the
 * same scope, on the days around it, so that neither daily cycles nor a bad month look like a
 * cause.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/job.h"
#include "base/memory.h"
#include "events/coverage.h"
#include "events/precursors.h"
#include "learn/distributions.h"
#include "learn/metrics.h"

#define CONTROLS_EACH_SIDE 7
#define NONE (-1)
#define WHAT "precursors"

/* The horizon before a moment: an onset, or a control for one. */
typedef struct Look {
    TimestampTz ts;
    int incident;
    bool is_control;
} Look;

/* A kind seen in a look. */
typedef struct Sighting {
    int kind;
    int incident;
    int64 lead; /* NONE in a control */
    bool same_part;
} Sighting;

/* The latest row of a kind in a scope. Each scope's are linked, the latest first. */
typedef struct Latest {
    int kind;
    int location;
    TimestampTz ts;
    int newer;
    int older;
} Latest;

typedef struct Study {
    const PrecursorSearch *search;
    Look *looks;
    int64 look_count;
    int64 look_capacity;
    int *controls; /* by incident; 0 for one that is not tested */
    Sighting *sightings;
    int64 sighting_count;
    int64 sighting_capacity;

    Dictionary *scope_kinds; /* numbers the items of "latest" */
    Latest *latest;
    int64 latest_capacity;
    int *newest;               /* by scope */
    TimestampTz *last_failure; /* by scope */
} Study;

static void add_look(Study *study, TimestampTz ts, int incident, bool is_control)
{
    budget_reserve(study->looks, study->look_capacity, study->look_count + 1, WHAT);
    study->looks[study->look_count++] = (Look){ts, incident, is_control};
}

static int compare_looks(const void *left, const void *right, void *unused)
{
    const Look *a = left;
    const Look *b = right;

    return (a->ts > b->ts) - (a->ts < b->ts);
}

/*
 * One fault that hits many scopes, or comes back within the hour, is one piece of evidence: only an
 * incident a horizon after the last one tested, anywhere, gets controls.
 */
static void plan_looks(Study *study)
{
    const PrecursorSearch *search = study->search;
    const EventLog *log = search->log;
    int64 step = (search->horizon / USECS_PER_DAY + 1) * USECS_PER_DAY;
    TimestampTz log_starts = log_body(log, (Period){DT_NOBEGIN, search->period.until}).since;
    TimestampTz last_tested = DT_NOBEGIN;

    for (int i = incidents_before(search->incidents, search->period.since);
         i < incidents_before(search->incidents, search->period.until); i++) {
        const Incident *incident = &search->incidents->items[i];
        TimestampTz onset = incident->first.ts;

        add_look(study, onset, i, false);
        if (elapsed(last_tested, onset) < search->horizon ||
            elapsed(incident->previous_ended, onset) <= search->horizon)
            continue;
        last_tested = onset;
        for (int days = -CONTROLS_EACH_SIDE; days <= CONTROLS_EACH_SIDE; days++) {
            TimestampTz ts = days < 0 ? onset + days * step : time_after(onset, days * step);
            if (days != 0 && ts - search->horizon >= log_starts && ts < search->period.until &&
                maintenance_time(log->maintenance, log->scopes->words[incident->scope],
                                 (Period){ts - search->horizon, ts}) == 0)
                add_look(study, ts, i, true);
        }
    }
    if (study->look_count > 0)
        qsort_interruptible(study->looks, study->look_count, sizeof(Look), compare_looks, NULL);
}

static void note_row(Study *study, const Event *event)
{
    const EventLog *log = study->search->log;
    int scope = log->scope_of[event->location];
    int kind = study->search->kinds->of_kind[event->kind];
    bool is_new;

    if (log->kinds[event->kind].is_failure) {
        study->last_failure[scope] = event->ts;
        return;
    }
    int item = dictionary_add_pair(study->scope_kinds, scope, kind, &is_new);
    budget_reserve(study->latest, study->latest_capacity, item + 1, WHAT);

    Latest *latest = study->latest;
    int *newest = &study->newest[scope];
    if (!is_new) {
        *(latest[item].newer != NONE ? &latest[latest[item].newer].older : newest) =
            latest[item].older;
        if (latest[item].older != NONE)
            latest[latest[item].older].newer = latest[item].newer;
    }
    latest[item] = (Latest){kind, event->location, event->ts, NONE, *newest};
    if (*newest != NONE)
        latest[*newest].newer = item;
    *newest = item;
}

static void take_look(Study *study, const Look *look)
{
    const PrecursorSearch *search = study->search;
    const Incident *incident = &search->incidents->items[look->incident];
    const Place *places = search->log->places;

    /* Like the incidents tested, a control must not follow a failure. */
    if (look->is_control &&
        elapsed(study->last_failure[incident->scope], look->ts) <= search->horizon)
        return;
    study->controls[look->incident] += look->is_control;
    for (int item = study->newest[incident->scope]; item != NONE;
         item = study->latest[item].older) {
        const Latest *row = &study->latest[item];
        if (elapsed(row->ts, look->ts) > search->horizon)
            break;
        budget_reserve(study->sightings, study->sighting_capacity, study->sighting_count + 1, WHAT);
        study->sightings[study->sighting_count++] = (Sighting){
            row->kind, look->incident, look->is_control ? NONE : look->ts - row->ts,
            spatial_difference(&places[row->location], &places[incident->first.location]) <= 1};
    }
}

static void take_looks(Study *study)
{
    const EventLog *log = study->search->log;
    EventCursor cursor = event_cursor(log->store, DT_NOBEGIN);

    study->scope_kinds = dictionary_create(WHAT);
    study->newest = budget_array(int, log->scopes->count, WHAT);
    study->last_failure = budget_array(TimestampTz, log->scopes->count, WHAT);
    for (int scope = 0; scope < log->scopes->count; scope++) {
        study->newest[scope] = NONE;
        study->last_failure[scope] = DT_NOBEGIN;
    }
    for (const Look *look = study->looks; look < study->looks + study->look_count; look++) {
        const Event *event;
        while ((event = event_take(&cursor, look->ts - study->search->min_lead - 1)) != NULL)
            note_row(study, event);
        take_look(study, look);
        job_progress("finding precursors", period_fraction(study->search->period, look->ts));
    }
}

#define ST_SORT sort_sightings
#define ST_ELEMENT_TYPE Sighting
#define ST_COMPARE(a, b)                                                                           \
    ((a)->kind != (b)->kind ? (a)->kind - (b)->kind : (a)->incident - (b)->incident)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/*
 * If a kind meant nothing, an incident's own look would be as likely to hold it as any of its
 * controls. The binomial with the mean of those chances bounds the tail of their sum (Hoeffding).
 */
static Precursor weigh(const Study *study, const Sighting *first, const Sighting *end,
                       double *leads)
{
    Precursor precursor = {.kind = first->kind};
    double trials = 0;
    double successes = 0;
    double chances = 0;
    double in_cases = 0;
    double in_controls = 0;

    while (first < end) {
        int incident = first->incident;
        int controls = study->controls[incident];
        int seen = 0;
        bool before_onset = false;

        for (; first < end && first->incident == incident; first++, seen++)
            if (first->lead != NONE) {
                before_onset = true;
                leads[precursor.support++] = (double)first->lead;
                precursor.same_part += first->same_part;
            }
        if (controls == 0)
            continue;
        in_cases += before_onset;
        in_controls += (double)(seen - before_onset) / controls;
        if (seen <= controls) {
            trials++;
            successes += before_onset;
            chances += (double)seen / (controls + 1);
        }
    }
    precursor.median_lead =
        precursor.support > 0 ? (int64)quantile(leads, precursor.support, 0.5) : 0;
    /* A kind that no control holds is taken to be in one of them. */
    precursor.lift = in_cases / Max(in_controls, 0.5 / CONTROLS_EACH_SIDE);
    precursor.p_value =
        successes >= chances + 1 ? binomial_tail(successes, trials, chances / trials) : 1;
    return precursor;
}

static int compare_precursors(const void *left, const void *right, void *names)
{
    const Precursor *a = left;
    const Precursor *b = right;

    if (a->p_value != b->p_value)
        return a->p_value < b->p_value ? -1 : 1;
    return span_compare(((Span *)names)[a->kind], ((Span *)names)[b->kind]);
}

int find_precursors(const PrecursorSearch *search, Precursor **precursors)
{
    Precursor *found = *precursors = budget_array(Precursor, search->kinds->names->count, WHAT);
    MemoryContext scratch = scratch_context();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    Study study = {.search = search, .controls = budget_array(int, search->incidents->count, WHAT)};
    double *leads = budget_array(double, search->incidents->count, WHAT);
    int count = 0;
    int tried = 0;

    plan_looks(&study);
    take_looks(&study);
    sort_sightings(study.sightings, study.sighting_count);
    for (int64 first = 0, end = 0; first < study.sighting_count; first = end, tried++) {
        while (end < study.sighting_count &&
               study.sightings[end].kind == study.sightings[first].kind)
            end++;
        Precursor precursor = weigh(&study, study.sightings + first, study.sightings + end, leads);
        if (precursor.support > 0)
            found[count++] = precursor;
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);

    qsort_interruptible(found, count, sizeof(Precursor), compare_precursors,
                        search->kinds->names->words);
    for (int i = 0; i < count; i++)
        found[i].p_value = Min(1, found[i].p_value * tried);
    return count;
}
