// Builds code that estimates, before a nest, how many turns a loop inside it can have. It is interval arithmetic in f64
// and ignores wrapping, so it serves to choose a schedule; bounds.h is for what must hold.
#ifndef HONE_ANALYSIS_ESTIMATES_H
#define HONE_ANALYSIS_ESTIMATES_H

#include "analysis/dependence.h"
#include "ir/rewrite.h"

typedef struct estimator {
  ir_rewriter *r; // its builder is before the nest, or inside it
  const dependences *dependences;
  const ir_node *nest;
  LIST(struct estimate) known;
  bool guesses; // what comes from the data counts as 0, so that `n - x[i]` is large and `x[i + 1] - x[i]` small
} estimator;

static inline estimator estimator_of(ir_rewriter *r, const dependences *d, const ir_node *nest) {
  return (estimator){r, d, nest, {0}, false};
}
// Whether the host has a value from before the nest without waiting for a device.
bool is_known_to_host(const dependences *d, const ir_value *value, const ir_node *nest);
// Of a loop or a parallel node: an f64, or NULL if it depends on the data.
ir_value *estimate_turns(estimator *e, const ir_node *node);
// A bool: whether the form is sure to lie between these. It is false if that depends on the data.
ir_value *estimate_within(estimator *e, affine form, int64_t low, int64_t high);
// The simple operations of a region, as an f64. A loop whose turns are not known counts as in region_cost.
ir_value *estimate_work(estimator *e, const ir_region *region);

#endif
