// An array that a text file's numbers are appended to. Without a declared type it takes the first of bool, i64, u64
// and f64 that holds them all.
#ifndef HONE_CLI_IO_SINK_H
#define HONE_CLI_IO_SINK_H

#include "cli/io/decimal.h"

typedef struct sink {
  io_array array; // of rank 1, whose size is the room
  bool typed;
  bool is_shared; // by several columns, so that its float type does not say what each of them wants
  bool has_negatives;
  int64_t count, missing, rounded;
  char too_long[NUMBER_TEXT]; // the first integer whose last digits an f64 would change, or empty
} sink;

// Room that stays unused takes no memory.
sink sink_open(job *j, const char *name, io_wish wish, int64_t room);
// False if the number does not fit the type.
bool sink_put(sink *s, const decimal *number);
// Says why not, of the number at `place`.
const char *sink_misfit(job *j, const sink *s, const decimal *number, const char *place);
// Gives the array, of rank 1, and notes what was missing or rounded. Refuses long integers that floats would round
// without being asked to.
io_array sink_close(job *j, const char *name, const sink *s, text *notes);

// Refuses a whole number that cannot share an array with floats.
_Noreturn void io_refuse_rounding(job *j, const char *name, const char *number);

#endif
