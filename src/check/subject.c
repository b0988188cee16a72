// Builds the IR of a function and its spec, from their declared types.
#include <string.h>

#include "check/inquiry.h"
#include "ir/rewrite.h"

ir_rewriter *subject_copier(ir_builder *into, const ir_function *from) {
  ir_rewriter *r = ir_rewriter_new(into, from);
  memset(r->live_value, true, (size_t)from->value_count);
  memset(r->live_node, true, (size_t)from->node_count);
  return r;
}

// `callee` on the parameters of `declared`.
static ir_function *specialise(job *j, const lang_callee *declared, const lang_callee *callee, lang_ranks *ranks,
                               int lanes, const more_params *more, const lang_value **params) {
  ir_builder *b = ir_begin(j);
  b->function->subgroup = lanes;
  *params = lang_declare_params(b, declared);
  if (more) more->declare(b, more->data);
  if (ranks && ranks->are_real) ranks->unknown_count = ir_param(b, b->function->body, IR_I64, IR_NONE);
  if (ranks) ranks->rank = ir_param(b, b->function->body, IR_I64, IR_NONE);
  return ir_finish(b, lang_apply_for_checker(b, callee, *params, lang_param_count(declared), ranks).leaves);
}

static checked_function with_admission(const lang_callee *callee, const ir_function *ir) {
  checked_function built = {.ir = ir};
  IR_EACH_NODE(node, ir->body) {
    if (lang_is_own_requires(callee, node)) built.admission = node;
  }
  return built;
}

static checked_function build(job *j, subject *s, const lang_callee *callee, int lanes, const more_params *more) {
  lang_ranks ranks = {.count = s->ranks};
  const ir_function *ir = specialise(j, s->callee, callee, s->ranks > 1 ? &ranks : NULL, lanes, more, &s->params);
  return with_admission(callee, s->ranks > 1 ? simulate_ranks(j, ir, s->ranks) : ir);
}

subject subject_build_for_any_ranks(job *j, const subject *simulated) {
  subject s = *simulated;
  s.ranks = ANY_RANKS;
  lang_ranks ranks = {.count = 1};
  if (s.spec_callee) specialise(j, s.callee, s.spec_callee, &ranks, s.lanes, NULL, &s.params);
  if (ranks.used) s.spec.ir = NULL;
  ranks = (lang_ranks){.count = 2, .are_real = true};
  s.own = with_admission(s.callee, specialise(j, s.callee, s.callee, &ranks, s.lanes, NULL, &s.params));
  return s;
}

subject subject_build(job *j, const char *path, const lang_callee *callee, int ranks) {
  return subject_build_with(j, path, callee, ranks, NULL);
}

static subject build_both(job *j, const char *path, const lang_callee *callee, int ranks, int lanes,
                          const more_params *more) {
  subject s = {.callee = callee, .spec_callee = lang_spec(j, callee), .path = path, .ranks = ranks, .lanes = lanes};
  if (s.spec_callee) s.spec = build(j, &s, s.spec_callee, lanes, more);
  s.own = build(j, &s, callee, lanes, more);
  return s;
}

subject subject_build_with(job *j, const char *path, const lang_callee *callee, int ranks, const more_params *more) {
  return build_both(j, path, callee, ranks, IR_USUAL_SUBGROUP, more);
}

subject subject_build_for_lanes(job *j, const char *path, const lang_callee *callee, int ranks, int lanes) {
  return build_both(j, path, callee, ranks, lanes, NULL);
}

static bool depends_on_lanes(const ir_node *node) { return node->op == IR_SUBGROUP_SIZE || ir_is_subgroup_op(node); }

bool subject_has_subgroups(job *j, const lang_callee *callee) {
  const lang_value *params = NULL;
  return ir_contains(specialise(j, callee, callee, &(lang_ranks){.count = 1}, 0, NULL, &params)->body,
                     depends_on_lanes);
}

bool subject_has_ranks(job *j, const lang_callee *callee) {
  lang_ranks ranks = {.count = 1};
  const lang_value *params = NULL;
  const lang_callee *spec = lang_spec(j, callee);
  specialise(j, callee, callee, &ranks, 0, NULL, &params);
  if (spec && !ranks.used) specialise(j, callee, spec, &ranks, 0, NULL, &params);
  return ranks.used;
}
