// What the built-in derivatives share with the functions that have rules of their own.
#ifndef HONE_LANG_DERIVATIVES_H
#define HONE_LANG_DERIVATIVES_H

#include "lang/specialise.h"
#include "opt/derive/derive.h"

// It builds a function of the variables, and gives the leaves of its result. In reverse mode their cotangents follow.
typedef struct tracer {
  ir_values (*trace)(specialiser *s, const struct tracer *self, ir_values variables);
} tracer;

typedef struct derivative {
  ir_values results, derivatives;
} derivative;

// In forward mode if there are tangents. There is at least one variable.
derivative differentiate(specialiser *s, const tracer *t, ir_values variables, ir_values tangents);
// Whether it has any, or `only` those.
bool holds_floats(const lang_type *type, bool only);
// Whether it is data that holds a float.
bool has_derivative(const value *v);
// A complex cotangent, as users see it, is the conjugate of the pair of its parts' cotangents.
const value *conjugated(specialiser *s, const value *v);
// `v` with the type and the sizes of `like`, which are checked.
const value *shaped_like(specialiser *s, const value *v, const value *like, const char *what);

// rules.c
ir_values floats_of(specialiser *s, const value *v);
// A value like this one that holds the next of `floats`, and zeros for those that are NULL and for its other leaves.
const value *derivative_like(specialiser *s, const value *like, ir_values *floats);
// Calls what the function implements, or else its body, whatever rules it has.
const value *call_plainly(specialiser *s, const value *function, values args);
// Calls a rule on `args` and `y`, and gives the floats of its result. `seeds` are floats too.
ir_values call_rule(specialiser *s, const ast *rule, bool is_reverse, values args, const value *y, ir_values seeds);

#endif
