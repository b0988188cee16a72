// The state of lowering one kernel. Private to this folder.
#ifndef HONE_OPT_LOWER_LOWERER_H
#define HONE_OPT_LOWER_LOWERER_H

#include "opt/lower/lower.h"

// Where a kernel keeps an array, or what a reference stands for. Arrays that are alive together never share storage
// that can be written.
typedef struct storage {
  ir_value *reference;
  bool owned;       // it may be written
  bool scratch;     // it is part of the thread's scratch memory, which starts at
  int64_t start;    // this element, or where
  ir_value *extent; // this LOCAL's element 0 says; its element 1 is the room there
} storage;

typedef struct lowerer {
  lowering *all;
  lowered *out;
  ir_builder *b;
  ir_rewriter *r;
  bool narrow;
  ir_value *hardware[IR_ID_COUNT];
  ir_value *slot, *threads, *capacity; // the thread's number in its part of the grid, their count, and its room
  ir_value *scratch[IR_TYPE_COUNT];
  ir_value *tops[IR_TYPE_COUNT]; // LOCALs: how much scratch has been handed out as the kernel ran
  int64_t fixed[IR_TYPE_COUNT];  // and before
  ir_value *fixed_total;         // the largest of those, as an argument
  int64_t local_bytes;
  ir_value *log;
  ir_values aimed, aims; // arrays that are made straight in the reference that a GIVE will put them in
} lowerer;

// lower.c: a new argument of the kernel, a scalar or a reference.
ir_value *lower_input(lowerer *l, kernel_input input, bool is_reference);
// lower.c: a new value for the block's size on an axis.
ir_value *lower_block_size(lowerer *l, int axis);

// memory.c
storage *storage_of(const lowerer *l, const ir_value *old);
void set_storage(lowerer *l, const ir_value *old, storage *place);
storage *outer_storage(lowerer *l, ir_value *reference, bool owned);
// Fills in `aimed` and `aims`, once the references of the LAUNCH have their storage.
void aim_at_results(lowerer *l);
// Storage for `old`, which is ready unless its size is not a constant: see storage_reserve.
storage *storage_new(lowerer *l, const ir_value *old);
// Makes room for so many elements; what was there may be lost.
void storage_reserve(lowerer *l, storage *place, ir_value *count);
ir_value *storage_load(lowerer *l, const storage *place, ir_value *index);
void storage_store(lowerer *l, const storage *place, ir_value *index, ir_value *element);
ir_value *element_count(lowerer *l, const ir_value *old);
// Copies each array into its storage, all at once: a target may be where another source lives.
void copy_arrays(lowerer *l, ir_values old, storage **targets);
// Storage with operand `index`'s contents that the node may write: the operand's own, if nothing else can see it.
storage *storage_to_change(lowerer *l, const ir_node *node, int index, const ir_value *result);

// footprint.c: fills in the inputs' `fixed_indices`.
void find_footprints(lowerer *l);

// loops.c
ir_loop *begin_count(ir_builder *b, ir_value *count, unsigned flags);
void end_count(ir_builder *b, ir_loop *loop);
void lower_tabulate(lowerer *l, const ir_node *node); // PUT too
void lower_reduce(lowerer *l, const ir_node *node);
// Whether an IF or loop must go through the two functions below; otherwise it is copied as it is.
bool needs_own_lowering(const ir_node *node);
void lower_if(lowerer *l, const ir_node *node);
void lower_loop(lowerer *l, const ir_node *node);

#endif
