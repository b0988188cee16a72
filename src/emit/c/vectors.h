// Writes the nodes inside an IR_LANES loop as vector code.
//
// A uniform value, and the first lane of an affine one, is the scalar v12, and a stride known only at run time is s12.
// A varying value is the vectors v12_0, v12_1 and so on, one for each part. A bool's lanes are all zeros or all ones.
// In the text that these functions take and give, `$` stands for the part's number and `lane` is a lane within it.
#ifndef HONE_EMIT_C_VECTORS_H
#define HONE_EMIT_C_VECTORS_H

#include "emit/c/groups.h"
#include "emit/walker.h"

typedef struct vector_writer {
  walker *w;
  const ir_node *loop;
  const shape *shapes;
  int lanes, parts;
  bool steady;
  const access_group **groups; // by node, in the steady form
  const char *mask;            // the lanes that are busy, of which there is at least one; NULL if all are
  bool too_wide;               // it has named a type that does not fit a register at this number of lanes
} vector_writer;

// Writes a line for each part.
void vector_lines(vector_writer *v, const char *format, ...) PRINTF_LIKE(2, 3);
const char *vector_type(vector_writer *v, ir_type type);
const char *vector_value(vector_writer *v, const ir_value *value);
// An affine value's scalar at a lane of the current part.
const char *vector_affine_at(vector_writer *v, const ir_value *value, const char *lane);
void vector_region(vector_writer *v, const ir_region *region);
// Whether the node is a member of a group, which is written with its leader.
bool vector_group(vector_writer *v, const ir_node *node);

// An integer operation with one affine and one uniform operand, seen as an operation on a rising x and a fixed bound.
typedef struct rising {
  const char *x, *bound;
  long long stride;
  bool mirrored; // x is on the right of the operator
} rising;
rising vector_rising(vector_writer *v, const ir_node *node);

// Whether the steady form need not make this CHECK, since it is made before each stretch.
bool vector_checked_ahead(const vector_writer *v, const ir_node *check);

// Whether the index of this LOAD or STORE is `place12 + turn` in the steady form, where 12 is the node's id.
bool vector_addressed_ahead(const vector_writer *v, const ir_node *access);
// Whether this STORE goes past the cache in the steady form, if `streams12` is set.
bool vector_may_stream(const vector_writer *v, const ir_node *store);

// Writes a loop, as vector code if it is an IR_LANES one and that pays.
void emit_any_loop(walker *w, const ir_node *loop);

#endif
