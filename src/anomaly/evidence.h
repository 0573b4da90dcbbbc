/* Turns a snapshot's energies into one figure, by how they compare with those of training. */
#ifndef RASFP_ANOMALY_EVIDENCE_H
#define RASFP_ANOMALY_EVIDENCE_H

#include "anomaly/joint.h"
#include "anomaly/tracker.h"

#define NEVER_STUCK 1e30f

/* The first OWN_VIEWS views speak for one side, and the rest for the other. */
typedef enum Side {
    SIDE_HISTORY,
    SIDE_PEERS,
    SIDES
} Side;

/* A place has a size for each view, and one more for its joint distance. */
#define JOINT_SIZE ALL_VIEWS
#define SIZES (ALL_VIEWS + 1)

/* Reads 0 for what was typical in training, and 1 for a typical peak. */
typedef struct Gauge {
    double typical;
    double range;
} Gauge;

typedef struct AutoModel {
    Regression *across; /* among the places of a fleet; or NULL */

    float *noise;       /* VIEWS x sensors: an ordinary energy */
    float *place_noise; /* places x OWN_VIEWS x sensors: the same, or more for a noisier place */
    Gauge views[VIEWS];
    Gauge sides[SIDES];
    double thresholds[SIDES];
    double recent_threshold;
    float *whitening; /* see joint.h; or NULL */
    Gauge joint;

    /* By sensor. */
    float *spikiness;         /* its variance, outliers included, which blame must stand out from */
    float *shift_limits;      /* of the whole fleet's shift */
    float *stuck_after;       /* repeats */
    float *floors, *ceilings; /* scaled: a reading at or past these may well stay there */
} AutoModel;

static inline double gauge_read(Gauge gauge, double value)
{
    return (value - gauge.typical) / gauge.range;
}

static inline int view_count(const AutoModel *model)
{
    return model->across != NULL ? VIEWS : OWN_VIEWS;
}

/* "place" is -1 for one that training did not see. */
const float *view_noise(const AutoModel *model, int width, int place, View view);

void prefetch_views(const AutoModel *model, const Observation *observation, int width);

/* Brings a place's sizes up to date: how far each view's errors exceed their noise, over all
 * sensors. */
void measure_views(const AutoModel *model, const Observation *observation, int width,
                   float sizes[SIZES]);

/* The gauged sum of a side's gauged views. These speak of the present, and can raise an alarm. */
double side_evidence(const AutoModel *model, Side side, const float sizes[SIZES]);

/* That of SIDE_HISTORY, plus the unrest of the last snapshots. */
double recent_evidence(const AutoModel *model, const float sizes[SIZES]);

/* On the same scale: how unlike training the place is, however long it has been so. */
double lasting_evidence(const AutoModel *model, const float sizes[SIZES]);

/* The greatest of the fleet's shifts, as a share of its limit, and the sensor that has it. */
double fleet_shift(const AutoModel *model, const float *shift, int width, int *sensor);

/* Each sensor's part in a side's evidence: 0 for none, and above 1 for one that stands out. */
void side_blame(const AutoModel *model, const Observation *observation, int width, Side side,
                const float sizes[SIZES], float *blame);

/* Blame remembers. While a sensor is far off, this brings it below 1 for those that are not off at
 * all. */
void clear_recovered(const AutoModel *model, const Observation *observation, int width,
                     float *blame);

void auto_model_transfer(Codec *codec, AutoModel *model, int places, int width);

#endif
