// Runs the parallel nodes, one index after another.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "interp/machine.h"

// A parallel node on its way through its index space.
typedef struct sweep {
  interp_machine *machine;
  interp_slot *frame;
  const interp_step *step;
  int rank;
  int64_t count;
  int64_t sizes[IR_MAX_RANK], indices[IR_MAX_RANK]; // the indices are those of the next turn
  const interp_operand *operands;                   // those after the sizes
  int operand_count;
  const interp_operand *yields, *results;
} sweep;

static void call(sweep *s, const interp_routine *routine) {
  interp_machine *m = s->machine;
  if (m->steps[routine->start].kind == STEP_RETURN) return;
  const interp_step *stop = interp_resume(m, s->frame, routine->start);
  if (stop->kind == STEP_RETURN) return;
  interp_report_garbage(m);
  job_fail(m->job, FAILURE_RUN, stop->node->at, "a `%s` cannot wait for other threads inside a parallel operation",
           ir_ops[stop->node->op].name);
}

static inline void advance(const sweep *s, int64_t *indices) {
  for (int axis = s->rank - 1; axis >= 0 && ++indices[axis] == s->sizes[axis]; axis--) indices[axis] = 0;
}

// Runs region 0 at the next index, in row-major order.
static inline void turn(sweep *s) {
  const interp_routine *body = &s->step->routines[0];
  for (int axis = 0; axis < s->rank; axis++) s->frame[body->params.items[axis].slot].word.i = s->indices[axis];
  advance(s, s->indices);
  interp_tick(s->machine);
  call(s, body);
}

static inline ir_word yielded(const sweep *s, int index) { return s->frame[s->yields[index].slot].word; }

static inline void store(const sweep *s, int result, int64_t place, ir_word word) {
  ir_word_store(s->results[result].type, s->frame[s->results[result].slot].buffer->elements, place, word);
}

static inline ir_word load(const sweep *s, int result, int64_t place) {
  return ir_word_load(s->results[result].type, s->frame[s->results[result].slot].buffer->elements, place);
}

static void make_results(sweep *s, int from) {
  for (int i = from; i < s->step->results.count; i++) interp_make(s->machine, s->frame, &s->results[i]);
}

// left = op(left, right)
static inline void combine(sweep *s, interp_slot *left, const interp_slot *right) {
  const interp_routine *op = &s->step->routines[1];
  int width = op->yields.count;
  for (int i = 0; i < width; i++) {
    s->frame[op->params.items[i].slot] = left[i];
    s->frame[op->params.items[width + i].slot] = right[i];
  }
  call(s, op);
  for (int i = 0; i < width; i++) left[i] = s->frame[op->yields.items[i].slot];
}

static void store_row(sweep *s, int result, int64_t row) {
  interp_buffer *from = interp_take(s->frame, &s->yields[result]).buffer;
  interp_buffer *to = s->frame[s->results[result].slot].buffer;
  if (from->count != to->count / s->count) interp_broken(s->machine, s->step->node, "rows of different sizes");
  size_t bytes = (size_t)from->count * (size_t)ir_type_size(s->results[result].type);
  if (bytes) memcpy((char *)to->elements + (size_t)row * bytes, from->elements, bytes);
  interp_release(s->machine, from);
}

static void tabulate(sweep *s) {
  make_results(s, 0);
  for (int64_t k = 0; k < s->count; k++) {
    turn(s);
    for (int i = 0; i < s->step->results.count; i++) {
      if (s->yields[i].counted)
        store_row(s, i, k);
      else
        store(s, i, k, yielded(s, i));
    }
  }
}

// The elements come first: the region may read the array, which can then still change in place.
static void put(sweep *s) {
  const interp_operand *array = s->operands;
  interp_buffer *patch = interp_allocate(s->machine, s->count, (size_t)ir_type_size(array->type));
  for (int64_t k = 0; k < s->count; k++) {
    turn(s);
    ir_word_store(array->type, patch->elements, k, yielded(s, 0));
  }
  s->frame[s->results->slot].buffer = interp_take_unique(s->machine, s->frame, array);
  for (int64_t k = 0; k < s->count; k++, advance(s, s->indices)) {
    uint64_t place = 0;
    for (int axis = 0; axis < array->rank; axis++) {
      uint64_t index = s->frame[s->operands[1 + axis].slot].word.u + (uint64_t)s->indices[axis];
      uint64_t size = s->frame[array->sizes[axis]].word.u;
      if (index >= size) interp_broken(s->machine, s->step->node, "an unchecked slice out of bounds");
      place = place * size + index;
    }
    store(s, 0, (int64_t)place, ir_word_load(array->type, patch->elements, k));
  }
  interp_release(s->machine, patch);
}

// The stack holds one complete tree for each set bit of the number of terms so far, the largest first. This adds term
// `k` on top of it and gives the new top.
static inline interp_slot *add_term(sweep *s, interp_slot *top, int64_t k) {
  int width = s->operand_count;
  top += width;
  for (int i = 0; i < width; i++) top[i].word = yielded(s, i);
  for (; k & 1; k >>= 1, top -= width) combine(s, top - width, top);
  return top;
}

static void reduce(sweep *s) {
  int width = s->operand_count;
  make_results(s, width);
  interp_slot *bottom = s->step->scratch + width, *top = s->step->scratch;
  for (int i = 0; i < width; i++) bottom[i] = s->frame[s->operands[i].slot];
  for (int64_t k = 0; k < s->count; k++) {
    turn(s);
    for (int i = width; i < s->step->results.count; i++) store(s, i, k, yielded(s, i));
    top = add_term(s, top, k);
  }
  for (; top > bottom; top -= width) combine(s, top - width, top);
  for (int i = 0; i < width; i++) s->frame[s->results[i].slot] = bottom[i];
}

static void scan(sweep *s) {
  int width = s->operand_count;
  make_results(s, 0);
  interp_slot *prefix = s->step->scratch, *top = prefix;
  for (int64_t k = 0; k < s->count; k++) {
    turn(s);
    top = add_term(s, top, k);
    int64_t before = k - ((k + 1) & -(k + 1));
    for (int i = 0; i < width; i++) prefix[i].word = before < 0 ? top[i].word : load(s, i, before);
    if (before >= 0) combine(s, prefix, top);
    for (int i = 0; i < width; i++) store(s, i, k, prefix[i].word);
  }
}

static void filter(sweep *s) {
  int end = s->step->results.count;
  int64_t kept = 0;
  for (int i = 1; i < end; i++)
    s->frame[s->results[i].slot].buffer =
        interp_allocate(s->machine, s->count, (size_t)ir_type_size(s->results[i].type));
  for (int64_t k = 0; k < s->count; k++) {
    turn(s);
    if (!yielded(s, 0).u) continue;
    for (int i = 1; i < end; i++) store(s, i, kept, yielded(s, i));
    kept++;
  }
  s->frame[s->results[0].slot].word.i = kept;
  for (int i = 1; i < end; i++) s->frame[s->results[i].slot].buffer->count = kept;
}

static void histogram(sweep *s) {
  interp_buffer *counts = interp_make(s->machine, s->frame, s->results);
  for (int64_t k = 0; k < s->count; k++) {
    turn(s);
    if (yielded(s, 0).u < (uint64_t)counts->count) ((int64_t *)counts->elements)[yielded(s, 0).u]++;
  }
}

// The low words of a scatter's sums. It has room for twice the values, so its cost does not grow with the array.
typedef struct low_words {
  int64_t *cells; // a place plus one, and then a word for each member
  int64_t mask;
  int width;
} low_words;

static ir_word *low_words_at(const low_words *table, int64_t place) {
  int64_t at = (int64_t)hash_mix(0, (uint64_t)place), *cell = NULL;
  for (; *(cell = table->cells + (at & table->mask) * (table->width + 1)) && *cell != place + 1;
       at = (at & table->mask) + 1) {
  }
  *cell = place + 1;
  return (ir_word *)(cell + 1);
}

static void scatter(sweep *s) {
  int width = s->operand_count;
  interp_slot *old = s->step->scratch, *given = old + width;
  const ir_region *op = s->step->node->regions[1];
  bool has_sums = false;
  for (int i = 0; i < width; i++) {
    s->frame[s->results[i].slot].buffer = interp_take_unique(s->machine, s->frame, &s->operands[i]);
    has_sums = has_sums || ir_is_float_sum(op, i);
  }
  int64_t size = width ? s->frame[s->results[0].slot].buffer->count : INT64_MAX;
  low_words lows = {.width = width};
  while (has_sums && lows.mask < 2 * (s->count < size ? s->count : size)) lows.mask = 2 * lows.mask + 1;
  interp_buffer *room = interp_allocate(s->machine, (lows.mask + 1) * (width + 1), sizeof(int64_t));
  lows.cells = memset(room->elements, 0, (size_t)((lows.mask + 1) * (width + 1)) * sizeof(int64_t));
  for (int64_t k = 0; k < s->count; k++) {
    turn(s);
    ir_word place = yielded(s, 0), *low = NULL;
    if (place.i == -1) continue;
    if (place.u >= (uint64_t)size) interp_broken(s->machine, s->step->node, "an unchecked scatter out of bounds");
    for (int i = 0; i < width; i++) {
      old[i].word = load(s, i, place.i);
      given[i].word = yielded(s, 1 + i);
    }
    if (op) combine(s, old, given);
    if (has_sums) low = low_words_at(&lows, place.i);
    for (int i = 0; i < width; i++) {
      if (low && ir_is_float_sum(op, i)) {
        old[i].word = load(s, i, place.i);
        ir_add_double_word(s->results[i].type, &old[i].word, &low[i], yielded(s, 1 + i));
      }
      store(s, i, place.i, (op ? old : given)[i].word);
    }
  }
  interp_release(s->machine, room);
}

typedef struct sorted {
  uint64_t order;
  int64_t index;
  ir_word key;
} sorted;

// An unsigned number that orders keys as `<` does, with every NaN last.
static uint64_t order_of(ir_type type, ir_word key) {
  const uint64_t sign = (uint64_t)1 << 63;
  if (!ir_is_float(type)) return ir_is_signed(type) ? key.u ^ sign : key.u;
  ir_word wide = {.f64 = ir_word_float(type, key)};
  if (isnan(wide.f64)) return UINT64_MAX;
  if (wide.f64 == 0) return sign;
  return wide.u & sign ? ~wide.u : wide.u | sign;
}

static int compare_sorted(const void *left, const void *right) {
  const sorted *a = left, *b = right;
  if (a->order != b->order) return a->order < b->order ? -1 : 1;
  return (a->index > b->index) - (a->index < b->index);
}

static void sort(sweep *s) {
  interp_buffer *work = interp_allocate(s->machine, s->count, sizeof(sorted));
  sorted *items = work->elements;
  for (int64_t k = 0; k < s->count; k++) {
    turn(s);
    items[k] = (sorted){order_of(s->yields->type, yielded(s, 0)), k, yielded(s, 0)};
  }
  qsort(items, (size_t)s->count, sizeof *items, compare_sorted);
  make_results(s, 0);
  for (int64_t k = 0; k < s->count; k++)
    store(s, 0, k, s->step->node->op == IR_SORT ? items[k].key : (ir_word){.i = items[k].index});
  interp_release(s->machine, work);
}

void interp_parallel(interp_machine *m, interp_slot *frame, const interp_step *step) {
  sweep s = {m, frame, step, .rank = step->node->attr.rank};
  interp_operand space = {.rank = s.rank};
  for (int axis = 0; axis < s.rank; axis++) {
    space.sizes[axis] = step->args.items[axis].slot;
    s.sizes[axis] = frame[space.sizes[axis]].word.i;
  }
  s.count = interp_element_count(m, frame, &space);
  s.operands = step->args.items + s.rank;
  s.operand_count = step->args.count - s.rank;
  s.yields = step->routines[0].yields.items;
  s.results = step->results.items;
  switch (step->node->op) {
  case IR_TABULATE: tabulate(&s); break;
  case IR_PUT: put(&s); break;
  case IR_REDUCE: reduce(&s); break;
  case IR_SCAN: scan(&s); break;
  case IR_FILTER: filter(&s); break;
  case IR_HISTOGRAM: histogram(&s); break;
  case IR_SCATTER: scatter(&s); break;
  case IR_SORT:
  case IR_ARGSORT: sort(&s); break;
  default: interp_broken(m, step->node, "an unknown node");
  }
}
