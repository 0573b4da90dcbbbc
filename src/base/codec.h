/*
 * The envelope of every stored value, and the fields inside it (docs/formats/envelope.md).
 *
 * A Codec either writes or reads, through the same calls, so one function describes a format in
 * both directions. Any user can pass any bytes with a right checksum: each field states its range,
 * and reading refuses what lies outside it.
 */
#ifndef RASFP_BASE_CODEC_H
#define RASFP_BASE_CODEC_H

#include "lib/stringinfo.h"

#include "base/dictionary.h"

/* These numbers are stored. */
typedef enum StoredKind {
    STORED_PREDICTOR = 1,
    STORED_CNN = 2,
    STORED_TEMPLATES = 3,
    STORED_PREDICTOR_STATE = 4,
    STORED_FILTER = 5,
    STORED_RANKING = 6,
    STORED_CLUSTERS = 7,
    STORED_NETWORK = 10,
    STORED_DETECTOR = 11,
    STORED_CORRELATION = 12,
    STORED_DETECTOR_STATE = 13,
    STORED_CHUNK = 16,
} StoredKind;

typedef struct Codec {
    bool reading;
    StoredKind kind;
    int version;
    StringInfoData bytes;
} Codec;

Codec codec_writer(StoredKind kind, int version);
bytea *codec_seal(Codec *codec);

/* Checks the envelope. The value is detoasted, and must outlive the codec. */
Codec codec_reader(const bytea *value, StoredKind kind, int newest_version);
void codec_expect_end(Codec *codec);

/* A whole value, through the function that describes its format. Decoding starts from zeroes. */
typedef void (*Transfer)(Codec *codec, void *value);
bytea *codec_encode(StoredKind kind, int version, Transfer format, void *value);
void *codec_decode(const bytea *stored, StoredKind kind, int newest_version, Transfer format,
                   Size size);

/* The name of the kind that an intact envelope holds. */
const char *stored_kind_name(const bytea *value);

/* Refuses the value as damaged unless the condition holds. */
void codec_require(const Codec *codec, bool condition, const char *what);

/* Before allocating for what is to be read: refuses a value that has fewer bytes left. */
void codec_require_room(const Codec *codec, int64 bytes);

void codec_bool(Codec *codec, bool *value);
void codec_int(Codec *codec, int *value, int min, int max);
void codec_int64(Codec *codec, int64 *value, int64 min, int64 max);
void codec_hash(Codec *codec, uint64 *value);
void codec_words(Codec *codec, void *words, int count); /* of any 64 bits each */
void codec_double(Codec *codec, double *value, double min, double max);

/* In as few bytes as the value needs. */
void codec_varint(Codec *codec, int64 *value);
void codec_varints(Codec *codec, int64 *values, int count);
void codec_count(Codec *codec, int *value, int min, int max);

/* Any bytes. What is read points into the stored value. */
void codec_span(Codec *codec, Span *value);

/* A codec like another, for a part that is stored as a span. A writer starts empty. */
Codec codec_part(const Codec *whole, Span bytes);

/* Stored as UTF-8. */
void codec_text(Codec *codec, const char **value);

/* Distinct texts, in the order of their numbers. */
void codec_dictionary(Codec *codec, Dictionary **dictionary, int max_words);

/* Finite values. Reading allocates the array. */
void codec_floats(Codec *codec, float **values, int64 count);

/* Reading allocates zeroed items, if the bytes left can hold that many; writing returns "items". */
void *codec_array(Codec *codec, void *items, int64 count, Size size);

#define codec_enum(codec, value, count)                                                            \
    do {                                                                                           \
        int number_ = (int)*(value);                                                               \
        codec_int(codec, &number_, 0, (count)-1);                                                  \
        *(value) = number_;                                                                        \
    } while (0)

#endif
