/*
 * Kernels that are written once, compiled for several instruction sets, and picked at run time.
 * PostgreSQL compiles with -fwrapv, under which an index that is a sum of ints is not vectorised:
 * use Size.
 */
#ifndef RASFP_LEARN_VECTORS_H
#define RASFP_LEARN_VECTORS_H

#define PORTABLE_LANES 4
#define AVX2_LANES 8
#define AVX512_LANES 16

/* The floats in this processor's widest vector. Tests lower it, to run the other kernels. */
extern int vector_lanes;

#ifdef __x86_64__
#define FOR_AVX2 __attribute__((target("avx2,fma,bmi")))
#define FOR_AVX512 __attribute__((target("avx2,fma,bmi,avx512f,avx512bw,avx512vl")))
#else
#define FOR_AVX2
#define FOR_AVX512
#endif

static inline uint32 float_bits(float value)
{
    uint32 bits;

    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

static inline float bits_float(uint32 bits)
{
    float value;

    memcpy(&value, &bits, sizeof(value));
    return value;
}

#define WITHOUT_PARENTHESES(...) __VA_ARGS__

/*
 * Starts the definition of "static void name parameters". The parameters' names follow them. In
 * the body, "lanes" is a constant: the floats in a vector of the set that it is compiled for.
 */
#define VECTOR_KERNEL(name, parameters, ...)                                                       \
    static pg_attribute_always_inline void name##_body(int lanes, WITHOUT_PARENTHESES parameters); \
    FOR_AVX512 static void name##_avx512 parameters                                                \
    {                                                                                              \
        name##_body(AVX512_LANES, __VA_ARGS__);                                                    \
    }                                                                                              \
    FOR_AVX2 static void name##_avx2 parameters                                                    \
    {                                                                                              \
        name##_body(AVX2_LANES, __VA_ARGS__);                                                      \
    }                                                                                              \
    static void name parameters                                                                    \
    {                                                                                              \
        if (vector_lanes == AVX512_LANES)                                                          \
            name##_avx512(__VA_ARGS__);                                                            \
        else if (vector_lanes == AVX2_LANES)                                                       \
            name##_avx2(__VA_ARGS__);                                                              \
        else                                                                                       \
            name##_body(PORTABLE_LANES, __VA_ARGS__);                                              \
    }                                                                                              \
    static pg_attribute_always_inline void name##_body(int lanes, WITHOUT_PARENTHESES parameters)

#endif
