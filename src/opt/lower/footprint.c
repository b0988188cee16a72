// How much of each array a kernel can touch, for the profile's count of bytes.
#include "opt/lower/lowerer.h"

enum { MOST_FIXED_INDICES = 16 };

typedef struct footprint {
  job *job;
  const ir_node *launch;
  const uses *uses;
  ir_values indices[IR_MAX_RANK];
  bool varies[IR_MAX_RANK];
} footprint;

static void add_accesses(footprint *f, const ir_value *array) {
  use_list list = f->uses->of[array->id];
  for (int i = 0; i < list.count; i++) {
    const ir_node *node = list.items[i].node;
    if (!ir_within(list.items[i].region, f->launch->regions[0])) continue;
    bool is_access = node && (node->op == IR_INDEX || node->op == IR_LOAD || node->op == IR_STORE);
    for (int axis = 0; axis < array->rank; axis++) {
      ir_value *index = is_access ? ir_arg(node, 1 + axis) : NULL;
      if (!index || (!ir_is_const(index) && ir_within(index->region, f->launch->regions[0])))
        f->varies[axis] = true;
      else if (ir_find(f->indices[axis], index) < 0)
        PUSH(f->job, f->indices[axis], index);
    }
  }
}

void find_footprints(lowerer *l) {
  const ir_node *launch = l->out->launch;
  for (int i = 0; i < l->out->inputs.count; i++) {
    kernel_input *input = &l->out->inputs.items[i];
    if (input->kind != INPUT_ARRAY && input->kind != INPUT_MUTABLE) continue;
    footprint f = {.job = l->all->job, .launch = launch, .uses = l->all->uses};
    const ir_value *array =
        input->kind == INPUT_ARRAY ? input->value : launch->regions[0]->params.items[IR_ID_COUNT + input->index];
    add_accesses(&f, array);
    for (int axis = 0; axis < array->rank; axis++)
      if (!f.varies[axis] && f.indices[axis].count <= MOST_FIXED_INDICES)
        input->fixed_indices[axis] = (unsigned char)f.indices[axis].count;
  }
}
