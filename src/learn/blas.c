#include "postgres.h"

#include "common/pg_prng.h"

#include "base/errors.h"
#include "learn/blas.h"

typedef struct Product {
    int rows;
    int columns;
    int depth;
} Product;

/*
 * OpenBLAS has separate kernels for products of under a million steps, and cuts deep ones into
 * blocks. Odd sizes reach the code for the edges.
 */
static const Product PRODUCTS[] = {{7, 2, 19}, {37, 29, 45}, {53, 43, 701}};

/* Small whole numbers, so that every sum is exact in any order and either precision. */
static void fill(pg_prng_state *random, float *singles, double *doubles, int count)
{
    for (int i = 0; i < count; i++)
        doubles[i] = singles[i] = (float)(pg_prng_uint32(random) % 16) - 8;
}

static bool product_is_right(Product p, bool transpose_a, bool transpose_b)
{
    int b_at = p.rows * p.depth;
    int c_at = b_at + p.depth * p.columns;
    int size = c_at + p.rows * p.columns;
    int lda = transpose_a ? p.rows : p.depth;
    int ldb = transpose_b ? p.depth : p.columns;
    CBLAS_TRANSPOSE form_a = transpose_a ? CblasTrans : CblasNoTrans;
    CBLAS_TRANSPOSE form_b = transpose_b ? CblasTrans : CblasNoTrans;
    float *s = palloc(size * sizeof(float));
    double *d = palloc(size * sizeof(double));
    pg_prng_state random;
    bool right = true;

    pg_prng_seed(&random, 0);
    fill(&random, s, d, size);
    cblas_sgemm(CblasRowMajor, form_a, form_b, p.rows, p.columns, p.depth, 1, s, lda, s + b_at, ldb,
                0, s + c_at, p.columns);
    cblas_dgemm(CblasRowMajor, form_a, form_b, p.rows, p.columns, p.depth, 1, d, lda, d + b_at, ldb,
                0, d + c_at, p.columns);
    for (int i = 0; i < p.rows; i++)
        for (int j = 0; j < p.columns; j++) {
            int at = c_at + i * p.columns + j;
            double sum = 0;

            for (int k = 0; k < p.depth; k++)
                sum += d[transpose_a ? k * lda + i : i * lda + k] *
                       d[b_at + (transpose_b ? j * ldb + k : k * ldb + j)];
            right &= s[at] == sum && d[at] == sum;
        }
    pfree(s);
    pfree(d);
    return right;
}

void blas_require(void)
{
    static bool passed;

    if (passed)
        return;
    if (openblas_get_parallel() != OPENBLAS_SEQUENTIAL)
        refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
               errmsg("the OpenBLAS loaded in this session is a threaded one"),
               errdetail("Its threads would take PostgreSQL's signals. It is %s.",
                         openblas_get_config()),
               errhint("Install the serial OpenBLAS (libopenblas0-serial). If another library "
                       "loads the threaded one first, put the serial one's folder in "
                       "LD_LIBRARY_PATH in the server's environment, and restart it."));
    for (Size i = 0; i < lengthof(PRODUCTS); i++)
        for (int transposes = 0; transposes < 4; transposes++)
            if (!product_is_right(PRODUCTS[i], transposes & 1, transposes & 2))
                refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                       errmsg("OpenBLAS computes wrong products on this processor"),
                       errdetail("It is %s.", openblas_get_config()),
                       errhint("Set OPENBLAS_CORETYPE=Haswell (on ARM, ARMV8) in the server's "
                               "environment and restart it, or upgrade OpenBLAS."));
    passed = true;
}
