// BLAS level 1: checks the arguments and calls std/blas.hone.
#include "api/lazy/graph.h"

// `ranks` has a 0 for each scalar and a 1 for each vector.
static bool check_arguments(context *c, const char *name, const char *ranks) {
  const hone_type *first = &c->args[0]->type->public;
  for (size_t i = 0; i < c->arg_count; i++) {
    const type *given = c->args[i]->type;
    if (!type_is_plain(given) || !ir_is_float(given->lang.scalar) || given->public.rank != ranks[i] - '0')
      return fail(&c->why, FAILURE_REFUSED, "argument %zu of hone_%s must be an f32 or f64 %s, but is %s", i + 1, name,
                  ranks[i] == '0' ? "scalar" : "vector", given->public.name);
    if (given->public.dtype != first->dtype)
      return fail(&c->why, FAILURE_REFUSED, "hone_%s cannot mix %s with %s", name, first->name, given->public.name);
  }
  return true;
}

static hone_value call_blas(const char *name, const char *ranks, int count, const hone_value *values) {
  context *c = call_begin(NULL, count, values);
  if (!c) return call_failed();
  callee *called = check_arguments(c, name, ranks) ? callee_of_library(c, name) : NULL;
  return call_end(c, graph_call(c, called, c->args, count, (position){0}));
}

hone_value hone_scal(hone_value a, hone_value x) { return call_blas("scal", "01", 2, (hone_value[]){a, x}); }

hone_value hone_axpy(hone_value a, hone_value x, hone_value y) {
  return call_blas("axpy", "011", 3, (hone_value[]){a, x, y});
}

hone_value hone_dot(hone_value x, hone_value y) { return call_blas("dot", "11", 2, (hone_value[]){x, y}); }
hone_value hone_asum(hone_value x) { return call_blas("asum", "1", 1, &x); }
hone_value hone_nrm2(hone_value x) { return call_blas("nrm2", "1", 1, &x); }
hone_value hone_iamax(hone_value x) { return call_blas("iamax", "1", 1, &x); }

static hone_value handle_at(const hone_value *place) { return place ? *place : (hone_value){0}; }

static int replace_both(hone_value pair, hone_value *x, hone_value *y) {
  hone_value members[2];
  int status = hone_unpack(pair, 2, members);
  if (x) *x = members[0];
  if (y) *y = members[1];
  return status;
}

int hone_rot(hone_value *x, hone_value *y, hone_value c, hone_value s) {
  return replace_both(call_blas("rot", "1100", 4, (hone_value[]){handle_at(x), handle_at(y), c, s}), x, y);
}

int hone_swap(hone_value *x, hone_value *y) {
  return replace_both(call_blas("swap", "11", 2, (hone_value[]){handle_at(x), handle_at(y)}), x, y);
}
