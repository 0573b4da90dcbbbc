#include "postgres.h"

#include <math.h>

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/tuplesort.h"

#include "base/errors.h"
#include "base/memory.h"
#include "telemetry/columns.h"
#include "telemetry/readings.h"

/* Adjacent rows of one time are sorted as one parcel, which spares a long table most of the sort.
 */
#define PARCEL_BYTES 7000

/* A parcel is a series of these, each followed by its values. */
typedef struct RowHeader {
    int32 place;
    int32 first_sensor;
    uint16 count;
    uint8 label;
    bool narrow; /* the values are floats, not doubles */
} RowHeader;

typedef struct SortedRows {
    Tuplesortstate *sort;
    TupleTableSlot *slot;
    const char *next, *end; /* what is left of the current parcel */
    ReadingRow row;
    double values[MaxTupleAttributeNumber];
} SortedRows;

typedef struct Loader {
    Readings *readings;
    const SnapshotSettings *settings;
    Dictionary *wanted; /* or NULL for every sensor */
    double plain_below; /* no sentinel is smaller in size */
    int64 sensor_capacity;

    TupleTableSlot *slot;
    StringInfoData parcel;
    TimestampTz parcel_time;
    int last_place;

    /* The relation being read. */
    const char *prefix;
    int64 bad_times;
    RowHeader header;
    bool *is_float; /* by value */
} Loader;

enum {
    AT_TIME,
    AT_PLACE,
    AT_ABNORMAL,
    AT_SENSOR,
    AT_VALUES
};

Dictionary *dictionary_of(Names names, const char *what)
{
    Dictionary *dictionary = dictionary_create(what);

    for (int i = 0; i < names.count; i++)
        if (dictionary_add(dictionary, span_of(names.items[i])) != i)
            refuse_value(errmsg("\"%s\" is listed twice among the %s", names.items[i], what));
    return dictionary;
}

/* The sensor's number, or -1 if it is not wanted. */
static int number_sensor(Loader *loader, Span name)
{
    Readings *readings = loader->readings;
    int known = readings->sensors->count;

    if (loader->prefix != NULL)
        name = span_of(psprintf("%s.%.*s", loader->prefix, name.length, name.data));
    if (loader->wanted != NULL && dictionary_find(loader->wanted, name) < 0)
        return -1;

    int sensor = dictionary_add(readings->sensors, name);
    if (sensor == known) {
        if (sensor == MAX_SENSORS)
            refuse(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
                   errmsg("telemetry has more than %d sensors", MAX_SENSORS));
        budget_reserve(readings->has_reading, loader->sensor_capacity, sensor + 1, "sensors");
        readings->has_reading[sensor] = false;
    }
    return sensor;
}

static void send_parcel(Loader *loader)
{
    if (loader->parcel.len == VARHDRSZ)
        return;
    SET_VARSIZE(loader->parcel.data, loader->parcel.len);
    ExecClearTuple(loader->slot);
    loader->slot->tts_values[0] = TimestampTzGetDatum(loader->parcel_time);
    loader->slot->tts_values[1] = PointerGetDatum(loader->parcel.data);
    loader->slot->tts_isnull[0] = loader->slot->tts_isnull[1] = false;
    tuplesort_puttupleslot(loader->readings->sorted->sort, ExecStoreVirtualTuple(loader->slot));
    loader->parcel.len = VARHDRSZ;
}

bool is_reading(const SnapshotSettings *settings, double value)
{
    for (int i = 0; i < settings->sentinel_count; i++)
        if (value == settings->sentinels[i])
            return false;
    return isfinite(value);
}

static void load_wide_row(const Datum *values, const bool *nulls, void *state)
{
    Loader *loader = state;
    Readings *readings = loader->readings;
    RowHeader header = loader->header;
    TimestampTz time = nulls[AT_TIME] ? DT_NOEND : DatumGetTimestampTz(values[AT_TIME]);

    if (TIMESTAMP_NOT_FINITE(time)) {
        loader->bad_times++;
        return;
    }
    if (time != loader->parcel_time || loader->parcel.len > PARCEL_BYTES)
        send_parcel(loader);
    loader->parcel_time = time;
    readings->span.since = Min(readings->span.since, time);
    readings->span.until = Max(readings->span.until, time + 1);

    Span place = span_of_text(values[AT_PLACE], nulls[AT_PLACE]);
    if (loader->last_place < 0 || !span_equal(place, readings->places->words[loader->last_place]))
        loader->last_place = dictionary_add(readings->places, place);
    header.place = loader->last_place;
    header.label =
        nulls[AT_ABNORMAL] ? LABEL_UNKNOWN : LABEL_NORMAL + DatumGetBool(values[AT_ABNORMAL]);

    /* The parcel has room for the widest row past PARCEL_BYTES. */
    char *out = loader->parcel.data + loader->parcel.len;
    memcpy(out, &header, sizeof(header));
    out += sizeof(header);
    for (int i = 0; i < header.count; i++) {
        double value = nulls[AT_VALUES + i]  ? NAN
                       : loader->is_float[i] ? DatumGetFloat4(values[AT_VALUES + i])
                                             : DatumGetFloat8(values[AT_VALUES + i]);
        if (fabs(value) < loader->plain_below || is_reading(loader->settings, value))
            readings->has_reading[header.first_sensor + i] = true;
        else
            value = NAN;
        if (header.narrow)
            memcpy(out, &(float){(float)value}, sizeof(float));
        else
            memcpy(out, &value, sizeof(double));
        out += header.narrow ? sizeof(float) : sizeof(double);
    }
    loader->parcel.len = (int)(out - loader->parcel.data);
}

/* A long row is a wide row of one sensor; or of none, and then it still carries a label. */
static void load_long_row(const Datum *values, const bool *nulls, void *state)
{
    Loader *loader = state;
    int sensor =
        nulls[AT_SENSOR] ? -1 : number_sensor(loader, span_of_text(values[AT_SENSOR], false));

    loader->header.first_sensor = Max(sensor, 0);
    loader->header.count = sensor >= 0;
    load_wide_row(values, nulls, state);
}

static void select_value(Loader *loader, StringInfo list, const Column *column)
{
    bool is_float = column->type == FLOAT4OID || column->type == INT2OID;

    appendStringInfo(list, ", %s", column_as(column, is_float ? "float4" : "float8"));
    loader->is_float[loader->header.count++] = is_float;
    loader->header.narrow &= is_float;
}

static void load_relation(Loader *loader, Oid relation, Period period)
{
    Source *source = source_open(relation);
    TelemetryColumns *columns = telemetry_columns(source);
    StringInfoData list;

    loader->readings->has_place |= columns->place != NULL;
    loader->readings->has_labels |= columns->abnormal != NULL;
    loader->header = (RowHeader){.first_sensor = loader->readings->sensors->count, .narrow = true};
    loader->bad_times = 0;
    loader->is_float = palloc(source->column_count * sizeof(bool));

    initStringInfo(&list);
    appendStringInfo(&list, "%s, %s, %s, %s", column_as_time(columns->time),
                     column_as(columns->place, "text"), column_as(columns->abnormal, "bool"),
                     column_as(columns->sensor_name, "text"));
    if (columns->value != NULL)
        select_value(loader, &list, columns->value);
    for (int i = 0; i < columns->sensor_count; i++) {
        int sensor = number_sensor(loader, span_of(columns->sensors[i]->name));
        if (sensor >= 0 && sensor < loader->header.first_sensor)
            refuse_value(errmsg("two relations give the sensor \"%s.%s\"", loader->prefix,
                                columns->sensors[i]->name),
                         errhint("Relations that are read together need different names."));
        if (sensor >= 0)
            select_value(loader, &list, columns->sensors[i]);
    }

    SourceScan scan = {.select_list = list.data, .time = columns->time, .period = period};
    source_scan(source, &scan, columns->value != NULL ? load_long_row : load_wide_row, loader);
    report_skipped(source, loader->bad_times, "with a null or infinite time");
}

static SortedRows *begin_sort(TupleDesc description)
{
    SortedRows *sorted = palloc0(sizeof(SortedRows));
    int memory_kb = (int)Max(budget_remaining() / 1024 / 3, 64);

    sorted->sort = tuplesort_begin_heap(description, 1, &(AttrNumber){1}, &(Oid){Int8LessOperator},
                                        &(Oid){InvalidOid}, &(bool){false}, memory_kb, NULL,
                                        TUPLESORT_RANDOMACCESS);
    sorted->slot = MakeSingleTupleTableSlot(description, &TTSOpsMinimalTuple);
    sorted->row.values = sorted->values;
    return sorted;
}

Readings *readings_load(const Oid *relations, int relation_count, Period period,
                        const SnapshotSettings *settings)
{
    Readings *readings = palloc0(sizeof(Readings));
    Loader loader = {
        .readings = readings, .settings = settings, .plain_below = INFINITY, .last_place = -1};
    TupleDesc description = CreateTemplateTupleDesc(2);

    TupleDescInitEntry(description, 1, "time", INT8OID, -1, 0);
    TupleDescInitEntry(description, 2, "parcel", BYTEAOID, -1, 0);
    readings->places = dictionary_create("places");
    readings->sensors = dictionary_create("sensors");
    readings->span = (Period){DT_NOEND, DT_NOBEGIN};
    readings->sorted = begin_sort(description);
    /* Made here, so that it grows in this context and not in a row's. */
    budget_reserve(readings->has_reading, loader.sensor_capacity, 1, "sensors");

    if (settings->sensors.count > 0 && !settings->whole_machine)
        loader.wanted = dictionary_of(settings->sensors, "sensors");
    for (int i = 0; i < settings->sentinel_count; i++)
        loader.plain_below = Min(loader.plain_below, fabs(settings->sentinels[i]));
    loader.slot = MakeSingleTupleTableSlot(description, &TTSOpsVirtual);
    initStringInfo(&loader.parcel);
    enlargeStringInfo(&loader.parcel,
                      PARCEL_BYTES + sizeof(RowHeader) + sizeof(readings->sorted->values));
    loader.parcel.len = VARHDRSZ;

    readings->relations = (Names){relation_count, palloc(relation_count * sizeof(char *))};
    for (int i = 0; i < relation_count; i++) {
        readings->relations.items[i] = get_rel_name(relations[i]);
        loader.prefix = relation_count > 1 ? readings->relations.items[i] : NULL;
        load_relation(&loader, relations[i], period);
    }
    send_parcel(&loader);
    tuplesort_performsort(readings->sorted->sort);
    return readings;
}

static bool open_parcel(SortedRows *sorted)
{
    CHECK_FOR_INTERRUPTS();
    if (!tuplesort_gettupleslot(sorted->sort, true, false, sorted->slot, NULL))
        return false;
    slot_getallattrs(sorted->slot);

    const bytea *parcel = (const bytea *)DatumGetPointer(sorted->slot->tts_values[1]);
    sorted->row.time = DatumGetTimestampTz(sorted->slot->tts_values[0]);
    sorted->next = VARDATA_ANY(parcel);
    sorted->end = sorted->next + VARSIZE_ANY_EXHDR(parcel);
    return true;
}

const ReadingRow *readings_next(Readings *readings)
{
    SortedRows *sorted = readings->sorted;
    RowHeader header;

    if (sorted->next == sorted->end && !open_parcel(sorted))
        return NULL;
    memcpy(&header, sorted->next, sizeof(header));

    const char *values = sorted->next + sizeof(header);
    if (header.narrow)
        for (int i = 0; i < header.count; i++) {
            float value;
            memcpy(&value, values + i * sizeof(float), sizeof(float));
            sorted->values[i] = value;
        }
    else
        memcpy(sorted->values, values, header.count * sizeof(double));
    sorted->next = values + header.count * (header.narrow ? sizeof(float) : sizeof(double));

    sorted->row.place = header.place;
    sorted->row.label = header.label;
    sorted->row.first_sensor = header.first_sensor;
    sorted->row.count = header.count;
    return &sorted->row;
}

void readings_rewind(Readings *readings)
{
    tuplesort_rescan(readings->sorted->sort);
    readings->sorted->next = readings->sorted->end = NULL;
}

void readings_close(Readings *readings)
{
    ExecDropSingleTupleTableSlot(readings->sorted->slot);
    tuplesort_end(readings->sorted->sort);
}
