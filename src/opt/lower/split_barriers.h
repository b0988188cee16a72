// Turns a SIMT kernel into loops over its threads, for a device whose blocks have one thread.
#ifndef HONE_OPT_LOWER_SPLIT_BARRIERS_H
#define HONE_OPT_LOWER_SPLIT_BARRIERS_H

#include "ir/ir.h"

enum { SPLIT_MAX_THREADS = 1024 };

// `kernel` is lowered, with i64 ids. Where block[a] is 0, that size is its parameter number block_params[a]. The result
// has the same parameters and ignores the thread's ids. Its new CHECKs, for barriers that only some threads reach, have
// no number yet. A kernel whose arrays would not fit on a thread's stack is refused at `at`.
ir_function *split_barriers(job *j, const ir_function *kernel, const int64_t block[3], const int block_params[3],
                            position at);

#endif
