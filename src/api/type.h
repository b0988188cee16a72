// The types of a context's values. Equal types are one record. Calls give NULL, with `c->why` set, when they fail.
#ifndef HONE_API_TYPE_H
#define HONE_API_TYPE_H

#include "api/context.h"

typedef struct leaf {
  ir_type type;
  int rank;
} leaf;

typedef struct type {
  hone_type public;
  lang_type lang;
  const context *owner;
  int depth, leaf_count;
  const leaf *leaves;
} type;

static inline const type *type_of_public(const hone_type *public) { return (const type *)public; }
static inline const type *type_member(const type *t, int index) { return type_of_public(t->public.members[index]); }
// An array's element; any other type itself.
static inline const type *type_element(const type *t) {
  return t->public.element ? type_of_public(t->public.element) : t;
}
// Whether it is a scalar or an array of scalars.
static inline bool type_is_plain(const type *t) { return type_element(t)->public.kind == HONE_SCALAR; }

const type *type_intern(context *c, const lang_type *from);
// A scalar at rank 0, else an array of them.
const type *type_plain(context *c, ir_type scalar, int rank);
// `element` itself at rank 0.
const type *type_array(context *c, const type *element, int rank);
// The tuple of the values' types, or of their elements' types.
const type *type_tuple(context *c, value *const *members, int count, bool of_elements);

#endif
