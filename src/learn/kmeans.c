#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "learn/kmeans.h"

/* Only rounding could keep it going this long. */
#define MAX_ROUNDS 1000

static int nearest(double value, const double *centroids, int k)
{
    int best = 0;

    for (int i = 1; i < k; i++)
        if (fabs(value - centroids[i]) < fabs(value - centroids[best]))
            best = i;
    return best;
}

void kmeans(const double *values, int count, double *centroids, int k, int *clusters)
{
    bool moved = true;

    for (int round = 0; moved && round < MAX_ROUNDS; round++) {
        CHECK_FOR_INTERRUPTS();
        moved = false;
        for (int i = 0; i < count; i++) {
            int cluster = nearest(values[i], centroids, k);
            moved |= round == 0 || cluster != clusters[i];
            clusters[i] = cluster;
        }
        for (int cluster = 0; cluster < k; cluster++) {
            double sum = 0;
            int members = 0;

            for (int i = 0; i < count; i++)
                if (clusters[i] == cluster)
                    sum += values[i], members++;
            if (members > 0)
                centroids[cluster] = sum / members;
        }
    }
}
