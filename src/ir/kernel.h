// A lowered kernel: what the optimiser hands to an emitter.
//
// Its function's parameters are the thread's xyz and the block's xyz as the hardware counts them (i64, or i32 where
// they fit), and then its arguments: scalars, and references of rank 1 to device buffers. It holds no arrays, no
// parallel nodes, no PRINT and no LAUNCH. Every reference has rank 1, and only the size of a SHARED or LOCAL one has a
// meaning. An index has type i32 or i64. A LOAD with 2 or 4 results, or a STORE with as many elements, moves that many
// neighbours, from an index that is a multiple of their number, in a buffer that is aligned for it. The references
// among a RAW's operands are what its expression indexes.
//
// The device's entry point takes a status buffer of KERNEL_STATUS_WORDS i64 and then the arguments. The first CHECK to
// fail sets the low half of word 0 from zero to its attr.word, atomically, and writes its values, up to 6, to the words
// after. Then the thread leaves the nearest GUARD, or else ends. On the CPU the whole call ends, GUARD or not.
#ifndef HONE_IR_KERNEL_H
#define HONE_IR_KERNEL_H

#include "ir/ir.h"

// In a kernel, a CHECK's values may follow the stamp of its run.
enum { KERNEL_STATUS_WORDS = 8, KERNEL_CHECK_VALUES = IR_CHECK_VALUES + 1 };
// A grid's barrier counts in this word of the status buffer, which is on a cache line of its own.
enum { KERNEL_BARRIER_WORD = 16 };

typedef struct ir_kernel {
  const char *symbol; // made by the compiler, never from the user's names
  ir_function *function;
  int64_t block[3]; // 0 on an axis whose size is known only at the launch
  int least_blocks; // if not 0, the compiler is to leave registers for this many blocks on a multiprocessor
} ir_kernel;

#endif
