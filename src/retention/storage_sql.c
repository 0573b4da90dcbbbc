#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/date.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/dictionary.h"
#include "retention/storage_sql.h"

StaticAssertDecl(SIZEOF_DATUM == 8, "an integer of any width must fit a Datum");

static const char *const PINNED_SETTINGS[][2] = {
    {"array_nulls", "on"},         {"bytea_output", "hex"},       {"DateStyle", "ISO, MDY"},
    {"extra_float_digits", "3"},   {"IntervalStyle", "postgres"}, {"lc_monetary", "C"},
    {"search_path", "pg_catalog"}, {"TimeZone", "UTC"},           {"xmloption", "content"},
};

int pin_settings(void)
{
    int level = NewGUCNestLevel();

    for (size_t i = 0; i < lengthof(PINNED_SETTINGS); i++)
        set_config_option(PINNED_SETTINGS[i][0], PINNED_SETTINGS[i][1], PGC_USERSET, PGC_S_SESSION,
                          GUC_ACTION_SAVE, true, 0, false);
    return level;
}

void unpin_settings(int level)
{
    AtEOXact_GUC(true, level);
}

Storage storage_of(Oid type)
{
    switch (type) {
    case BOOLOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case MONEYOID:
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return STORE_INTEGER;
    case FLOAT4OID:
        return STORE_FLOAT4;
    case FLOAT8OID:
        return STORE_FLOAT8;
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
    case JSONOID:
    case XMLOID:
        return STORE_CHARACTERS;
    /* Printing these could lose a NaN's bits, or be large. They embed only built-in type OIDs. */
    case BYTEAOID:
    case INTERVALOID:
    case INTERVALARRAYOID:
    case FLOAT4ARRAYOID:
    case FLOAT8ARRAYOID:
    case POINTOID:
    case LSEGOID:
    case LINEOID:
    case PATHOID:
    case BOXOID:
    case POLYGONOID:
    case CIRCLEOID:
        return STORE_BINARY;
    default:
        return STORE_PRINTED;
    }
}

char *type_name(Oid type)
{
    HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));

    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for type %u", type);

    char *name = pstrdup(NameStr(((Form_pg_type)GETSTRUCT(tuple))->typname));
    ReleaseSysCache(tuple);
    return name;
}

TimestampTz time_of_word(Oid type, int64 word)
{
    if (type != DATEOID)
        return word;
    if (DATE_IS_NOBEGIN(word))
        return DT_NOBEGIN;
    return word < TIMESTAMP_END_JULIAN - POSTGRES_EPOCH_JDATE ? word * USECS_PER_DAY : DT_NOEND;
}

Form form_of(Oid type, Storage storage)
{
    Form form = {.binary = storage == STORE_BINARY};
    int16 length;
    bool by_value;
    char align, delimiter;
    Oid write, read;

    get_type_io_data(type, form.binary ? IOFunc_send : IOFunc_output, &length, &by_value, &align,
                     &delimiter, &form.parameter, &write);
    get_type_io_data(type, form.binary ? IOFunc_receive : IOFunc_input, &length, &by_value, &align,
                     &delimiter, &form.parameter, &read);
    fmgr_info(write, &form.write);
    fmgr_info(read, &form.read);
    return form;
}

Span write_form(Form *form, Datum value)
{
    return form->binary
               ? span_of_text(PointerGetDatum(SendFunctionCall(&form->write, value)), false)
               : span_of(OutputFunctionCall(&form->write, value));
}

Datum read_form(Form *form, Span stored)
{
    StringInfoData bytes = {.data = palloc(stored.length + 1), .len = stored.length};

    memcpy(bytes.data, stored.data, stored.length);
    bytes.data[stored.length] = '\0';
    return form->binary ? ReceiveFunctionCall(&form->read, &bytes, form->parameter, -1)
                        : InputFunctionCall(&form->read, bytes.data, form->parameter, -1);
}
