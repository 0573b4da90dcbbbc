/* Fits the method "auto": replays training, and learns how large its errors were. */
#ifndef RASFP_ANOMALY_CALIBRATE_H
#define RASFP_ANOMALY_CALIBRATE_H

#include "anomaly/evidence.h"

/* Ignores the sample's faulty rows, then decides afresh which are, and what share is set aside. */
AutoModel calibrate(const Norms *norms, Sample *sample, Snapshots *snapshots, double false_alarms,
                    double *set_aside);

#endif
