// Where each value is used, and whether a use is its last: what updating in place rests on.
#ifndef HONE_ANALYSIS_USES_H
#define HONE_ANALYSIS_USES_H

#include "ir/ir.h"

typedef struct use {
  const ir_node *node; // NULL for a yield
  const ir_region *region;
  int place;
} use;

typedef LIST(use) use_list;

// Places count nodes and yields in the order in which they are written. Dead nodes count too.
typedef struct uses {
  use_list *of;     // by value, in order; none for constants, and none as another value's size
  int *start, *end; // by node: its own place, and the last place inside it
} uses;

uses *find_uses(job *j, const ir_function *function);

// Whether the value may still be needed once the node has finished.
bool used_after(const uses *u, const ir_value *value, const ir_node *node);
// Whether a use of the value can come after `place`, which is in `region`.
bool used_beyond(const uses *u, const ir_value *value, const ir_region *region, int place);
bool used_inside(const uses *u, const ir_value *value, const ir_node *node);
// Whether the node may take over its operand number `index`: nothing else can read that value any more.
bool can_consume(const uses *u, const ir_node *node, int index);
// Whether nothing uses the node's results but the yields of its own region.
bool is_only_yielded(const uses *u, const ir_node *node);
// Whether a parallel node's indices only ever pick the same element of arrays of its shape, so that one does for all.
bool is_flat(const uses *u, const ir_node *node);
// Whether the use may write into the array or pass it on to something that does.
bool is_consuming(const use *site, const ir_value *array);

#endif
