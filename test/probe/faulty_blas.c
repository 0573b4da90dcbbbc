/* Preloaded over OpenBLAS, this has the one fault that FAULT names. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static int has_fault(const char *name)
{
    const char *fault = getenv("FAULT");

    return fault != NULL && strcmp(fault, name) == 0;
}

#define TRANSPOSED 112

/* Wrong in one cell, and only for a transposed product past the small-matrix kernels. */
#define FAULTY_GEMM(name, type)                                                                    \
    void name(int order, int form_a, int form_b, int m, int n, int k, type alpha, const type *a,   \
              int lda, const type *b, int ldb, type beta, type *c, int ldc)                        \
    {                                                                                              \
        __typeof__(name) *real = dlsym(dlopen("libopenblas.so.0", RTLD_NOW), #name);               \
        real(order, form_a, form_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);                 \
        if (has_fault(#name) && form_a == TRANSPOSED && (double)m * n * k > 1e6)                   \
            c[(m - 1) * ldc + n - 1] += 1;                                                         \
    }

FAULTY_GEMM(cblas_sgemm, float)
FAULTY_GEMM(cblas_dgemm, double)

int openblas_get_parallel(void)
{
    return has_fault("threads");
}
