#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"

#include "filter/row_sample.h"

#define GOLDEN UINT64CONST(0x9E3779B97F4A7C15)

RowSample row_sample_create(int width)
{
    return (RowSample){CurrentMemoryContext, width, 0, palloc(SAMPLED_ROWS * sizeof(SampledRow))};
}

/* hash_bytes() would take as long as the rest of a ranking. */
uint64 row_hash(const double *readings, int width)
{
    uint64 sum = 0, salt = 0;

    for (int i = 0; i < width; i++) {
        double reading = isfinite(readings[i]) ? readings[i] + 0.0 : INFINITY;
        uint64 bits;

        memcpy(&bits, &reading, sizeof(bits));
        bits = (bits ^ bits >> 32 ^ (salt += GOLDEN)) * GOLDEN;
        sum += bits ^ bits >> 29;
    }
    return hash_bytes_extended((const unsigned char *)&sum, sizeof(sum), 0);
}

void row_sample_add(RowSample *sample, uint64 hash, const double *readings, int64 copies)
{
    SampledRow *rows = sample->rows;
    int at = 0, end = sample->count;

    if (end == SAMPLED_ROWS && hash > rows[end - 1].hash)
        return;
    while (at < end)
        if (rows[(at + end) / 2].hash < hash)
            at = (at + end) / 2 + 1;
        else
            end = (at + end) / 2;
    if (at < sample->count && rows[at].hash == hash) {
        rows[at].copies += copies;
        return;
    }

    double *room = sample->count == SAMPLED_ROWS
                       ? rows[--sample->count].readings
                       : MemoryContextAlloc(sample->context, sample->width * sizeof(double));
    memmove(rows + at + 1, rows + at, (sample->count++ - at) * sizeof(SampledRow));
    rows[at] = (SampledRow){hash, copies, memcpy(room, readings, sample->width * sizeof(double))};
}

void row_sample_merge(RowSample *sample, const RowSample *other)
{
    for (const SampledRow *row = other->rows; row < other->rows + other->count; row++)
        row_sample_add(sample, row->hash, row->readings, row->copies);
}

void row_sample_transfer(Codec *codec, RowSample *sample)
{
    SampledRow incoming = {.readings = palloc0(sample->width * sizeof(double))};
    int count = sample->count;

    codec_int(codec, &count, 0, SAMPLED_ROWS);
    for (int i = 0; i < count; i++) {
        SampledRow *row = codec->reading ? &incoming : &sample->rows[i];

        codec_hash(codec, &row->hash);
        codec_int64(codec, &row->copies, 1, PG_UINT32_MAX);
        codec_words(codec, row->readings, sample->width);
        if (codec->reading)
            row_sample_add(sample, row->hash, row->readings, row->copies);
    }
    pfree(incoming.readings);
}
