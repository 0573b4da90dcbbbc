#include "postgres.h"

#include "learn/vectors.h"

int vector_lanes = PORTABLE_LANES;

#ifdef __x86_64__
__attribute__((constructor)) static void choose_vector_lanes(void)
{
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi"))
        return;
    vector_lanes = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                           __builtin_cpu_supports("avx512vl")
                       ? AVX512_LANES
                       : AVX2_LANES;
}
#endif
