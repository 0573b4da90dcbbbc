/*
 * Matrix products whose left side is mostly zero, as it is after a ReLU or with counts. They skip
 * the weights of the zeros, which a library's product can't. Each output adds its terms in the
 * order of the inputs, whatever the other rows are. The right side is rounded to bfloat16.
 *
 * A panel is the weights of some outputs, and a block is 64 inputs. One block of one panel fits
 * the first-level cache, and serves every row before the next is read.
 */
#ifndef RASFP_LEARN_SPARSE_H
#define RASFP_LEARN_SPARSE_H

#define SPARSE_BLOCK 64
#define WIDE_PANEL 128
#define NARROW_PANEL 32

/* The terms and sums of this many rows fit the second-level cache. */
#define SPARSE_ROWS 128

/* The upper half of a float. */
#define BFLOAT16_BITS 0xFFFF0000U

static inline uint32 nearest_bfloat16(uint32 bits)
{
    return (bits + 0x8000) & BFLOAT16_BITS;
}

typedef struct Panels {
    int width;
    int count;
    int blocks;
    uint32 *weights; /* count x inputs x width / 2: output j below, j + width / 2 above */
    float *biases;   /* count x width */
} Panels;

/* The inputs that are not zero: block by block, and in a block row by row. */
typedef struct Terms {
    uint64 *masks; /* a bit an input */
    uint64 *used;  /* by block: the inputs of any row */
    float *values;
    int blocks;
    Size count;
} Terms;

/* Zeroed, and starting at a cache line. */
void *aligned_words(Size count);

/* With biases of zero. */
Panels panels_create(int inputs, int outputs);
void panels_fill(Panels *panels, const float *weights, Size inputs, Size outputs);

Terms terms_create(Size rows, Size blocks);
Terms *terms_empty(Terms *terms);

/*
 * Appends the first "count" values of each row, but reads to the end of their last block. With
 * "rectify", this is also their ReLU.
 */
void terms_append(Terms *terms, const float *values, Size stride, int count, int rows,
                  bool rectify);

/* Writes rows x WIDE_PANEL sums. "prefetch" is for weights that don't stay in the cache. */
void panel_sum(const Panels *panels, Size panel, const Terms *terms, int rows, bool prefetch,
               float *sums);

/* Room for products of one depth and number of columns. */
typedef struct SparseProduct SparseProduct;

SparseProduct *sparse_product_create(int columns, int depth);

/*
 * c (rows x columns) = a x b, where each of a and b may be stored transposed, and the depth may be
 * less than there is room for. "a" needs SPARSE_BLOCK floats of slack.
 */
void sparse_multiply(SparseProduct *product, const float *a, bool a_is_transposed, const float *b,
                     bool b_is_transposed, float *c, int rows, int depth);

#endif
