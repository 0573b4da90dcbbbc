/*
 * The first reason is the cause without which the model's score is lowest. It then stays left out,
 * and the next is found among the rest. This asks only for scores, so it suits every method.
 */
#include "postgres.h"

#include <float.h>

#include "base/job.h"
#include "predict/risk.h"

/* A further reason must raise the odds by about a tenth. */
#define MIN_LOG_ODDS 0.1

typedef struct Inquiry {
    const Assessment *assessment;
    Causes *causes;
    int horizon;
} Inquiry;

static void add_inputs(const Inquiry *inquiry)
{
    causes_inputs(inquiry->assessment->features, inquiry->causes,
                  input_batch_add(inquiry->assessment->batch));
}

static void score_inputs(const Inquiry *inquiry, int horizon)
{
    const Predictor *predictor = inquiry->assessment->predictor;

    input_batch_score(inquiry->assessment->batch, &predictor->settings, &predictor->fit,
                      method_bit(predictor->chosen), horizon);
}

static float score_at(const Inquiry *inquiry, int row)
{
    const Assessment *assessment = inquiry->assessment;

    return assessment->batch->scores[row].of[assessment->predictor->chosen][inquiry->horizon];
}

/* With the causes as they stand. */
static float present_score(const Inquiry *inquiry, double *probability)
{
    InputBatch *batch = inquiry->assessment->batch;
    double probabilities[MAX_HORIZONS];

    batch->count = 0;
    add_inputs(inquiry);
    score_inputs(inquiry, ALL_HORIZONS);
    predictor_probabilities(inquiry->assessment->predictor, &batch->scores[0], probabilities);
    *probability = probabilities[inquiry->horizon];
    return score_at(inquiry, 0);
}

/*
 * Switches each of some causes in turn, between counted and left out. Returns the position of the
 * one that moves the score furthest from "score" in a direction, 1 or -1, and by how much.
 */
static int best_switch(const Inquiry *inquiry, Cause **causes, int count, float score,
                       int direction, float *furthest)
{
    InputBatch *batch = inquiry->assessment->batch;
    int best = 0;

    *furthest = -FLT_MAX;
    for (int first = 0; first < count; first += batch->count) {
        for (batch->count = 0; batch->count < Min(BATCH_SIZE, count - first);) {
            Cause *cause = causes[first + batch->count];

            cause->is_left_out = !cause->is_left_out;
            add_inputs(inquiry);
            cause->is_left_out = !cause->is_left_out;
        }
        score_inputs(inquiry, inquiry->horizon);
        for (int i = 0; i < batch->count; i++) {
            float move = (float)direction * (score_at(inquiry, i) - score);

            if (move > *furthest) {
                *furthest = move;
                best = first + i;
            }
        }
    }
    return best;
}

static void leave_out(Cause **causes, int count, bool is_left_out)
{
    for (int i = 0; i < count; i++)
        causes[i]->is_left_out = is_left_out;
}

/* Where causes stand in for each other, none is missed. Then ask which does most on its own. */
static int best_alone(const Inquiry *inquiry, Cause **causes, int count, float score, float *effect)
{
    double unused;

    leave_out(causes, count, true);
    float bare = present_score(inquiry, &unused);
    int best = best_switch(inquiry, causes, count, bare, 1, effect);
    leave_out(causes, count, false);
    *effect = Min(*effect, score - bare);
    return best;
}

static Reasons find_reasons(const Inquiry *inquiry)
{
    double slope = inquiry->assessment->predictor->calibrations[inquiry->horizon].slope;
    int count = inquiry->causes->count;
    Cause **counted = budget_array(Cause *, count, "the causes of a risk");
    Reasons reasons = {0};
    double unused;

    for (int i = 0; i < count; i++)
        counted[i] = &inquiry->causes->items[i];
    leave_out(counted, count, false);
    for (float score = present_score(inquiry, &unused); count > 0 && reasons.count < MAX_REASONS;) {
        float effect;
        int best = best_switch(inquiry, counted, count, score, -1, &effect);

        if (effect <= 0)
            best = best_alone(inquiry, counted, count, score, &effect);
        if (effect * slope <= (reasons.count > 0 ? MIN_LOG_ODDS : 0))
            break;

        Reason *reason = &reasons.items[reasons.count++];
        reason->cause = counted[best];
        counted[best]->is_left_out = true;
        counted[best] = counted[--count];
        score = present_score(inquiry, &reason->probability_without);
    }
    pfree(counted);
    return reasons;
}

void explain_risks(Assessment *assessment, int count)
{
    int horizons = assessment->predictor->settings.horizon_count;
    Causes *causes = budget_array(Causes, count, "the causes of a risk");

    if (count == 0)
        return;
    for (int i = 0; i < count; i++)
        causes[i].moment = assessment->risks[i].moment;
    causes_find(assessment->features, causes, count);
    for (int i = 0; i < count; i++) {
        Risk *risk = &assessment->risks[i];

        risk->causes = &causes[i];
        risk->reasons = palloc(horizons * sizeof(Reasons));
        for (int horizon = 0; horizon < horizons; horizon++)
            risk->reasons[horizon] = find_reasons(&(Inquiry){assessment, &causes[i], horizon});
        job_progress("finding reasons", (double)i / count);
    }
}
