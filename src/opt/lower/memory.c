// Memory for the arrays inside a kernel. A small one of constant size is a LOCAL. Any other is in scratch memory, one
// buffer for each type, of which every thread has a share; each place in the kernel that makes such an array keeps its
// piece from one turn to the next, and takes a larger one when it must.
#include "analysis/traits.h"
#include "opt/lower/lowerer.h"

enum { LARGEST_LOCAL = 4096, MOST_LOCAL_BYTES = 16384, UNROLLED_COPY = 64 };

storage *storage_of(const lowerer *l, const ir_value *old) { return l->all->storages[old->id]; }
void set_storage(lowerer *l, const ir_value *old, storage *place) { l->all->storages[old->id] = place; }

storage *outer_storage(lowerer *l, ir_value *reference, bool owned) {
  storage *place = NEW(l->b->job, storage);
  *place = (storage){.reference = reference, .owned = owned};
  return place;
}

ir_value *element_count(lowerer *l, const ir_value *old) { return ir_product(l->b, ir_get_all(l->r, ir_sizes(old))); }

// Declared at the kernel's start, and zero there if `cleared`.
static ir_value *declare_local(lowerer *l, ir_type type, int64_t count, bool cleared) {
  ir_builder *b = l->b;
  ir_region *here = b->region;
  b->region = b->function->body;
  ir_value *local = ir_reference(b, IR_LOCAL, type, IR_VALUES(ir_int(b, count ? count : 1)));
  for (int64_t i = 0; cleared && i < count; i++) ir_store(b, local, IR_VALUES(ir_int(b, i)), ir_number(b, type, 0), 0);
  b->region = here;
  return local;
}

static void find_slot(lowerer *l) {
  ir_builder *b = l->b;
  ir_region *here = b->region;
  b->region = b->function->body;
  l->slot = ir_int(b, 0);
  l->threads = ir_int(b, 1);
  for (int id = IR_ID_COUNT - 1; id >= 0; id--) {
    ir_value *count = id < 3
                          ? lower_block_size(l, id)
                          : lower_input(l, (kernel_input){.kind = INPUT_PART, .type = IR_I64, .index = id - 3}, false);
    l->slot = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, l->slot, count), l->hardware[id]);
    l->threads = ir_binary(b, IR_MUL, l->threads, count);
  }
  l->capacity = lower_input(l, (kernel_input){.kind = INPUT_CAPACITY, .type = IR_I64}, false);
  b->region = here;
}

static storage *scratch_storage(lowerer *l, ir_type type) {
  if (!l->slot) find_slot(l);
  if (!l->scratch[type]) l->scratch[type] = lower_input(l, (kernel_input){.kind = INPUT_SCRATCH, .type = type}, true);
  storage *place = outer_storage(l, l->scratch[type], true);
  place->scratch = true;
  return place;
}

static storage *storage_for(lowerer *l, ir_type type, int64_t count) {
  int64_t bytes = count >= 0 && count <= LARGEST_LOCAL ? count * ir_type_size(type) : INT32_MAX;
  if (bytes <= LARGEST_LOCAL && l->local_bytes + bytes <= MOST_LOCAL_BYTES) {
    l->local_bytes += bytes;
    return outer_storage(l, declare_local(l, type, count, false), true);
  }
  storage *place = scratch_storage(l, type);
  if (count >= 0 && count < IR_SIZE_LIMIT) {
    place->start = l->fixed[type];
    l->fixed[type] += count;
    if (l->fixed[type] > l->out->fixed_scratch) l->out->fixed_scratch = l->fixed[type];
    return place;
  }
  if (!l->out->open_scratch) l->out->scratch_at = l->b->at;
  l->out->open_scratch = true;
  if (!l->tops[type]) l->tops[type] = declare_local(l, IR_I64, 1, true);
  if (!l->fixed_total) l->fixed_total = lower_input(l, (kernel_input){.kind = INPUT_FIXED, .type = IR_I64}, false);
  place->extent = declare_local(l, IR_I64, 2, true);
  return place;
}

// The value whose storage `array` ends up with, following the nodes of the region that change an array in place; or
// NULL.
static ir_value *first_in_storage(const lowerer *l, ir_value *array, const ir_region *region) {
  const ir_node *node = array->node;
  if (!node || node->parent != region) return NULL;
  if (node->op == IR_TABULATE) return array;
  bool is_loop = node->op == IR_FOR || node->op == IR_WHILE;
  if (!is_loop && node->op != IR_UPDATE && node->op != IR_PUT) return NULL;
  int operand = is_loop ? node->args.count - node->results.count + array->index : node->attr.rank;
  ir_value *changed = is_loop ? ir_carried(node).items[array->index] : array;
  if (!ir_same_values(ir_sizes(changed), ir_sizes(array)) ||
      !ir_same_values(ir_sizes(ir_arg(node, operand)), ir_sizes(array)))
    return NULL;
  ir_value *earlier =
      can_consume(l->all->uses, node, operand) ? first_in_storage(l, ir_arg(node, operand), region) : NULL;
  return earlier ? earlier : changed;
}

void aim_at_results(lowerer *l) {
  const ir_region *body = l->out->launch->regions[0];
  IR_EACH_NODE(node, body) {
    for (int i = 0; node->op == IR_GIVE && i < node->args.count; i += 2) {
      ir_value *reference = ir_arg(node, i), *first = first_in_storage(l, ir_arg(node, i + 1), body);
      if (!first || l->all->uses->of[reference->id].count != 1 || ir_find(l->aimed, first) >= 0) continue;
      PUSH(l->b->job, l->aimed, first);
      PUSH(l->b->job, l->aims, reference);
    }
  }
}

storage *storage_new(lowerer *l, const ir_value *old) {
  int aim = ir_find(l->aimed, old);
  if (aim < 0) return storage_for(l, old->type, constant_count(ir_sizes(old)));
  l->aimed.items[aim] = NULL;
  return storage_of(l, l->aims.items[aim]);
}

// The piece at least doubles, so what is left behind is less than what is in use.
void storage_reserve(lowerer *l, storage *place, ir_value *count) {
  if (!place->extent) return;
  ir_builder *b = l->b;
  ir_value *zero = ir_int(b, 0), *one = ir_int(b, 1), *top = l->tops[place->reference->type];
  ir_value *room = ir_load(b, place->extent, IR_VALUES(one), 0), *grows = ir_binary(b, IR_LT, room, count);
  ir_open_branch(b);
  room = ir_binary(b, IR_MAX, count, ir_binary(b, IR_ADD, room, room));
  ir_value *used = ir_load(b, top, IR_VALUES(zero), 0), *start = ir_binary(b, IR_ADD, l->fixed_total, used);
  ir_value *end = ir_binary(b, IR_ADD, start, room);
  ir_check(b, IR_CHECK_SCRATCH, ir_binary(b, IR_LE, end, l->capacity), "an array needs {} elements of scratch memory",
           IR_VALUES(end, count));
  ir_store(b, top, IR_VALUES(zero), ir_binary(b, IR_ADD, used, room), 0);
  ir_store(b, place->extent, IR_VALUES(zero), start, 0);
  ir_store(b, place->extent, IR_VALUES(one), room, 0);
  ir_end_when(b, grows);
}

// A GPU's threads interleave their shares, so that neighbours reach neighbouring memory.
static ir_value *address(lowerer *l, const storage *place, ir_value *index) {
  if (!place->scratch) return index;
  ir_builder *b = l->b;
  ir_value *start = place->extent ? ir_load(b, place->extent, IR_VALUES(ir_int(b, 0)), 0) : ir_int(b, place->start);
  if (l->all->target.gpu)
    return ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, ir_binary(b, IR_ADD, start, index), l->threads), l->slot);
  return ir_binary(b, IR_ADD, ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, l->slot, l->capacity), start), index);
}

ir_value *storage_load(lowerer *l, const storage *place, ir_value *index) {
  return ir_load(l->b, place->reference, IR_VALUES(address(l, place, index)), 0);
}

void storage_store(lowerer *l, const storage *place, ir_value *index, ir_value *element) {
  ir_store(l->b, place->reference, IR_VALUES(address(l, place, index)), element, 0);
}

static void copy_elements(lowerer *l, storage *to, const storage *from, ir_value *count) {
  storage_reserve(l, to, count);
  // Constant indices let a LOCAL live in registers.
  bool is_short = ir_is_const(count) && ir_const_word(count).i <= UNROLLED_COPY;
  ir_loop *loop = begin_count(l->b, count, is_short ? IR_UNROLL : IR_LANES);
  storage_store(l, to, loop->index, storage_load(l, from, loop->index));
  end_count(l->b, loop);
}

// Moving an array that was just computed costs less than computing it did, so that does not count.
static void note_copy(lowerer *l, const ir_value *array) {
  if (constant_count(ir_sizes(array)) >= 0 || ir_is(array, IR_TABULATE) || ir_is(array, IR_EMPTY)) return;
  const ir_region *region = l->b->region;
  while (region && !region->repeats) region = region->parent;
  if (region) PUSH(l->b->job, l->out->copies, l->b->at);
}

void copy_arrays(lowerer *l, ir_values old, storage **targets) {
  storage **sources = NEW_ARRAY(l->b->job, storage *, old.count);
  for (int i = 0; i < old.count; i++) {
    sources[i] = storage_of(l, old.items[i]);
    if (sources[i] != targets[i]) note_copy(l, old.items[i]);
    bool is_overwritten = false;
    for (int k = 0; k < i; k++)
      is_overwritten = is_overwritten || (targets[k] == sources[i] && sources[k] != targets[k]);
    if (!is_overwritten) continue;
    sources[i] = storage_new(l, old.items[i]);
    copy_elements(l, sources[i], storage_of(l, old.items[i]), element_count(l, old.items[i]));
  }
  for (int i = 0; i < old.count; i++)
    if (sources[i] != targets[i] && !ir_is(old.items[i], IR_EMPTY))
      copy_elements(l, targets[i], sources[i], element_count(l, old.items[i]));
    else if (sources[i] != targets[i])
      storage_reserve(l, targets[i], element_count(l, old.items[i]));
}

storage *storage_to_change(lowerer *l, const ir_node *node, int index, const ir_value *result) {
  ir_value *array = ir_arg(node, index);
  storage *place = storage_of(l, array);
  bool keeps_size = node->op == IR_RESHAPE || ir_same_values(ir_sizes(result), ir_sizes(array));
  if (place->owned && can_consume(l->all->uses, node, index) && (keeps_size || place->extent)) return place;
  place = storage_new(l, node->op == IR_RESHAPE ? array : result);
  copy_arrays(l, IR_VALUES(array), &place);
  return place;
}
