// Parses each call's source once, and specialises it once for each list of argument types.
#include "api/callee.h"

#include <string.h>

#include "api/distributed.h"
#include "api/lazy/batch.h"
#include "api/lazy/shape_eval.h"
#include "ir/collective.h"
#include "ir/oracle.h"
#include "ir/rewrite.h"
#include "ranks/ranks.h"

static lang_value build_plain_call(ir_builder *b, const callee *called, const lang_value *args, int count) {
  return lang_apply(b, called->parsed, args, count);
}

enum { MOST_LAMBDAS = 1024 };

static const char name_letters[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

typedef struct parsing {
  const lang_module *module;
  const char *source;
  bool parse, traps_nan;
  callee *made;
} parsing;

static void parse_callee(job *j, void *data) {
  parsing *p = data;
  p->made = NEW(j, callee);
  p->made->source = job_format(j, "%s", p->source);
  p->made->is_lambda = p->source[strspn(p->source, name_letters)] != '\0';
  p->made->name = p->made->is_lambda ? "lambda" : p->made->source;
  if (p->parse) p->made->parsed = lang_parse_callee(j, p->module, p->made->source);
  p->made->may_recurse = p->parse && lang_may_recurse(p->made->parsed);
  if (p->parse && p->traps_nan) p->made->parsed = lang_trapping_nan(j, p->made->parsed);
}

static void free_callee(void *item) { kept_free(((callee *)item)->memory); }

static bool free_if_idle(void *item) {
  const callee *called = item;
  bool is_idle = called->is_lambda && !called->users;
  if (is_idle) free_callee(item);
  return is_idle;
}

// Programs are known by their routines' addresses, and hold places in their sources.
static void forget_lambdas(context *c) {
  batch_forget_programs(c);
  distributed_forget_programs(c);
  hash_table_remove_if(&c->callees, free_if_idle);
  c->lambdas = 0;
}

void callees_free(context *c) {
  hash_table_clear(&c->names, NULL);
  hash_table_clear(&c->callees, free_callee);
}

// A function stays compiled when more source is loaded, so it is known by its place. It takes over `made`.
static callee *keep_function(context *c, callee *made, size_t key_length, char form) {
  position at = lang_callee_position(made->parsed);
  const uintptr_t place[] = {(uintptr_t)at.file, (uintptr_t)at.line, (uintptr_t)at.column, (uintptr_t)form,
                             c->traps_nan};
  callee *known = hash_table_find(&c->callees, place, sizeof place);
  if (!known && hash_table_add(&c->callees, place, sizeof place, made))
    known = made;
  else
    free_callee(made);
  if (known && hash_table_add(&c->names, c->key, key_length, known)) return known;
  fail_memory(&c->why);
  return NULL;
}

static callee *find(context *c, const lang_module *module, const char *source, char form, bool parse,
                    callee_builder *build) {
  if (!source) {
    fail(&c->why, FAILURE_REFUSED, "the source to call is NULL");
    return NULL;
  }
  size_t head = sizeof module + 2, length = strlen(source);
  if (!grow_array(&c->key, &c->key_capacity, head + length + 1, 1)) {
    fail_memory(&c->why);
    return NULL;
  }
  memcpy(c->key, &module, sizeof module);
  c->key[head - 2] = (char)c->traps_nan;
  c->key[head - 1] = form;
  memcpy(c->key + head, source, length + 1);
  callee *known = hash_table_find(&c->names, c->key, head + length);
  if (!known) known = hash_table_find(&c->callees, c->key, head + length);
  if (known) return known;
  parsing p = {module, source, parse, c->traps_nan, NULL};
  struct kept_arena *memory = NULL;
  if (!kept_job(&memory, &c->why, parse_callee, &p)) return NULL;
  p.made->memory = memory;
  p.made->build = build;
  if (parse && !p.made->is_lambda && lang_is_function(p.made->parsed))
    return keep_function(c, p.made, head + length, form);
  if (p.made->is_lambda && ++c->lambdas > MOST_LAMBDAS) forget_lambdas(c);
  if (hash_table_add(&c->callees, c->key, head + length, p.made)) return p.made;
  free_callee(p.made);
  fail_memory(&c->why);
  return NULL;
}

callee *callee_find(context *c, const char *source) { return find(c, c->module, source, 0, true, build_plain_call); }

callee *callee_find_form(context *c, const char *source, char form, bool parse, callee_builder *build) {
  return find(c, c->module, source, form, parse, build);
}

static void load_library(job *j, void *data) {
  *(const lang_module **)data = lang_load_text(j, "<library>", "import \"std:blas\";", NULL);
}

callee *callee_of_library(context *c, const char *source) {
  if (!c->library && !context_job(c, load_library, &c->library)) return NULL;
  callee *found = find(c, c->library, source, 0, true, build_plain_call);
  if (found) found->is_internal = true;
  return found;
}

ir_value *declare_leaf(ir_builder *b, leaf kind) {
  ir_values sizes = {0};
  for (int axis = 0; axis < kind.rank; axis++) PUSH(b->job, sizes, ir_param(b, b->function->body, IR_I64, IR_NONE));
  return ir_param(b, b->function->body, kind.type, sizes);
}

static bool is_effect(const ir_node *node) {
  return node->op == IR_PRINT || (node->op == IR_CHECK && node->attr.kind == IR_CHECK_ASSERT);
}

static bool is_write(const ir_node *node) {
  return node->op == IR_UPDATE || node->op == IR_PUT || node->op == IR_SCATTER || node->op == IR_LAUNCH;
}

typedef struct specialising {
  context *context;
  callee *called;
  value *const *args;
  int count;
  routine *made;
} specialising;

static lang_value apply(ir_builder *b, const specialising *s, const lang_value *args, bool *is_spmd) {
  if (s->called->build != build_plain_call) return s->called->build(b, s->called, args, s->count);
  lang_ranks among = {.count = s->context->ranks ? s->context->ranks->count : 1, .are_real = true};
  if (among.count > 1) among.rank = ir_own_rank(b, among.count);
  lang_value result = lang_apply_on_rank(b, s->called->parsed, args, s->count, &among);
  *is_spmd = among.used || lang_is_spmd(s->called->parsed);
  return result;
}

// The words of a routine's parameters, as far as they are sizes and integers.
static void write_words(value *const *args, int count, ir_word *words) {
  for (int i = 0; i < count; i++)
    for (int k = 0; k < args[i]->type->leaf_count; k++) {
      const future *given = args[i]->futures[k];
      for (int axis = 0; axis < given->rank; axis++) words++->i = given->sizes[axis];
      *words++ = given->word;
    }
}

static bool learn_words(context *c, value *const *args, int count) {
  for (int i = 0; i < count; i++) {
    if (!value_measure(c, args[i])) return false;
    for (int k = 0; k < args[i]->type->leaf_count; k++) {
      future *given = args[i]->futures[k];
      if (given->rank || !ir_is_integer(given->type) || future_is_known(c, given)) continue;
      uint64_t bits = 0;
      if (!value_wait(c, args[i]) || !future_read(c, given, &bits)) return false;
      given->word = ir_word_load(given->type, &bits, 0);
    }
  }
  return true;
}

static void specialise(job *j, void *data) {
  specialising *s = data;
  routine *r = NEW(j, routine);
  r->callee = s->called;
  r->name = s->called->name;
  r->source = s->called->source;
  r->is_internal = s->called->is_internal;
  r->param_count = s->count;
  r->params = NEW_ARRAY(j, const type *, s->count);
  ir_builder *b = ir_begin(j);
  lang_value *args = NEW_ARRAY(j, lang_value, s->count);
  for (int i = 0; i < s->count; i++) {
    const type *t = r->params[i] = s->args[i]->type;
    args[i].type = &t->lang;
    for (int k = 0; k < t->leaf_count; k++) PUSH(j, args[i].leaves, declare_leaf(b, t->leaves[k]));
    r->input_count += t->leaf_count;
  }
  if (s->called->may_recurse) {
    ir_word *words = NEW_ARRAY(j, ir_word, b->function->body->params.count);
    write_words(s->args, s->count, words);
    b->oracle = ir_oracle_new(j, b->function, words);
  }
  lang_value result = apply(b, s, args, &r->is_spmd);
  if (b->oracle) r->guard = ir_oracle_guard(b->oracle);
  if (b->oracle) r->guard_words = NEW_ARRAY(j, ir_word, r->guard->value_count);
  r->function = ir_transform(j, ir_finish(b, result.leaves), NULL, NULL);
  r->result = type_intern(s->context, result.type);
  if (!r->result) job_stop(j);
  r->shapes = shape_eval_new(j, r->function);
  r->has_effects = ir_contains(r->function->body, is_effect);
  r->has_collectives = ir_contains(r->function->body, ir_is_collective);
  r->writes = ir_contains(r->function->body, is_write);
  s->made = r;
}

static bool takes(const routine *r, value *const *args, int count) {
  if (r->param_count != count) return false;
  for (int i = 0; i < count; i++)
    if (r->params[i] != args[i]->type) return false;
  if (r->guard) write_words(args, count, r->guard_words);
  return !r->guard || ir_guard_holds(r->guard, r->guard_words);
}

const routine *routine_find(context *c, callee *called, value *const *args, int count) {
  if (!called || (called->may_recurse && !learn_words(c, args, count))) return NULL;
  for (const routine *r = called->routines; r; r = r->next)
    if (takes(r, args, count)) return r;
  specialising s = {c, called, args, count, NULL};
  int64_t start = clock_now();
  if (!kept_job(&called->memory, &c->why, specialise, &s)) return NULL;
  profile_add_span(c->profile, ROW_COMPILE, called->name, start, 0);
  s.made->next = called->routines;
  called->routines = s.made;
  return s.made;
}
