/* Which card a kernel is for. Kernels test these, and never __CUDA_ARCH__.
 *
 * The two differ where a card poses as another (core/device.h). CAPABILITY chooses code paths.
 * COMPILED_CAPABILITY only decides whether an instruction of the posed card is real or modelled. */
#pragma once

#define COMPILED_CAPABILITY (__CUDA_ARCH__ / 10)

#ifdef POSED_CAPABILITY
#define CAPABILITY POSED_CAPABILITY
#else
#define CAPABILITY COMPILED_CAPABILITY
#endif
