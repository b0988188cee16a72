// Summarises a launch by one block with an unknown index. Shared memory is a set of cells. Each write to global memory
// is noted, and an element's formula is found by solving the writes' indices for the block and the turns.
#include "check/all_sizes/summary_kernel.h"

static ir_op operation_of(const ir_node *write) {
  if (write->op == IR_STORE) return IR_CONST;
  return write->attr.kind == IR_ATOMIC_ADD ? IR_ADD : write->attr.kind == IR_ATOMIC_MIN ? IR_MIN : IR_MAX;
}

// Atomic updates of different kinds depend on their order.
static void note_operation(summariser *s, const ir_node *write, ir_op *known, bool is_first) {
  if (write->op == IR_ATOMIC && !is_exact_type(s->pool, ir_arg(write, 0)->type))
    summary_give_up(s, write, "an atomic update of a float");
  if (!is_first && *known != operation_of(write))
    summary_give_up(s, write, "a write of another kind than an earlier one");
  *known = operation_of(write);
}

static void access_shared(summariser *s, const ir_node *node, cells *memory, term *const *indices, term *given) {
  term_pool *p = s->pool;
  int rank = ir_arg(node, 0)->rank, known = cell_at(memory, indices, rank);
  if (node->op == IR_ATOMIC) note_operation(s, node, &memory->atomics, !memory->has_atomics);
  memory->has_atomics |= node->op == IR_ATOMIC;
  for (int cell = known < 0 ? 0 : known; cell < (known < 0 ? memory->count : known + 1); cell++, s->work--) {
    term *hits = term_and(p, s->guard, names_cell(p, memory, cell, indices, rank)), *old = memory->items[cell];
    memory->items[cell] =
        merge_terms(p, hits, node->op == IR_ATOMIC ? term_binary(p, operation_of(node), old, given) : given, old);
  }
}

static term *element_of(summariser *s, written *w, term *const *indices);

// No other block's write reaches a load, nor one that another thread has made since the last barrier: they would race.
// Nor does one of another turn of a running loop, if the load has the layout of the writes.
static term *load_global(summariser *s, const ir_node *node, written *w, update load) {
  written earlier = *w;
  earlier.updates = (updates){0};
  for (const update *u = w->updates.items; u != END_OF(w->updates); u++, s->work--)
    if (u->thread == load.thread || load.thread < 0 || u->barriers != s->barriers)
      PUSH(s->pool->job, earlier.updates, *u);
  term *element = !earlier.updates.count                       ? read_meaning(s, w->initial, load.indices, w->rank)
                  : w->op == IR_CONST && find_layout(&earlier) ? element_of(s, &earlier, load.indices)
                                                               : NULL;
  if (!element) summary_give_up(s, node, "a read of what the kernel may have written");
  w->is_loaded = true;
  if (s->open_loops) PUSH(s->pool->job, w->loads_in_loops, load);
  return element;
}

// Adding zero may as well happen.
static term *unless_zero(term_pool *p, term *condition, term *added) {
  while (added->op == IR_CAST && term_is_float(added) == term_is_float(added->args[0]) &&
         added->args[0]->type != IR_BOOL)
    added = added->args[0];
  term *is_zero = term_equal(p, added, term_number(p, added->type, 0));
  return term_replace(p, condition, is_zero, p->no);
}

void summarise_access(summariser *s, const ir_node *node, meaning *frame, int thread) {
  meaning target = frame[ir_arg(node, 0)->id];
  int rank = ir_arg(node, 0)->rank;
  update made = {s->path, .node = node, .thread = thread, .barriers = s->barriers};
  if (node->attr.flags & IR_FRESH || (node->op == IR_ATOMIC && node->attr.kind > IR_ATOMIC_MAX))
    summary_give_up(s, node, "an exchange");
  for (int axis = 0; axis < rank; axis++) made.indices[axis] = formula_of(s, frame, ir_arg(node, 1 + axis));
  if (!target.cells)
    made.variables =
        (term_list){job_copy(s->pool->job, s->open.items, (size_t)s->open.count, sizeof(term *)), s->open.count, 0};
  if (node->op == IR_LOAD) {
    term *loaded =
        target.cells ? read_meaning(s, target, made.indices, rank) : load_global(s, node, target.global, made);
    frame[ir_result(node, 0)->id] = (meaning){.formula = without_stale(s, loaded)};
    return;
  }
  made.value = formula_of(s, frame, ir_arg(node, node->args.count - 1));
  if (node->op == IR_ATOMIC)
    frame[ir_result(node, 0)->id] = (meaning){.formula = summary_opaque(s, made.value->type, 0)};
  if (target.cells) {
    access_shared(s, node, target.cells, made.indices, made.value);
    return;
  }
  made.value = with_statistics(s, made.value);
  if (node->op == IR_ATOMIC && node->attr.kind == IR_ATOMIC_ADD)
    made.condition = unless_zero(s->pool, made.condition, made.value);
  made.as_written = job_copy(s->pool->job, &made, 1, sizeof made);
  solve_indices(s, &made, rank);
  note_operation(s, node, &target.global->op, !target.global->updates.count);
  target.global->loop_writes |= s->open_loops > 0;
  PUSH(s->pool->job, target.global->updates, made);
}

const int *count_writes(summariser *s) {
  int *counts = NEW_ARRAY(s->pool->job, int, 2 * s->output_count);
  for (int i = 0; i < s->output_count; i++) {
    counts[i] = s->outputs[i].updates.count;
    counts[s->output_count + i] = s->outputs[i].loads_in_loops.count;
  }
  return counts;
}

term_list written_since(summariser *s, const int *counts) {
  term_list all = {0};
  for (int i = 0; i < s->output_count; i++)
    for (int k = counts[i]; k < s->outputs[i].updates.count; k++) {
      const update *u = &s->outputs[i].updates.items[k];
      PUSH(s->pool->job, all, u->condition);
      PUSH(s->pool->job, all, u->value);
      for (int axis = 0; axis < s->outputs[i].rank; axis++) PUSH(s->pool->job, all, u->indices[axis]);
    }
  return all;
}

void forget_writes(summariser *s, const int *counts) {
  for (int i = 0; i < s->output_count; i++) {
    s->outputs[i].updates.count = counts[i];
    s->outputs[i].loads_in_loops.count = counts[s->output_count + i];
  }
}

// An array that has no formula need not matter, unless the kernel has read it.
static bool lacks_formula(summariser *s, const written *w, const ir_node *node, const char *what) {
  if (w->is_loaded) summary_give_up(s, node, what);
  if (!s->gap) s->gap = job_format(s->pool->job, "line %d has %s", node->at.line, what);
  return false;
}

static bool settle_writes(summariser *s, const ir_node *launch, written *w) {
  for (const update *u = w->updates.items; u != END_OF(w->updates); u++)
    if (flags_of_update(u, w->rank) & TERM_HAS_OPAQUE)
      return lacks_formula(s, w, u->node, "a write of a value that has no formula");
  if (!find_layout(w) && w->op == IR_CONST && find_rows(s, w)) return true;
  if (!find_layout(w)) return lacks_formula(s, w, launch, "a kernel whose indices do not tell who writes an element");
  written both = *w;
  both.updates.capacity = 0;
  for (int i = 0; i < w->loads_in_loops.count && w->loop_writes; i++) {
    solve_indices(s, &w->loads_in_loops.items[i], w->rank);
    PUSH(s->pool->job, both.updates, w->loads_in_loops.items[i]);
  }
  if ((w->updates.count && w->op != IR_CONST && w->is_loaded) || !find_layout(&both))
    summary_give_up(s, launch, "a kernel that reads what it may have written");
  return true;
}

// An array has fewer than 2^48 elements, which bounds a grid that is a product of its sizes.
static void note_sizes(summariser *s, const ir_value *array, const meaning *host) {
  term_pool *p = s->pool;
  term *count = term_exact(p, 1);
  for (int axis = 0; axis < array->rank; axis++)
    count = term_binary(p, IR_MUL, count, term_wide(p, formula_of(s, host, array->sizes[axis])));
  term *fact = term_implies(p, s->path, term_less(p, count, term_exact(p, IR_SIZE_LIMIT)));
  if (!(fact->flags & (TERM_HAS_SUM | TERM_HAS_OPAQUE))) s->sums->facts = term_and(p, s->sums->facts, fact);
}

// Since no unwritten cell is read, it may as well hold zero.
static void bind_shared(summariser *s, const ir_region *region, meaning *frame) {
  IR_EACH_NODE(node, region) {
    if (node->op == IR_SHARED) {
      cells *memory = cells_new(s, frame, ir_sizes(ir_result(node, 0)));
      if (!memory) summary_give_up(s, node, "shared memory whose size is large or not a constant");
      for (int i = 0; i < memory->count; i++) memory->items[i] = term_number(s->pool, ir_result(node, 0)->type, 0);
      frame[ir_result(node, 0)->id] = (meaning){.cells = memory};
    }
    for (int i = 0; i < 2 && node->regions[i]; i++) bind_shared(s, node->regions[i], frame);
  }
}

static team new_team(summariser *s, const ir_node *launch, const meaning *host) {
  job *j = s->pool->job;
  const cells *block = cells_new(s, host, ir_slice(launch->args, 3, IR_ID_COUNT));
  if (!block || block->count > MOST_BLOCK_THREADS) summary_give_up(s, launch, "a block whose size is not known");
  team t = {NEW_ARRAY(j, meaning *, block->count), block->count, 0};
  s->work -= (int64_t)t.count * s->function->value_count / 8;
  for (int i = 0; i < t.count; i++) {
    t.frames[i] = job_copy(j, host, (size_t)s->function->value_count, sizeof *host);
    for (int axis = 0, rest = i; axis < 3; rest /= block->sizes[axis++])
      t.frames[i][launch->regions[0]->params.items[axis]->id] =
          (meaning){.formula = term_int(s->pool, rest % block->sizes[axis])};
  }
  return t;
}

static void note_sources(summariser *s, const ir_node *launch, const meaning *host, written *w, ir_type type) {
  ir_values read = ir_captures(s->pool->job, launch);
  for (int i = 0; i < read.count && w->rank == 1; i++) {
    const ir_value *array = read.items[i];
    if (array->rank == 1 && array->type == type && host[array->id].formula)
      PUSH(s->pool->job, w->sources, ((source){host[array->id].formula, formula_of(s, host, array->sizes[0])}));
  }
}

void summarise_launch(summariser *s, const ir_node *node, meaning *host) {
  term_pool *p = s->pool;
  ir_values params = node->regions[0]->params;
  if (s->in_kernel || s->open.count) summary_give_up(s, node, "a launch that is repeated an unknown number of times");
  for (int i = 0; i < node->results.count; i++)
    if (term_range(formula_of(s, host, ir_arg(node, 0))).high > IR_SIZE_LIMIT) note_sizes(s, ir_result(node, i), host);
  conditions outer = summary_enter(s, p->yes);
  for (int axis = 0; axis < 3; axis++) {
    term *blocks = formula_of(s, host, ir_arg(node, axis)),
         *index = term_range(blocks).high > 1 ? sum_variable(p) : term_int(p, 0);
    if (!sums_imply(s->sums, s->path, term_at_most(p, blocks, term_int(p, IR_SIZE_LIMIT))))
      summary_give_up(s, node, "a grid that may be too large");
    if (!term_is_const(index)) PUSH(p->job, s->open, index);

    host[params.items[3 + axis]->id] = (meaning){.formula = index};
    s->path = term_and(p, s->path, term_less(p, index, blocks));
  }
  written *all = NEW_ARRAY(p->job, written, node->results.count);
  for (int i = 0; i < node->results.count; i++) {
    all[i] = (written){.initial = meaning_of(s, host, ir_arg(node, IR_ID_COUNT + i)), .rank = ir_result(node, i)->rank};
    host[params.items[IR_ID_COUNT + i]->id] = (meaning){.global = &all[i]};
  }
  bind_shared(s, node->regions[0], host);
  s->guard = p->yes;
  s->in_kernel = true;
  s->outputs = all;
  s->output_count = node->results.count;
  summarise_region(s, node->regions[0], new_team(s, node, host));
  s->in_kernel = false;
  s->open.count = s->output_count = 0;
  summary_leave(s, outer);
  for (int i = 0; i < node->results.count; i++) {
    const ir_value *result = ir_result(node, i);
    term *packed = find_layout(&all[i]) ? NULL : summarise_packing(s, &all[i], formula_of(s, host, result->sizes[0]));
    ir_values *references = packed ? &s->packed : &s->unpacked;
    PUSH(p->job, *references, params.items[IR_ID_COUNT + i]);
    host[result->id] = (meaning){.formula = packed};
    if (packed) continue;
    host[result->id].formula = summary_opaque(s, result->type, result->rank);
    if (!settle_writes(s, node, &all[i])) continue;
    note_sources(s, node, host, &all[i], result->type);
    all[i].function = term_variable(p, result->type, LEVEL_HOST, TERM_HAS_DATA);
    host[result->id] = (meaning){.formula = term_at_all(p, all[i].function, p->places, result->rank)};
    PUSH(p->job, s->results, &all[i]);
  }
}

// The element after one more update. Its indices lie in the array, so the quotients lie in the variables' intervals.
static term *apply_update(summariser *s, const written *w, const update *u, term *const *indices,
                          term *const *quotients, term *before) {
  term_pool *p = s->pool;
  int oldest = p->count;
  for (int i = 0; i < u->variables.count; i++)
    oldest = u->variables.items[i]->id < oldest ? u->variables.items[i]->id : oldest;
  substitution solved = term_substitution(p, oldest);
  for (int axis = 0; axis < w->rank; axis++)
    if (w->axes[axis].stride) term_bind(&solved, u->variables.items[w->axes[axis].variable], quotients[axis]);
  term *hits = p->yes;
  for (int axis = 0; axis < w->rank; axis++)
    if (!w->axes[axis].stride)
      hits = term_and(p, hits, term_same(p, term_substitute(&solved, u->indices[axis]), indices[axis]));
  if (hits == p->no) return before;
  hits = term_and(p, hits, term_substitute(&solved, u->condition));
  term *value = term_substitute(&solved, u->value);
  if (w->op == IR_CONST) return term_select(p, hits, value, before);
  value = term_select(p, hits, value, neutral_term(p, w->op, value->type));
  for (int i = u->variables.count - 1; i >= 0; i--) {
    bool is_solved = false;
    for (int axis = 0; axis < w->rank; axis++) is_solved |= w->axes[axis].stride && w->axes[axis].variable == i;
    if (!is_solved) value = sum_over(s->sums, w->op, u->variables.items[i], p->yes, value);
  }
  return term_binary(p, w->op, before, value);
}

// Without a positive length, no update has happened.
static term *flat_element(summariser *s, written *w, term *index) {
  term_pool *p = s->pool;
  term *cell[2];
  if (index->flags & TERM_HAS_SUM) return NULL;
  if (split_flat(s, index, w->row_length, cell) && is_shown_cell(s, s->path, cell, w->row_length))
    return element_of(s, w->rows, cell);
  cell[0] = term_binary(p, IR_DIV, index, w->row_length);
  cell[1] = term_binary(p, IR_REM, index, w->row_length);
  term *element = element_of(s, w->rows, cell);
  return element ? term_select(p, term_less(p, term_int(p, 0), w->row_length), element,
                               read_meaning(s, w->initial, &index, 1))
                 : NULL;
}

static term *element_of(summariser *s, written *w, term *const *indices) {
  if (w->rank == 1 && w->rows) return flat_element(s, w, indices[0]);
  term *quotients[IR_MAX_RANK] = {0};
  int64_t offsets[IR_MAX_RANK] = {0};
  for (int axis = w->rank - 1; axis >= 0; axis--) {
    if (indices[axis]->flags & TERM_HAS_SUM) return NULL;
    if (!w->axes[axis].stride ||
        split_index(s->pool, indices[axis], w->axes[axis].stride, &quotients[axis], &offsets[axis]))
      continue;
    if (!w->untiled[axis]) w->untiled[axis] = without_tiles(s, w, axis);
    return element_of(s, w->untiled[axis], indices);
  }
  term *element = read_meaning(s, w->initial, indices, w->rank);
  for (int i = 0; i < w->updates.count; i++) {
    bool may_hit = true;
    for (int axis = 0; axis < w->rank; axis++)
      may_hit &= !w->axes[axis].stride || w->updates.items[i].axes[axis].offset == offsets[axis];
    if (may_hit) element = apply_update(s, w, &w->updates.items[i], indices, quotients, element);
  }
  return element;
}

// The indices of a read of the result, if the term is one.
static bool reads(const written *w, const term *t, term **indices) {
  for (int axis = w->rank - 1; axis >= 0; axis--, t = t->args[0]) {
    if (t->op != TERM_AT) return false;
    indices[axis] = t->args[1];
  }
  return t == w->function;
}

// The latest launch comes first, since its formulas read the results of earlier ones.
term *resolve_results(summariser *s, term *t, int first) {
  term_pool *p = s->pool;
  for (int k = s->results.count - 1; k >= first; k--) {
    written *w = s->results.items[k];
    term_list all = {0}, found = {0}, elements = {0};
    term_collect(p, t, is_input_read, &all);
    s->work -= all.count;
    for (int i = 0; i < all.count; i++) {
      term *indices[IR_MAX_RANK];
      if (!reads(w, all.items[i], indices)) continue;
      // An index that reads the same result would be left as it is.
      for (int axis = 0; axis < w->rank; axis++)
        if (indices[axis]->flags & TERM_HAS_DATA) return NULL;
      term *element = s->work < 0 ? NULL : element_of(s, w, indices);
      if (!element) return NULL;
      s->work -= element->depth;
      PUSH(p->job, found, all.items[i]);
      PUSH(p->job, elements, element);
    }
    substitution known = term_substitution(p, w->function->id);
    for (int i = 0; i < found.count; i++) term_bind(&known, found.items[i], elements.items[i]);
    t = term_substitute(&known, t);
  }
  return t;
}

// What the first write reads at the place that it writes, as a formula of the places.
static term *read_in_place(summariser *s, const written *w) {
  const update *first = w->updates.items;
  if (!w->updates.count) return s->pool->yes;
  substitution placed = term_substitution(s->pool, 0);
  for (int axis = 0; axis < w->rank; axis++) term_bind(&placed, first->indices[axis], s->pool->places[axis]);
  return term_substitute(&placed, first->value);
}

term *result_row_length(summariser *s, term *formula) {
  term_list all = {0};
  term_collect(s->pool, formula, is_input_read, &all);
  for (int i = 0; i < all.count * s->results.count; i++) {
    const written *w = s->results.items[i / all.count];
    term *index = NULL;
    if (w->rows && reads(w, all.items[i % all.count], &index) && index == s->pool->places[0]) return w->row_length;
  }
  return NULL;
}

void result_strides(summariser *s, term *formula, int rank, int64_t *strides) {
  term_list all = {0};
  term_collect(s->pool, formula, is_input_read, &all);
  for (int k = s->results.count - 1; k >= 0; k--) {
    const written *w = s->results.items[k];
    bool is_in_place = false;
    for (int i = 0; i < all.count; i++) {
      term *indices[IR_MAX_RANK];
      if (!reads(w, all.items[i], indices) || (w->rows && !split_flat(s, indices[0], w->row_length, indices))) continue;
      const written *tiled = w->rows ? w->rows : w;
      for (int axis = 0; axis < tiled->rank * rank; axis++) {
        int64_t stride = tiled->axes[axis / rank].stride;
        if (indices[axis / rank] != s->pool->places[axis % rank]) continue;
        is_in_place = w->rank == rank && !w->rows;
        if (stride > strides[axis % rank]) strides[axis % rank] = stride;
      }
    }
    if (is_in_place) term_collect(s->pool, read_in_place(s, w), is_input_read, &all);
  }
}

term *sum_of_elements(summariser *s, ir_op op, term *formula, term *size) {
  term *index = term_int(s->pool, 0);
  if (size == term_int(s->pool, 1)) return term_place(s->pool, formula, &index, 1);
  index = sum_variable(s->pool);
  return sum_over(s->sums, op, index, term_less(s->pool, index, size), term_place(s->pool, formula, &index, 1));
}

// The number of the launch's result that the formula is, or -1.
static int result_number(const summariser *s, const term *formula) {
  for (int k = 0; k < s->results.count; k++) {
    term *indices[IR_MAX_RANK];
    if (s->results.items[k]->rank == 1 && reads(s->results.items[k], formula, indices) &&
        indices[0] == s->pool->places[0])
      return k;
  }
  return -1;
}

ir_op gathering_operation(const summariser *s, const term *formula) {
  int number = result_number(s, formula);
  const written *w = number < 0 ? NULL : s->results.items[number];
  ir_op op = w && w->updates.count ? w->updates.items[0].value->op : IR_ADD;
  return sum_kind(op) > 0 ? op : IR_ADD;
}

term *total_of_source(summariser *s, ir_op op, term *formula, term *size) {
  term *total = sum_of_elements(s, op, formula, size);
  int number = s->in_kernel || s->open.count ? -1 : result_number(s, formula);
  const written *w = number < 0 ? NULL : s->results.items[number];
  for (int i = 0; w && i < w->sources.count; i++) {
    source from = w->sources.items[i];
    term *resolved = result_number(s, from.formula) < 0 ? NULL : resolve_results(s, total, number);
    if (resolved && !(resolved->flags & TERM_HAS_PARTIAL) &&
        sums_equal(s->sums, (sum_premises){s->path, s->path, NULL}, resolved,
                   sum_of_elements(s, op, from.formula, from.size)))
      return total_of_array(s, op, from.formula, from.size);
  }
  return NULL;
}

term *total_of_array(summariser *s, ir_op op, term *formula, term *size) {
  term *earlier = total_of_source(s, op, formula, size);
  return earlier ? earlier : sum_of_elements(s, op, formula, size);
}
