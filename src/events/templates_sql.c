/* Mined templates as a model of their own (docs/formats/templates.md). */
#include "postgres.h"

#include "common/cryptohash.h"
#include "common/sha2.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "base/job.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/model_cache.h"
#include "base/rows.h"
#include "events/mining.h"
#include "events/template.h"

#define FORMAT_VERSION 1
#define WHAT "message templates"

/* Also the aggregate's state, with masked messages for templates and no patterns. */
typedef struct Templates {
    Patterns *patterns;
    Dictionary *texts;
    int64 *rows;
    int64 capacity;
} Templates;

static Templates *templates_create(Patterns *patterns)
{
    Templates *templates = palloc0(sizeof(Templates));

    templates->patterns = patterns;
    templates->texts = dictionary_create(WHAT);
    return templates;
}

static void count_rows(Templates *templates, Span text, int64 rows)
{
    int known = templates->texts->count;
    int number = dictionary_add(templates->texts, text);

    if (number == known) {
        MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(templates));
        budget_reserve(templates->rows, templates->capacity, number + 1, WHAT);
        MemoryContextSwitchTo(caller);
        templates->rows[number] = 0;
    }
    templates->rows[number] += rows;
}

static void transfer(Codec *codec, void *value)
{
    Templates *templates = value;

    patterns_transfer(codec, &templates->patterns);
    codec_dictionary(codec, &templates->texts, PG_INT32_MAX);
    templates->rows = codec_array(codec, templates->rows, templates->texts->count, sizeof(int64));
    for (int i = 0; i < templates->texts->count; i++) {
        codec_require(codec, templates->texts->words[i].length <= MAX_TEMPLATE_LENGTH,
                      "a template is too long");
        codec_int64(codec, &templates->rows[i], 1, PG_INT64_MAX >> 16);
    }
}

static bytea *store(Templates *templates)
{
    return codec_encode(STORED_TEMPLATES, FORMAT_VERSION, transfer, templates);
}

static void *load(const bytea *value)
{
    return codec_decode(value, STORED_TEMPLATES, FORMAT_VERSION, transfer, sizeof(Templates));
}

static Templates *own_state(FunctionCallInfo fcinfo)
{
    MemoryContext context;

    if (!PG_ARGISNULL(0))
        return (Templates *)PG_GETARG_POINTER(0);
    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "a part of mine_templates was called outside an aggregate");

    MemoryContext caller = MemoryContextSwitchTo(context);
    Templates *state = templates_create(patterns_mine(NULL));
    MemoryContextSwitchTo(caller);
    return state;
}

static Span masked_argument(FunctionCallInfo fcinfo, int argument, char *room)
{
    return (Span){room, template_mask(span_of_text(PG_GETARG_DATUM(argument), false), room)};
}

PG_FUNCTION_INFO_V1(rasfp_templates_add);
Datum rasfp_templates_add(PG_FUNCTION_ARGS)
{
    Templates *state = own_state(fcinfo);
    char room[MAX_TEMPLATE_LENGTH];

    if (!PG_ARGISNULL(1))
        count_rows(state, masked_argument(fcinfo, 1, room), 1);
    PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(rasfp_templates_combine);
Datum rasfp_templates_combine(PG_FUNCTION_ARGS)
{
    Templates *state = own_state(fcinfo);
    const Templates *other = PG_ARGISNULL(1) ? NULL : (Templates *)PG_GETARG_POINTER(1);

    for (int i = 0; other != NULL && i < other->texts->count; i++)
        count_rows(state, other->texts->words[i], other->rows[i]);
    PG_RETURN_POINTER(state);
}

PG_FUNCTION_INFO_V1(rasfp_templates_serialize);
Datum rasfp_templates_serialize(PG_FUNCTION_ARGS)
{
    PG_RETURN_BYTEA_P(store(own_state(fcinfo)));
}

PG_FUNCTION_INFO_V1(rasfp_templates_deserialize);
Datum rasfp_templates_deserialize(PG_FUNCTION_ARGS)
{
    PG_RETURN_POINTER(load(PG_GETARG_BYTEA_PP(0)));
}

PG_FUNCTION_INFO_V1(rasfp_templates_finish);
Datum rasfp_templates_finish(PG_FUNCTION_ARGS)
{
    const Templates *masked = own_state(fcinfo);
    MemoryContext caller = CurrentMemoryContext;
    MemoryContext job = job_begin_final(fcinfo);
    Templates *mined = templates_create(patterns_mine(masked->texts));
    const int *order = dictionary_order(masked->texts);

    for (int i = 0; i < masked->texts->count; i++) {
        count_rows(mined, patterns_apply(mined->patterns, masked->texts->words[order[i]]),
                   masked->rows[order[i]]);
        job_progress("mining templates", (double)i / masked->texts->count);
    }
    MemoryContextSwitchTo(caller);
    bytea *model = store(mined);
    job_end(job);
    PG_RETURN_BYTEA_P(model);
}

/* The start of the SHA-256 of its UTF-8, so that every model and server gives the same id. */
static int64 id_of(Span template)
{
    const char *utf8 = pg_server_to_any(template.data, template.length, PG_UTF8);
    pg_cryptohash_ctx *hash = pg_cryptohash_create(PG_SHA256);
    uint8 digest[PG_SHA256_DIGEST_LENGTH];
    uint64 id = 0;

    if (pg_cryptohash_init(hash) < 0 ||
        pg_cryptohash_update(hash, (const uint8 *)utf8,
                             utf8 == template.data ? (size_t) template.length : strlen(utf8)) < 0 ||
        pg_cryptohash_final(hash, digest, sizeof(digest)) < 0)
        elog(ERROR, "could not compute a hash: %s", pg_cryptohash_error(hash));
    pg_cryptohash_free(hash);
    for (size_t i = 0; i < sizeof(id); i++)
        id = id << 8 | digest[i];
    return (int64)id;
}

/* A model, with the id of each of its templates. */
typedef struct Lookup {
    const Templates *templates;
    int64 *ids; /* 0 until it is needed */
} Lookup;

static void *load_lookup(const bytea *value)
{
    Lookup *lookup = palloc(sizeof(Lookup));

    lookup->templates = load(value);
    lookup->ids = budget_array(int64, lookup->templates->texts->count, WHAT);
    return lookup;
}

PG_FUNCTION_INFO_V1(rasfp_mined_template);
Datum rasfp_mined_template(PG_FUNCTION_ARGS)
{
    const Lookup *lookup = cached_model(fcinfo, 0, load_lookup);
    char room[MAX_TEMPLATE_LENGTH];
    Span template = patterns_apply(lookup->templates->patterns, masked_argument(fcinfo, 1, room));

    PG_RETURN_TEXT_P(cstring_to_text_with_len(template.data, template.length));
}

PG_FUNCTION_INFO_V1(rasfp_template_id);
Datum rasfp_template_id(PG_FUNCTION_ARGS)
{
    const Lookup *lookup = cached_model(fcinfo, 0, load_lookup);
    char room[MAX_TEMPLATE_LENGTH];
    Span template = patterns_apply(lookup->templates->patterns, masked_argument(fcinfo, 1, room));
    int number = dictionary_find(lookup->templates->texts, template);

    if (number < 0)
        PG_RETURN_INT64(id_of(template));
    if (lookup->ids[number] == 0)
        lookup->ids[number] = id_of(template);
    PG_RETURN_INT64(lookup->ids[number]);
}

PG_FUNCTION_INFO_V1(rasfp_templates);
Datum rasfp_templates(PG_FUNCTION_ARGS)
{
    Rows *rows = rows_begin(fcinfo);
    const Templates *templates = load(PG_GETARG_BYTEA_PP(0));

    for (int i = 0; i < templates->texts->count; i++) {
        put_bigint(rows, id_of(templates->texts->words[i]));
        put_span(rows, templates->texts->words[i]);
        put_bigint(rows, templates->rows[i]);
    }
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(rasfp_templates_info);
Datum rasfp_templates_info(PG_FUNCTION_ARGS)
{
    const Templates *templates = load(PG_GETARG_BYTEA_PP(0));
    StringInfo json = makeStringInfo();

    json_open(json, NULL, '{');
    json_put_int(json, "templates", templates->texts->count);
    json_close(json, '}');
    return json_finish(json);
}
