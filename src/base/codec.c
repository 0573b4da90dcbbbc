#include "postgres.h"

#include <math.h>

#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "port/pg_crc32c.h"

#include "base/codec.h"
#include "base/errors.h"
#include "base/memory.h"

#define MAGIC "RSFP"
#define CHECKSUM_AT 4
#define KIND_AT 8
#define HEADER_SIZE 16
#define MAX_VARINT_BYTES 10

static const char *const kind_names[] = {
    [STORED_PREDICTOR] = "predictor",
    [STORED_CNN] = "cnn",
    [STORED_FILTER] = "filter",
    [STORED_RANKING] = "ranking",
    [STORED_NETWORK] = "network",
    [STORED_DETECTOR] = "detector",
    [STORED_CORRELATION] = "correlation",
    [STORED_CHUNK] = "chunk",
    [STORED_TEMPLATES] = "templates",
    [STORED_CLUSTERS] = "clusters",
    [STORED_PREDICTOR_STATE] = "predictor state",
    [STORED_DETECTOR_STATE] = "detector state",
};

static const char *kind_name(int kind)
{
    bool known = kind > 0 && kind < (int)lengthof(kind_names) && kind_names[kind] != NULL;

    return known ? kind_names[kind] : "unknown";
}

void codec_require(const Codec *codec, bool condition, const char *what)
{
    if (!condition)
        refuse(ERRCODE_INVALID_BINARY_REPRESENTATION,
               errmsg("stored %s value is damaged: %s", kind_name(codec->kind), what),
               errhint("Restore it from a backup, or make it again."));
}

static int bytes_left(const Codec *codec)
{
    return codec->bytes.len - codec->bytes.cursor;
}

void codec_require_room(const Codec *codec, int64 bytes)
{
    codec_require(codec, bytes >= 0 && bytes <= bytes_left(codec), "it ends early");
}

static void copy_little_endian(char *to, const char *from, Size width, Size count)
{
#ifdef WORDS_BIGENDIAN
    for (Size i = 0; i < width * count; i++)
        to[i] = from[i - i % width + (width - 1 - i % width)];
#else
    memcpy(to, from, width * count);
#endif
}

static void transfer(Codec *codec, void *values, Size width, Size count)
{
    StringInfo bytes = &codec->bytes;

    if (count == 0)
        return;
    if (codec->reading) {
        codec_require(codec, count <= bytes_left(codec) / width, "it ends early");
        copy_little_endian(values, bytes->data + bytes->cursor, width, count);
        bytes->cursor += (int)(width * count);
    } else {
        enlargeStringInfo(bytes, (int)Min(width * count, (Size)PG_INT32_MAX));
        copy_little_endian(bytes->data + bytes->len, values, width, count);
        bytes->len += (int)(width * count);
    }
}

static pg_crc32c checksum(const char *envelope, Size size)
{
    pg_crc32c crc;

    INIT_CRC32C(crc);
    COMP_CRC32C(crc, envelope + KIND_AT, size - KIND_AT);
    FIN_CRC32C(crc);
    return crc;
}

Codec codec_writer(StoredKind kind, int version)
{
    Codec codec = {.kind = kind, .version = version};
    int32 fields[] = {0, (int32)kind, version};

    initStringInfo(&codec.bytes);
    appendStringInfoSpaces(&codec.bytes, VARHDRSZ);
    appendStringInfoString(&codec.bytes, MAGIC);
    transfer(&codec, fields, sizeof(int32), lengthof(fields));
    return codec;
}

bytea *codec_seal(Codec *codec)
{
    bytea *value = (bytea *)codec->bytes.data;
    pg_crc32c crc = checksum(VARDATA(value), codec->bytes.len - VARHDRSZ);

    copy_little_endian(VARDATA(value) + CHECKSUM_AT, (char *)&crc, sizeof(crc), 1);
    SET_VARSIZE(value, codec->bytes.len);
    return value;
}

static Codec open_envelope(const bytea *value)
{
    Codec codec = {.reading = true};
    int32 fields[3];

    codec.bytes.data = VARDATA_ANY(value);
    codec.bytes.len = (int)VARSIZE_ANY_EXHDR(value);
    if (codec.bytes.len < HEADER_SIZE || memcmp(codec.bytes.data, MAGIC, CHECKSUM_AT) != 0)
        refuse(ERRCODE_INVALID_BINARY_REPRESENTATION, errmsg("value is not a rasfp model"),
               errhint("Pass the bytea that a training function or rasfp.model() returned."));
    codec.bytes.cursor = CHECKSUM_AT;
    transfer(&codec, fields, sizeof(int32), lengthof(fields));
    codec.kind = fields[1];
    codec.version = fields[2];
    codec_require(&codec, (pg_crc32c)fields[0] == checksum(codec.bytes.data, codec.bytes.len),
                  "wrong checksum");
    return codec;
}

const char *stored_kind_name(const bytea *value)
{
    return kind_name(open_envelope(value).kind);
}

Codec codec_reader(const bytea *value, StoredKind kind, int newest_version)
{
    Codec codec = open_envelope(value);

    if (codec.kind != kind)
        refuse(
            ERRCODE_WRONG_OBJECT_TYPE,
            errmsg("model is of kind \"%s\", not \"%s\"", kind_name(codec.kind), kind_name(kind)),
            errhint("Score it with the function that belongs to the one that trained it."));
    codec_require(&codec, codec.version >= 1, "no format version");
    if (codec.version > newest_version)
        refuse(ERRCODE_FEATURE_NOT_SUPPORTED,
               errmsg("stored %s value has format version %d, but this rasfp reads up to %d",
                      kind_name(kind), codec.version, newest_version),
               errhint("Upgrade rasfp."));
    return codec;
}

void codec_expect_end(Codec *codec)
{
    codec_require(codec, bytes_left(codec) == 0, "bytes follow its end");
}

bytea *codec_encode(StoredKind kind, int version, Transfer format, void *value)
{
    Codec codec = codec_writer(kind, version);

    format(&codec, value);
    return codec_seal(&codec);
}

void *codec_decode(const bytea *stored, StoredKind kind, int newest_version, Transfer format,
                   Size size)
{
    Codec codec = codec_reader(stored, kind, newest_version);
    void *value = palloc0(size);

    format(&codec, value);
    codec_expect_end(&codec);
    return value;
}

void codec_bool(Codec *codec, bool *value)
{
    uint8 byte = !codec->reading && *value;

    transfer(codec, &byte, 1, 1);
    codec_require(codec, byte <= 1, "a flag is out of range");
    *value = byte;
}

void codec_int(Codec *codec, int *value, int min, int max)
{
    transfer(codec, value, sizeof(*value), 1);
    codec_require(codec, *value >= min && *value <= max, "a number is out of range");
}

void codec_int64(Codec *codec, int64 *value, int64 min, int64 max)
{
    transfer(codec, value, sizeof(*value), 1);
    codec_require(codec, *value >= min && *value <= max, "a number is out of range");
}

void codec_hash(Codec *codec, uint64 *value)
{
    transfer(codec, value, sizeof(*value), 1);
}

void codec_words(Codec *codec, void *words, int count)
{
    transfer(codec, words, sizeof(uint64), count);
}

void codec_double(Codec *codec, double *value, double min, double max)
{
    transfer(codec, value, sizeof(*value), 1);
    codec_require(codec, *value >= min && *value <= max, "a number is out of range");
}

/* The sign is the lowest bit. Each byte has seven bits, low ones first, and 0x80 if more follow. */
static inline void transfer_varint(Codec *codec, int64 *value)
{
    StringInfo bytes = &codec->bytes;

    if (codec->reading) {
        uint64 folded = 0;
        uint8 byte = 0x80;

        for (int shift = 0; byte & 0x80; shift += 7) {
            if (shift >= 64 || bytes_left(codec) == 0)
                codec_require(codec, false, shift >= 64 ? "a number is too long" : "it ends early");
            byte = bytes->data[bytes->cursor++];
            folded |= (uint64)(byte & 0x7F) << shift;
        }
        *value = (int64)(folded >> 1 ^ -(folded & 1));
        return;
    }

    uint64 rest = (uint64)*value << 1 ^ -(uint64)(*value < 0);
    if (bytes->maxlen - bytes->len <= MAX_VARINT_BYTES)
        enlargeStringInfo(bytes, MAX_VARINT_BYTES);
    char *out = bytes->data + bytes->len;
    for (; rest > 0x7F; rest >>= 7)
        *out++ = (char)(rest | 0x80);
    *out++ = (char)rest;
    bytes->len = (int)(out - bytes->data);
}

void codec_varint(Codec *codec, int64 *value)
{
    transfer_varint(codec, value);
}

void codec_varints(Codec *codec, int64 *values, int count)
{
    for (int i = 0; i < count; i++)
        transfer_varint(codec, &values[i]);
}

void codec_count(Codec *codec, int *value, int min, int max)
{
    int64 wide = codec->reading ? 0 : *value;

    codec_varint(codec, &wide);
    codec_require(codec, wide >= min && wide <= max, "a number is out of range");
    *value = (int)wide;
}

void codec_span(Codec *codec, Span *value)
{
    codec_count(codec, &value->length, 0, PG_INT32_MAX);
    if (codec->reading) {
        codec_require(codec, value->length <= bytes_left(codec), "it ends early");
        value->data = codec->bytes.data + codec->bytes.cursor;
        codec->bytes.cursor += value->length;
    } else {
        transfer(codec, (char *)value->data, 1, value->length);
    }
}

Codec codec_part(const Codec *whole, Span bytes)
{
    Codec part = *whole;

    if (part.reading)
        part.bytes = (StringInfoData){.data = (char *)bytes.data, .len = bytes.length};
    else
        initStringInfo(&part.bytes);
    return part;
}

void codec_text(Codec *codec, const char **value)
{
    char *utf8 = codec->reading ? NULL : pg_server_to_any(*value, (int)strlen(*value), PG_UTF8);
    int length = codec->reading ? 0 : (int)strlen(utf8);

    codec_int(codec, &length, 0, PG_INT32_MAX);
    if (codec->reading) {
        codec_require(codec, length <= bytes_left(codec), "it ends early");
        utf8 = palloc0(length + 1);
    }
    transfer(codec, utf8, 1, length);
    if (codec->reading) {
        codec_require(codec, pg_verify_mbstr(PG_UTF8, utf8, length, true), "a text is not UTF-8");
        *value = pg_any_to_server(utf8, length, PG_UTF8);
    }
}

void codec_dictionary(Codec *codec, Dictionary **dictionary, int max_words)
{
    if (codec->reading)
        *dictionary = dictionary_create("a stored value");

    int count = (*dictionary)->count;
    codec_int(codec, &count, 0, max_words);
    for (int i = 0; i < count; i++) {
        const char *word = codec->reading ? NULL : (*dictionary)->words[i].data;

        codec_text(codec, &word);
        codec_require(codec, dictionary_add(*dictionary, span_of(word)) == i, "a name is repeated");
    }
}

void *codec_array(Codec *codec, void *items, int64 count, Size size)
{
    if (!codec->reading)
        return items;
    codec_require_room(codec, count);
    return budget_alloc(count, size, "a stored value");
}

void codec_floats(Codec *codec, float **values, int64 count)
{
    int finite = 1;

    *values = codec_array(codec, *values, count, sizeof(float));
    transfer(codec, *values, sizeof(float), count);
    for (int64 i = 0; i < count; i++)
        finite &= isfinite((*values)[i]) != 0;
    codec_require(codec, finite, "a number is not finite");
}
