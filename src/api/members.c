// Puts tuples, structs and arrays of them together and takes them apart, by regrouping their futures.
#include <string.h>

#include "api/value.h"

static value *join_arguments(context *c, const type *joined) {
  value *made = value_new(c, joined);
  int leaf = 0;
  for (size_t i = 0; made && i < c->arg_count; i++)
    for (int k = 0; k < c->args[i]->type->leaf_count; k++) made->futures[leaf++] = future_share(c->args[i]->futures[k]);
  return made;
}

hone_value hone_tuple(hone_ctx *ctx, int count, const hone_value *members) {
  context *c = call_begin(ctx, count, members);
  if (!c) return call_failed();
  return call_end(c, join_arguments(c, type_tuple(c, c->args, count, false)));
}

// Whether the arguments, or their elements, are the members of `whole`.
static bool check_members(context *c, const hone_type *whole, bool of_elements) {
  if (!whole || type_of_public(whole)->owner != c || (whole->kind != HONE_STRUCT && whole->kind != HONE_TUPLE))
    return fail(&c->why, FAILURE_REFUSED, "the type is no struct or tuple of this context");
  if ((size_t)whole->count != c->arg_count)
    return fail(&c->why, FAILURE_REFUSED, "%s has %d members, but was given %zu", whole->name, whole->count,
                c->arg_count);
  for (int i = 0; i < whole->count; i++) {
    const type *given = of_elements ? type_element(c->args[i]->type) : c->args[i]->type;
    if (given != type_of_public(whole->members[i]))
      return fail(&c->why, FAILURE_REFUSED, "member %d of %s is %s, but was given %s", i, whole->name,
                  whole->members[i]->name, given->public.name);
  }
  return true;
}

hone_value hone_struct(hone_ctx *ctx, const hone_type *type, int count, const hone_value *members) {
  context *c = call_begin(ctx, count, members);
  if (!c) return call_failed();
  return call_end(c, check_members(c, type, false) ? join_arguments(c, type_of_public(type)) : NULL);
}

static bool have_one_shape(context *c) {
  if (!c->arg_count) return fail(&c->why, FAILURE_REFUSED, "hone_zip needs at least one array");
  for (size_t i = 0; i < c->arg_count; i++) {
    if (!value_expect_array(c, c->args[i], "hone_zip") || !value_measure(c, c->args[i])) return false;
    const future *first = c->args[0]->futures[0], *other = c->args[i]->futures[0];
    if (other->rank != first->rank || memcmp(other->sizes, first->sizes, (size_t)first->rank * sizeof(int64_t)) != 0)
      return fail(&c->why, FAILURE_REFUSED, "hone_zip needs arrays of one shape, but array %zu differs from array 0",
                  i);
  }
  return true;
}

hone_value hone_zip(hone_ctx *ctx, const hone_type *element, int count, const hone_value *arrays) {
  context *c = call_begin(ctx, count, arrays);
  if (!c) return call_failed();
  if (!have_one_shape(c) || (element && !check_members(c, element, true))) return call_end(c, NULL);
  const type *of = element ? type_of_public(element) : type_tuple(c, c->args, count, true);
  return call_end(c, join_arguments(c, type_array(c, of, c->args[0]->type->public.rank)));
}

// The tuple or struct that the value is, or is an array of.
static const type *compound_of(context *c, const value *whole) {
  if (!type_is_plain(whole->type)) return type_element(whole->type);
  fail(&c->why, FAILURE_REFUSED, "%s has no members", whole->type->public.name);
  return NULL;
}

static value *member_of(context *c, const value *whole, int index) {
  const type *compound = compound_of(c, whole);
  if (!compound) return NULL;
  if (index < 0 || index >= compound->public.count) {
    fail(&c->why, FAILURE_REFUSED, "%s has no member %d", compound->public.name, index);
    return NULL;
  }
  int first = 0;
  for (int i = 0; i < index; i++) first += type_member(compound, i)->leaf_count;
  value *member = value_of_futures(c, type_array(c, type_member(compound, index), whole->type->public.rank),
                                   whole->futures + first);
  if (member) member->site = whole->site;
  return member;
}

hone_value hone_member(hone_value whole, int index) {
  context *c = call_begin(NULL, 1, &whole);
  return c ? call_end(c, member_of(c, c->args[0], index)) : call_failed();
}

hone_value hone_field(hone_value whole, const char *name) {
  context *c = call_begin(NULL, 1, &whole);
  if (!c) return call_failed();
  const hone_type *compound = &type_element(c->args[0]->type)->public;
  for (int i = 0; name && compound->member_names && i < compound->count; i++)
    if (strcmp(compound->member_names[i], name) == 0) return call_end(c, member_of(c, c->args[0], i));
  fail(&c->why, FAILURE_REFUSED, "%s has no field `%s`", compound->name, name ? name : "(NULL)");
  return call_end(c, NULL);
}

int hone_unpack(hone_value whole, int count, hone_value *members) {
  context *c = call_begin(NULL, 1, &whole);
  int made = 0, status = error_status();
  if (c) {
    const type *compound = compound_of(c, c->args[0]);
    if (compound && compound->public.count != count)
      fail(&c->why, FAILURE_REFUSED, "%s has %d members, not %d", compound->public.name, compound->public.count, count);
    if (count && !members) fail(&c->why, FAILURE_REFUSED, "the place for the members is NULL");
    for (; members && made < count && !c->why.kind; made++)
      members[made] = handle_new(c, member_of(c, c->args[0], made));
    status = context_leave(c);
  }
  for (int i = 0; status != HONE_OK && members && i < count; i++) {
    if (i < made) hone_drop(members[i]);
    members[i] = call_failed();
  }
  return status;
}
