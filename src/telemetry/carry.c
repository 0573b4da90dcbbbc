#include "postgres.h"

#include <float.h>
#include <math.h>

#include "base/arguments.h"
#include "base/memory.h"
#include "telemetry/carry.h"

/* Stored floats are finite. */
#define STORED_NAN FLT_MAX

void carry_time(const Carry *carry, TimestampTz *time)
{
    codec_int64(carry->codec, time, DT_NOBEGIN, carry->position - 1);
    codec_require(carry->codec, *time == DT_NOBEGIN || *time >= MIN_TIMESTAMP - MAX_DURATION,
                  "a time is out of range");
}

static void transfer(Codec *codec, float *values, int64 count, float min, float max, bool has_gaps)
{
    float *stored = codec->reading ? NULL : budget_array(float, count, "a stored value");
    int are_in_range = 1;

    for (int64 i = 0; i < count && !codec->reading; i++)
        stored[i] = isnan(values[i]) ? STORED_NAN : values[i];
    codec_floats(codec, &stored, count);
    for (int64 i = 0; i < count; i++) {
        int is_gap = has_gaps & (stored[i] == STORED_NAN);

        are_in_range &= is_gap | ((stored[i] >= min) & (stored[i] <= max));
        values[i] = is_gap ? NAN : stored[i];
    }
    codec_require(codec, are_in_range, "a number is out of range");
    pfree(stored);
}

void carry_floats(const Carry *carry, float *values, int64 count, float min, float max)
{
    transfer(carry->codec, values, count, min, max, false);
}

void carry_readings(const Carry *carry, float *values, int64 count, float largest)
{
    transfer(carry->codec, values, count, -largest, largest, true);
}
