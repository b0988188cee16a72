// Tables a long chain of steps on a loop's integer, if each bit of the outcome is an exclusive or of bits that go in.
// The outcome is then the exclusive or of what each byte gives alone, and those lookups do not wait for one another.
//
//   for bit in 0..8 { crc = crc & 1 != 0 ? (crc >> 1) ^ 0x8408 : crc >> 1; }
//   crc = table[crc & 255] ^ (crc >> 8);
#include <string.h>

#include "analysis/traits.h"
#include "opt/normalise/loops.h"

enum { MOST_BYTES = 16, MOST_NODES = 512, LEAST_DEPTH = 16, BYTE_VALUES = 256 };

// A value that is affine in the bits of the sources: where all are zero, and then where just one is set.
typedef struct samples {
  ir_word at[1 + 8 * MOST_BYTES];
  int depth; // of the steps that lead to it
} samples;

typedef struct bit_chain {
  job *job;
  const ir_node *loop;
  ir_values sources, values;
  LIST(samples *) of_value;
  int bits;
} bit_chain;

static uint64_t change(const samples *s, int bit) { return s->at[1 + bit].u ^ s->at[0].u; }

// How many values the exclusive or of the two can have: 1, 2, or 3 for more. `other` may be NULL.
static int count_values(const bit_chain *c, const samples *s, const samples *other) {
  uint64_t seen = 0;
  for (int bit = 0; bit < c->bits; bit++) {
    uint64_t own = change(s, bit) ^ (other ? change(other, bit) : 0);
    if (own && seen && own != seen) return 3;
    seen |= own;
  }
  return seen ? 2 : 1;
}

// The bits that may be set.
static uint64_t reach(const bit_chain *c, const samples *s) {
  uint64_t all = s->at[0].u;
  for (int bit = 0; bit < c->bits; bit++) all |= change(s, bit);
  return all;
}

static bool is_affine(const bit_chain *c, const ir_node *node, samples *const *args) {
  int varying = 0, last = node->args.count - 1, own = 0;
  for (int i = 0; i <= last; i++) {
    if (count_values(c, args[i], NULL) == 1) continue;
    varying++;
    own = i;
  }
  // So is any function of one bit.
  if (varying <= 1 && count_values(c, args[own], NULL) <= 2) return true;
  switch (node->op) {
  case IR_XOR:
  case IR_NOT: return true;
  case IR_CAST: return ir_result(node, 0)->type != IR_BOOL;
  case IR_AND: return varying == 1;
  case IR_OR: return varying == 1 || !(reach(c, args[0]) & reach(c, args[last]));
  case IR_SHL:
  case IR_SHR: return varying == 1 && !own;
  case IR_EQ:
  case IR_NE: return count_values(c, args[0], args[last]) <= 2;
  case IR_SELECT: return last == 2 && count_values(c, args[1], args[2]) == 1;
  default: return false;
  }
}

static samples *sample_source(bit_chain *c, ir_value *value) {
  int width = 8 * ir_type_size(value->type);
  if (value->type == IR_BOOL || c->bits + width > 8 * MOST_BYTES) return NULL;
  samples *s = NEW(c->job, samples);
  for (int bit = 0; bit < width; bit++) s->at[1 + c->bits + bit] = ir_word_of_bits(value->type, (uint64_t)1 << bit);
  c->bits += width;
  PUSH(c->job, c->sources, value);
  return s;
}

static samples *sample(bit_chain *c, ir_value *value, int depth);

static samples *sample_operation(bit_chain *c, const ir_node *node, int depth) {
  samples *args[3] = {NULL};
  for (int i = 0; i < node->args.count; i++) {
    args[i] = sample(c, ir_arg(node, i), depth + 1);
    if (!args[i]) return NULL;
  }
  if (node->op != IR_CONST && (!args[0] || !is_affine(c, node, args))) return NULL;
  samples *s = NEW(c->job, samples);
  for (size_t k = 0; k < COUNT_OF(s->at); k++) {
    ir_word words[3] = {{0}};
    for (int i = 0; i < node->args.count; i++) words[i] = args[i]->at[k];
    s->at[k] = node->op == IR_CONST
                   ? node->attr.word
                   : ir_eval(node->op, ir_result(node, 0)->type, ir_arg(node, node->args.count - 1)->type, words);
  }
  for (int i = 0; i < node->args.count; i++) s->depth = args[i]->depth >= s->depth ? args[i]->depth + 1 : s->depth;
  return s;
}

// NULL unless it is affine.
static samples *sample(bit_chain *c, ir_value *value, int depth) {
  int known = ir_find(c->values, value);
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each known value has its samples
  if (known >= 0) return c->of_value.items[known];
  if (ir_is_float(value->type) || c->values.count + depth >= MOST_NODES) return NULL;
  const ir_node *node = value->node;
  bool is_step = node && ir_is_scalar_op(node->op) && value->region == c->loop->regions[0] && !may_trap(node) &&
                 !has_float(node->args) && node->op != IR_ADD;
  samples *s = is_step || ir_is_const(value) ? sample_operation(c, node, depth) : sample_source(c, value);
  if (!s) return NULL;
  PUSH(c->job, c->values, value);
  PUSH(c->job, c->of_value, s);
  return s;
}

// What that byte of a source changes, or NULL for nothing. `first` is the number of the byte's first bit among all.
static ir_value *look_up(ir_builder *b, ir_type type, const samples *s, int first, ir_value *source, int byte) {
  ir_values table = ir_list(b->job, BYTE_VALUES);
  uint64_t any = 0;
  for (int entry = 0; entry < BYTE_VALUES; entry++) {
    uint64_t word = 0;
    for (int bit = 0; bit < 8; bit++) word ^= entry >> bit & 1 ? change(s, first + bit) : 0;
    any |= word;
    PUSH(b->job, table, ir_const(b, type, ir_word_of_bits(type, word)));
  }
  if (!any) return NULL;
  ir_value *bits = ir_cast(b, IR_U8, ir_binary(b, IR_SHR, source, ir_number(b, source->type, (int64_t)8 * byte)));
  return ir_index(b, ir_literal(b, type, table), IR_VALUES(ir_cast(b, IR_I64, bits)));
}

// Most of a source is usually just shifted by a byte, which needs no table. Gives that part, and takes it out of the
// samples; or NULL.
static ir_value *take_out_shift(ir_builder *b, samples *s, int first, ir_value *source) {
  int width = 8 * ir_type_size(source->type);
  for (int side = 0; side < 2; side++) {
    ir_op op = side ? IR_SHL : IR_SHR;
    samples rest = *s;
    int cleared = 0;
    for (int bit = 0; bit < width; bit++) {
      ir_word operands[3] = {ir_word_of_bits(source->type, (uint64_t)1 << bit), {.u = 8}};
      rest.at[1 + first + bit].u ^= ir_eval(op, source->type, source->type, operands).u;
      cleared += !change(&rest, first + bit) - !change(s, first + bit);
    }
    if (cleared < 8) continue;
    *s = rest;
    return ir_binary(b, op, source, ir_number(b, source->type, 8));
  }
  return NULL;
}

static ir_value *look_up_all(ir_rewriter *r, const bit_chain *c, samples *s, ir_type type) {
  ir_builder *b = r->b;
  ir_values parts = {0};
  PUSH(b->job, parts, ir_const(b, type, s->at[0]));
  for (int i = 0, first = 0; i < c->sources.count; i++) {
    ir_value *source = ir_get(r, c->sources.items[i]);
    ir_value *shifted = source->type == type ? take_out_shift(b, s, first, source) : NULL;
    if (shifted) PUSH(b->job, parts, shifted);
    for (int byte = 0; byte < ir_type_size(source->type); byte++, first += 8) {
      ir_value *part = look_up(b, type, s, first, source, byte);
      if (part) PUSH(b->job, parts, part);
    }
  }
  // In a tree, since the next turn waits for it.
  for (int at = 0; at + 1 < parts.count; at += 2) {
    ir_value *both = ir_binary(b, IR_XOR, parts.items[at], parts.items[at + 1]);
    PUSH(b->job, parts, both);
  }
  return parts.items[parts.count - 1];
}

// Only in a kernel of one thread: elsewhere the steps may run in SIMD lanes. By now short loops there are unrolled.
static bool is_in_serial_loop(const ir_node *node) {
  const ir_node *loop = node->parent->owner, *around = loop;
  while (around && !is_launch(around) && !is_parallel(around)) around = around->parent->owner;
  return around && loop->op == IR_FOR && !(loop->attr.flags & (IR_LIBRARY | IR_LANES)) && around->attr.schedule &&
         strcmp(around->attr.schedule, "serial") == 0;
}

static bool is_short(ir_rewriter *r, const ir_node *loop) {
  estimator about = estimator_of(r, r->data, outermost_loop(loop));
  ir_value *turns = estimate_turns(&about, loop);
  return turns && surely(r->b, ir_binary(r->b, IR_LT, turns, ir_number(r->b, IR_F64, BYTE_VALUES)));
}

static bool table_node(ir_rewriter *r, const ir_node *node) {
  const ir_node *loop = node->parent->owner;
  if (!ir_is_scalar_op(node->op) || !is_in_serial_loop(node) || !ir_is_integer(ir_result(node, 0)->type) ||
      ir_find(ir_nexts(loop), ir_result(node, 0)) < 0)
    return false;
  bit_chain c = {.job = r->b->job, .loop = loop};
  samples *s = sample(&c, ir_result(node, 0), 0);
  if (!s || s->depth < LEAST_DEPTH || s->depth < c.bits / 4 || is_short(r, loop)) return false;
  ir_bind(r, ir_result(node, 0), look_up_all(r, &c, s, ir_result(node, 0)->type));
  return true;
}

static bool shifts_bits(const ir_node *node) {
  return (node->op == IR_SHL || node->op == IR_SHR) && is_in_serial_loop(node);
}

const ir_function *tabulate_bits(const optimiser *o, const ir_function *function) {
  if (o->target->gpu || !ir_contains(function->body, shifts_bits)) return function;
  function = opt_transform(o, function, table_node, dependences_new(o->job, function));
  return ir_transform(o->job, function, NULL, NULL);
}
