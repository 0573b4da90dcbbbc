#include "postgres.h"

#include "base/job.h"
#include "predict/risk.h"

/* By scope: a moment at this time, and the time of the last row. */
static Risk *present_risks(const Task *task, TimestampTz as_of)
{
    const EventLog *log = task->log;
    Risk *risks = budget_array(Risk, quiet_scope(task) + 1, "scopes");
    EventCursor cursor = event_cursor(log->store, DT_NOBEGIN);

    for (int scope = 0; scope <= quiet_scope(task); scope++)
        risks[scope] =
            (Risk){.name = scope < quiet_scope(task) ? log->scopes->words[scope].data : NULL,
                   .moment = {.ts = as_of, .scope = scope, .last_failure = DT_NOBEGIN},
                   .last_row = DT_NOBEGIN};
    for (const Event *event; (event = event_take(&cursor, as_of)) != NULL;)
        if (event->count > 0)
            risks[log->scope_of[event->location]].last_row = event->ts;
    for (int i = 0; i < task->incidents.count; i++) {
        const Incident *incident = &task->incidents.items[i];
        Moment *moment = &risks[incident->scope].moment;

        moment->last_failure = incident->ended;
        moment->in_storm = elapsed(incident->ended, as_of) < task->settings->gap;
    }
    return risks;
}

/* A window can only be judged once it has closed, so each scope's last one stands. */
static void take_last_windows(Features *features, Risk *risks)
{
    int scopes = quiet_scope(features->task);
    Event **copies = budget_array(Event *, scopes, "windows");
    int64 *capacities = budget_array(int64, scopes, "windows");

    while (features_next(features)) {
        Moment moment = features->moment;

        budget_reserve(copies[moment.scope], capacities[moment.scope], moment.window_rows,
                       "windows");
        if (moment.window_rows > 0)
            memcpy(copies[moment.scope], moment.window, moment.window_rows * sizeof(Event));
        moment.window = copies[moment.scope];
        moment.in_storm = risks[moment.scope].moment.in_storm;
        risks[moment.scope].moment = moment;
    }
}

static Risk *named_risks(const Task *task, const Risk *by_scope, const Dictionary *names)
{
    Risk *risks = budget_array(Risk, names->count, "scopes");

    for (int i = 0; i < names->count; i++) {
        int scope = dictionary_find(task->log->scopes, names->words[i]);

        risks[i] = by_scope[scope >= 0 ? scope : quiet_scope(task)];
        risks[i].name = names->words[i].data;
    }
    return risks;
}

static void score_risks(const Assessment *assessment, Risk *risks, int count, TimestampTz as_of)
{
    const Predictor *predictor = assessment->predictor;
    Features *features = assessment->features;
    InputBatch *batch = assessment->batch;

    batch->count = 0;
    for (int i = 0; i < count; i++) {
        features->moment = risks[i].moment;
        features_fill(features, input_batch_add(batch));
    }
    input_batch_score(batch, &predictor->settings, &predictor->fit, method_bit(predictor->chosen),
                      ALL_HORIZONS);
    for (int i = 0; i < count; i++) {
        Risk *risk = &risks[i];

        risk->score = batch->scores[i].of[predictor->chosen][predictor->settings.primary];
        predictor_probabilities(predictor, &batch->scores[i], risk->probabilities);
        risk->in_maintenance = under_maintenance(
            features->task->log->maintenance, span_of(risk->name != NULL ? risk->name : ""), as_of);
        risk->alarm = predictor_fires(predictor, predictor->chosen, &batch->scores[i]) &&
                      !risk->moment.in_storm && !risk->in_maintenance;
    }
}

static int compare_risks(const void *left, const void *right, void *unused)
{
    const Risk *a = left;
    const Risk *b = right;

    if (a->alarm != b->alarm)
        return a->alarm ? -1 : 1;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    if (a->name == NULL || b->name == NULL)
        return (a->name == NULL) - (b->name == NULL);
    return strcmp(a->name, b->name);
}

Assessment assess_risk(const Predictor *predictor, const Task *task, TimestampTz as_of,
                       const Dictionary *names)
{
    Features *features = features_open(task, &predictor->fit.encoding, set_of(predictor->chosen),
                                       false, (Period){DT_NOBEGIN, as_of + 1});
    Assessment assessment = {predictor, features, input_batch_create(features),
                             present_risks(task, as_of), quiet_scope(task) + 1};

    if (features->set == FEATURES_BY_WINDOW)
        take_last_windows(features, assessment.risks);
    if (names != NULL) {
        assessment.risks = named_risks(task, assessment.risks, names);
        assessment.count = names->count;
    }
    for (int first = 0; first < assessment.count; first += BATCH_SIZE) {
        score_risks(&assessment, assessment.risks + first,
                    Min(BATCH_SIZE, assessment.count - first), as_of);
        job_progress("scoring", (double)first / assessment.count);
    }
    qsort_interruptible(assessment.risks, assessment.count, sizeof(Risk), compare_risks, NULL);
    return assessment;
}
