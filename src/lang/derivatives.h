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
// Whether it is data that holds a float.
bool has_derivative(const value *v);
// A complex cotangent, as users see it, is the conjugate of the pair of its parts' cotangents.
const value *conjugated(specialiser *s, const value *v);
// `v` with the type and the sizes of `like`, which are checked.
const value *shaped_like(specialiser *s, const value *v, const value *like, const char *what);

#endif
