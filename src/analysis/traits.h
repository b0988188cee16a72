// What a piece of IR costs and does, as several passes ask it.
#ifndef HONE_ANALYSIS_TRAITS_H
#define HONE_ANALYSIS_TRAITS_H

#include "ir/ir.h"

// Costs count simple operations. A loop counts as LOOP_TURNS turns unless its length is a constant.
enum { LOAD_COST = 4, LOOP_TURNS = 256, MOST_COST = 1 << 24 };
int64_t region_cost(const ir_region *region);

// Tests for ir_contains.
bool is_check(const ir_node *node);
bool is_parallel(const ir_node *node);
bool is_loop(const ir_node *node); // parallel nodes too
bool is_launch(const ir_node *node);
bool needs_host(const ir_node *node); // a LAUNCH or a COLLECTIVE
bool makes_array(const ir_node *node);
bool is_put(const ir_node *node);
// It loops or makes an array, so doing it again is worse than keeping its result.
bool is_costly(const ir_node *node);
// A division of integers, which needs its CHECK.
bool may_trap(const ir_node *node);
bool waits_for_block(const ir_node *node);
// It has an effect or reads a reference, so it can be neither moved nor repeated.
bool is_pinned(const ir_node *node);

int count_nodes(const ir_region *region);
// Whether the region lies inside a LAUNCH or a parallel node.
bool runs_on_device(const ir_region *region);
bool has_float(ir_values values);
bool yields_arrays(const ir_node *node);
// The product of constant sizes, or -1.
int64_t constant_count(ir_values sizes);

// An integer as `base + offset`; a constant has no base.
typedef struct offset_value {
  const ir_value *base;
  int64_t offset;
} offset_value;
offset_value split_offset(const ir_value *value);
// Whether it is surely a multiple of `power` (of two) inside the region, where `if x & 3 == 0` counts too.
bool is_multiple(const ir_value *value, int power, const ir_region *region);

// The operation that gave a scalar or the elements of an array their value, past the maps and reads that only pass it
// on.
const ir_value *element_origin(const ir_value *value);
// The type from which that has converted it, or else its own.
ir_type converted_from(const ir_value *value);

// Whether a REDUCE may take its terms in any order.
bool commutes(const ir_node *reduce);

#endif
