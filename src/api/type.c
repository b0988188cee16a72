// Interns types, and describes each for the public API and for the front end.
#include "api/type.h"

#include <string.h>

#include "api/value.h"

_Static_assert((int)HONE_BF16 == IR_BF16 && (int)HONE_U8 == IR_U8 && (int)HONE_STRUCT == LANG_STRUCT, "one numbering");
_Static_assert(HONE_MAX_RANK == IR_MAX_RANK, "one limit");

enum { DEEPEST = 200, MOST_LEAVES = 1 << 16 };

const char *hone_dtype_name(hone_dtype dtype) {
  return (unsigned)dtype <= HONE_BF16 ? ir_type_name((ir_type)dtype) : NULL;
}

size_t hone_dtype_size(hone_dtype dtype) {
  return (unsigned)dtype <= HONE_BF16 ? (size_t)ir_type_size((ir_type)dtype) : 0;
}

typedef struct request {
  context *context;
  const lang_type *from;
  const type *const *parts; // an array's element, or the members
  int count;
  const type *found;
} request;

static void list_leaves(job *j, type *t, const request *r) {
  int64_t count = t->lang.kind == LANG_SCALAR;
  for (int i = 0; i < r->count; i++) {
    count += r->parts[i]->leaf_count;
    if (r->parts[i]->depth >= t->depth) t->depth = r->parts[i]->depth + 1;
  }
  if (t->depth > DEEPEST || count > MOST_LEAVES)
    job_fail(j, FAILURE_REFUSED, (position){0}, "a value may nest %d deep and hold %d scalars and arrays, and no more",
             DEEPEST, MOST_LEAVES);
  leaf *leaves = NEW_ARRAY(j, leaf, count);
  if (t->lang.kind == LANG_SCALAR) leaves[t->leaf_count++] = (leaf){t->lang.scalar, 0};
  for (int i = 0; i < r->count; i++)
    for (int k = 0; k < r->parts[i]->leaf_count; k++)
      leaves[t->leaf_count++] = (leaf){r->parts[i]->leaves[k].type, r->parts[i]->leaves[k].rank + t->lang.rank};
  t->leaves = leaves;
}

static void copy_members(job *j, type *t, const request *r) {
  const lang_type **members = NEW_ARRAY(j, const lang_type *, r->count);
  const hone_type **public = NEW_ARRAY(j, const hone_type *, r->count);
  for (int i = 0; i < r->count; i++) {
    members[i] = &r->parts[i]->lang;
    public[i] = &r->parts[i]->public;
  }
  t->public.count = t->lang.count = r->count;
  t->lang.members = members;
  t->public.members = public;
  if (t->lang.kind != LANG_STRUCT) return;
  const char **names = NEW_ARRAY(j, const char *, r->count);
  for (int i = 0; i < r->count; i++) names[i] = job_format(j, "%s", r->from->member_names[i]);
  t->public.member_names = t->lang.member_names = names;
  t->lang.name = job_format(j, "%s", r->from->name);
}

static void make_type(job *j, void *data) {
  request *r = data;
  type *t = NEW(j, type);
  t->owner = r->context;
  t->lang.kind = r->from->kind;
  t->lang.is_vector = r->from->is_vector;
  if (t->lang.kind == LANG_SCALAR) {
    t->lang.scalar = r->from->scalar;
  } else if (t->lang.kind == LANG_ARRAY) {
    t->public.rank = t->lang.rank = r->from->rank;
    t->lang.scalar = r->parts[0]->lang.scalar;
    t->lang.element = &r->parts[0]->lang;
    t->public.element = &r->parts[0]->public;
  } else {
    copy_members(j, t, r);
  }
  list_leaves(j, t, r);
  t->public.kind = (hone_kind)t->lang.kind;
  t->public.dtype = (hone_dtype)t->lang.scalar;
  t->public.name = lang_type_text(j, &t->lang);
  r->found = t;
}

static void find_type(job *j, void *data) {
  request *r = data;
  const lang_type *from = r->from;
  int detail = from->kind == LANG_SCALAR ? (int)from->scalar : from->kind == LANG_ARRAY ? from->rank : r->count;
  text key = {.job = j};
  text_printf(&key, "%d %d %d ", (int)from->kind, detail, from->is_vector);
  if (r->count) text_append(&key, (const char *)r->parts, (size_t)r->count * sizeof *r->parts);
  for (int i = -1; from->kind == LANG_STRUCT && i < r->count; i++)
    text_printf(&key, "%s ", i < 0 ? from->name : from->member_names[i]);
  context *c = r->context;
  r->found = hash_table_find(&c->types, key.data, key.length);
  if (r->found) return;
  if (!job_run(&c->memory, j->why, make_type, r)) job_stop(j);
  if (hash_table_add(&c->types, key.data, key.length, (void *)r->found)) return;
  fail_memory(j->why);
  job_stop(j);
}

// `from` gives all but the parts.
static const type *compose(context *c, const lang_type *from, const type *const *parts, int count) {
  request r = {c, from, parts, count, NULL};
  // Most keys fit here, so that finding a type allocates nothing.
  max_align_t room[64] = {0};
  arena scratch = {.next = (char *)room, .left = sizeof room};
  bool found = job_run(&scratch, &c->why, find_type, &r);
  arena_free(&scratch);
  return found ? r.found : NULL;
}

const type *type_plain(context *c, ir_type scalar, int rank) {
  const type **known = &c->plain_types[scalar][rank];
  if (*known) return *known;
  const type *element = compose(c, &(lang_type){.kind = LANG_SCALAR, .scalar = scalar}, NULL, 0);
  *known = element && rank ? compose(c, &(lang_type){.kind = LANG_ARRAY, .rank = rank}, &element, 1) : element;
  return *known;
}

const type *type_array(context *c, const type *element, int rank) {
  if (!element || !rank) return element;
  if (element->lang.kind == LANG_SCALAR) return type_plain(c, element->lang.scalar, rank);
  return compose(c, &(lang_type){.kind = LANG_ARRAY, .rank = rank}, &element, 1);
}

static const type **new_parts(context *c, int count) {
  const type **parts = mem_alloc((size_t)count * sizeof *parts);
  if (!parts) fail_memory(&c->why);
  return parts;
}

const type *type_intern(context *c, const lang_type *from) {
  if (from->kind == LANG_SCALAR) return type_plain(c, from->scalar, 0);
  if (from->kind == LANG_ARRAY) return type_array(c, type_intern(c, from->element), from->rank);
  const type **parts = new_parts(c, from->count);
  if (!parts) return NULL;
  int count = 0;
  while (count < from->count && (parts[count] = type_intern(c, from->members[count]))) count++;
  const type *found = count == from->count ? compose(c, from, parts, count) : NULL;
  mem_free(parts);
  return found;
}

const type *type_tuple(context *c, value *const *members, int count, bool of_elements) {
  const type **parts = new_parts(c, count);
  if (!parts) return NULL;
  for (int i = 0; i < count; i++) parts[i] = of_elements ? type_element(members[i]->type) : members[i]->type;
  const type *found = compose(c, &(lang_type){.kind = LANG_TUPLE}, parts, count);
  mem_free(parts);
  return found;
}
