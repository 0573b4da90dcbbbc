/* OpenBLAS, checked before use. */
#ifndef RASFP_LEARN_BLAS_H
#define RASFP_LEARN_BLAS_H

#include <cblas.h>

/*
 * Call this before any cblas_ function. Refuses a threaded OpenBLAS, and one that computes wrong
 * products on this processor. Once it has passed in a session, it costs nothing.
 */
void blas_require(void);

#endif
