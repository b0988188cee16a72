// Hashes a function's results and effects, whatever the order and the numbers of its nodes.
#include <math.h>

#include "base/hash.h"
#include "ir/rewrite.h"
#include "synth/synth.h"

typedef struct hasher {
  uint64_t *values; // by id
  bool *is_size;    // of an array
  likeness kind;
} hasher;

static uint64_t mix_values(const hasher *h, uint64_t hash, ir_values values) {
  for (int i = 0; i < values.count; i++)
    if (h->kind < LIKE_ELEMENTS || !h->is_size[values.items[i]->id])
      hash = hash_mix(hash_mix(hash, values.items[i]->type), h->values[values.items[i]->id]);
  return hash;
}

// Sums and products of hashes obey the laws that those of numbers do.
static bool hash_arithmetic(const hasher *h, const ir_node *node, uint64_t *hash) {
  if (node->op == IR_CONST) {
    ir_type type = ir_result(node, 0)->type;
    double number = ir_is_float(type) ? ir_word_float(type, node->attr.word) : 0;
    *hash = ir_is_float(type) ? (uint64_t)(int64_t)fmax(-0x1p53, fmin(number, 0x1p53)) : node->attr.word.u;
    return number == floor(number) && fabs(number) < 0x1p53;
  }
  if (node->op > IR_MUL && node->op != IR_NEG) return false;
  uint64_t a = h->values[ir_arg(node, 0)->id], b = h->values[ir_arg(node, node->args.count - 1)->id];
  *hash = node->op == IR_ADD ? a + b : node->op == IR_SUB ? a - b : node->op == IR_MUL ? a * b : -a;
  return true;
}

static void mark_sizes(const hasher *h, ir_values values) {
  for (int i = 0; i < values.count; i++)
    for (int axis = 0; axis < values.items[i]->rank; axis++)
      h->is_size[values.items[i]->sizes[axis]->id] = !ir_is_const(values.items[i]->sizes[axis]);
}

static uint64_t hash_region(const hasher *h, const ir_region *region) {
  mark_sizes(h, region->params);
  uint64_t effects = 0;
  for (int i = 0; i < region->params.count; i++)
    h->values[region->params.items[i]->id] = hash_mix(hash_mix(1, (uint64_t)region->depth), (uint64_t)i);
  IR_EACH_NODE(node, region) {
    uint64_t hash = 0;
    mark_sizes(h, node->results);
    if (h->kind >= LIKE_BY_ALGEBRA && hash_arithmetic(h, node, &hash)) {
      h->values[ir_result(node, 0)->id] = hash;
      continue;
    }
    hash = mix_values(h, hash_mix(hash_mix(node->op, node->attr.word.u), (uint64_t)node->attr.kind), node->args);
    for (int i = 0; i < 2 && node->regions[i]; i++) hash = hash_mix(hash, hash_region(h, node->regions[i]));
    for (int i = 0; i < node->results.count; i++)
      h->values[ir_result(node, i)->id] = hash_mix(hash_mix(hash, ir_result(node, i)->type), (uint64_t)i);
    // Fillings also differ in their checks; a rewriting may drop those of an argument that is not used.
    if (ir_node_contains(node, ir_has_effect) || (node->op == IR_CHECK && h->kind == LIKE_EXACTLY))
      effects = hash_mix(effects, hash);
  }
  return mix_values(h, effects, region->yields);
}

uint64_t fingerprint(job *j, const char *path, const lang_callee *callee, likeness kind) {
  uint64_t hash = 0;
  bool has_ranks = subject_has_ranks(j, callee);
  for (int ranks = has_ranks; ranks <= (has_ranks ? MOST_RANKS : 0); ranks++) {
    subject built = subject_build(j, path, callee, ranks);
    const ir_function *functions[2] = {built.own.ir, built.spec.ir};
    for (int i = 0; i < 2 && functions[i]; i++) {
      hasher h = {NEW_ARRAY(j, uint64_t, functions[i]->value_count), NEW_ARRAY(j, bool, functions[i]->value_count),
                  kind};
      hash = hash_mix(hash, hash_region(&h, functions[i]->body));
    }
  }
  return hash;
}
