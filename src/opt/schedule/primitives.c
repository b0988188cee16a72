// The schedules of reductions, scans, filters and histograms, on the host and inside a thread.
#include "opt/schedule/task.h"

// A scan or filter may compute a term twice; one that costs more than this is stored first.
enum { REPEATABLE_COST = 200 };

// A tile's state is the high half of each of its words, and each low half holds 32 bits of its value.
static int word_count(ir_values members) {
  int count = 0;
  for (int i = 0; i < members.count; i++) count += ir_type_size(members.items[i]->type) > 4 ? 2 : 1;
  return count;
}

static ir_value *word_place(const task *t, ir_value *tile, int word) {
  ir_builder *b = t->r->b;
  return ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, tile, ir_int(b, word_count(t->neutrals))), ir_int(b, word));
}

// (states, tile, state, members...)
static ir_values call_publish(void *data, ir_builder *b, ir_values args) {
  ir_value *half = ir_number(b, IR_U64, 32), *state = ir_binary(b, IR_SHL, ir_cast(b, IR_U64, args.items[2]), half);
  for (int i = 3, word = 0; i < args.count; i++) {
    ir_value *bits = ir_word_bits(b, args.items[i]);
    for (int part = 0; part < word_count(ir_slice(args, i, i + 1)); part++) {
      ir_value *low = ir_cast(b, IR_U64, ir_cast(b, IR_U32, part ? ir_binary(b, IR_SHR, bits, half) : bits));
      ir_value *place = word_place(data, args.items[1], word++);
      ir_store(b, args.items[0], IR_VALUES(place), ir_binary(b, IR_OR, state, low), IR_FRESH);
    }
  }
  return IR_NONE;
}

// (states, tile) -> state, members...
static ir_values call_peek(void *data, ir_builder *b, ir_values args) {
  const task *t = data;
  ir_value *half = ir_number(b, IR_U64, 32), *none = ir_number(b, IR_U64, 0), *state = NULL;
  ir_values members = {0};
  for (int i = 0, word = 0; i < t->neutrals.count; i++) {
    ir_value *bits = none;
    for (int part = 0; part < word_count(ir_slice(t->neutrals, i, i + 1)); part++) {
      ir_value *place = word_place(t, args.items[1], word++);
      ir_value *loaded = ir_load(b, args.items[0], IR_VALUES(place), IR_FRESH);
      ir_value *own = ir_binary(b, IR_SHR, loaded, half);
      state = state ? ir_select(b, ir_binary(b, IR_EQ, state, own), state, none) : own;
      bits = ir_binary(b, IR_OR, bits,
                       part ? ir_binary(b, IR_SHL, loaded, half) : ir_cast(b, IR_U64, ir_cast(b, IR_U32, loaded)));
    }
    ir_type type = t->neutrals.items[i]->type;
    PUSH(b->job, members,
         ir_is_float(type) ? ir_bitcast(b, type, ir_cast(b, ir_bits_type(type), bits)) : ir_cast(b, type, bits));
  }
  return ir_join(b->job, IR_VALUES(ir_cast(b, IR_I64, state ? state : none)), members);
}

// What a reduction and a scan are both given.
#define MONOID                                                                                                         \
  AS(neutral, ELEMENTS(t->neutrals)), AS(cost, NUMBER(task_cost(t))), AS(term, FUNCTION(call_body)),                   \
      AS(op, FUNCTION(call_operator)), AS(words, NUMBER(word_count(t->neutrals))),                                     \
      AS(publish, FUNCTION(call_publish)), AS(peek, FUNCTION(call_peek))

static bool needs_exact_order(const task *t) { return t->target->exact && has_float(t->neutrals); }

static ir_values call_exact(task *t, const char *function) {
  return CALL(is_inner(t) ? "serial" : "exact", function, VALUE(element_count(t)), ELEMENTS(t->neutrals),
              FUNCTION(call_body), FUNCTION(call_operator));
}

ir_values build_reduce(task *t) {
  ir_builder *b = t->r->b;
  ir_values results = {0};
  int rank = t->space.count;
  task_allocate(t);
  if (!is_inner(t) && t->target->gpu && reduces_along_rows(t->node)) t->stored = store_yields(t);
  if (needs_exact_order(t))
    results = call_exact(t, "exact_reduce");
  else if (is_flat(t->s->uses, t->node) || t->stored.count || !commutes(t->node))
    results = CALL(device_file(t), "flat_reduce", AS(n, VALUE(element_count(t))), AS(start, ELEMENTS(t->outputs)),
                   AS(commutes, TRUTH(commutes(t->node))), MONOID);
  else
    results = CALL(device_file(t), "grid_reduce", AS(h, VALUE(ir_product(b, ir_slice(t->space, 0, rank - 1)))),
                   AS(w, VALUE(t->space.items[rank - 1])), AS(start, ELEMENTS(t->outputs)), MONOID);
  results = ir_join(b->job, results, IR_NONE);
  for (int i = 0; i < t->neutrals.count && !is_inner(t); i++) {
    ir_value *cell = ir_reshape(b, results.items[i], IR_VALUES(ir_int(b, 1)));
    results.items[i] = ir_index(b, cell, IR_VALUES(ir_int(b, 0)));
  }
  return results;
}

static void store_if_costly(task *t) {
  const ir_region *body = t->node->regions[0];
  if (!is_inner(t) && (region_cost(body) > REPEATABLE_COST || ir_contains(body, is_pinned)))
    t->stored = store_yields(t);
}

ir_values build_scan(task *t) {
  if (needs_exact_order(t)) return call_exact(t, "exact_prefix");
  if (is_inner(t))
    return CALL("serial", "prefix", VALUE(element_count(t)), ELEMENTS(t->neutrals), FUNCTION(call_body),
                FUNCTION(call_operator));
  store_if_costly(t);
  return CALL(device_file(t), "prefix", AS(n, VALUE(element_count(t))), MONOID);
}

// The kept elements are the start of a longer array.
ir_values build_filter(task *t) {
  ir_builder *b = t->r->b;
  ir_values sample = ir_zeros_like(b, ir_rest(ir_live_members(t->r, t->node->results, t->node->results), 1));
  store_if_costly(t);
  ir_values results = is_inner(t)
                          ? CALL("serial", "compact", VALUE(element_count(t)), ELEMENTS(sample), FUNCTION(call_body))
                          : CALL(device_file(t), "compact", VALUE(element_count(t)), ELEMENTS(sample),
                                 NUMBER(task_cost(t)), FUNCTION(call_body));
  results = ir_join(b->job, results, IR_NONE);
  if (!is_inner(t)) results.items[0] = ir_index(b, results.items[0], IR_VALUES(ir_int(b, 0)));
  for (int i = 1; i < results.count; i++) results.items[i] = ir_reshape(b, results.items[i], ir_slice(results, 0, 1));
  return results;
}

ir_values build_histogram(task *t) {
  ir_value *bins = ir_get(t->r, ir_arg(t->node, t->space.count));
  ir_operand key = function_operand(t, call_body, true);
  return is_inner(t)
             ? CALL("serial", "count_keys", VALUE(element_count(t)), VALUE(bins), key)
             : CALL(device_file(t), "count_keys", VALUE(element_count(t)), VALUE(bins), NUMBER(task_cost(t)), key);
}
