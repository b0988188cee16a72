// Finds a program's holes, copies its generators, and evaluates `hole`, `choose` and `minimize`.
#include <stdlib.h>
#include <string.h>

#include "lang/specialise.h"

enum { PLAIN_HOLE_END = 32, MOST_INSTANCES = 10000 };

static bool calls_form(const ast *e, const value *(*form)(specialiser *, const ast *)) {
  return e->kind == AST_CALL && e->a->builtin && e->a->builtin->form == form;
}

typedef struct finder {
  job *job;
  lang_sketch *sketch;
  const ast *owner;
  const lang_instance *instance;
} finder;

static void find_in(const finder *f, ast *e);

static void instantiate(const finder *f, ast *mention) {
  if (f->sketch->instances.count == MOST_INSTANCES)
    job_fail(f->job, FAILURE_REFUSED, mention->at, "generators are called from more than %d places", MOST_INSTANCES);
  ast *copy = parse_again(f->job, mention->target);
  copy->flags &= ~(unsigned)AST_GENERATOR;
  resolve_declaration(f->job, copy);
  lang_instance *instance = NEW(f->job, lang_instance);
  *instance = (lang_instance){mention, mention->target, copy, f->instance};
  PUSH(f->job, f->sketch->instances, instance);
  mention->target = copy;
  find_in(&(finder){f->job, f->sketch, copy, instance}, copy);
}

static void find_in(const finder *f, ast *e) {
  if (!e || e->sketch) return;
  if (e->kind == AST_NAME && e->meaning == MEANS_DECLARATION && e->target->flags & AST_GENERATOR) instantiate(f, e);
  if (calls_form(e, form_minimize)) {
    e->sketch = f->sketch;
    f->sketch->has_costs = true;
  }
  if (e->kind == AST_HOLE || calls_form(e, form_choose)) {
    e->sketch = f->sketch;
    e->slot = f->sketch->holes.count;
    // One that is never evaluated keeps this value.
    int64_t first = e->kind == AST_HOLE && e->a && e->a->a->kind == AST_INTEGER ? (int64_t)e->a->a->integer : 0;
    PUSH(f->job, f->sketch->holes, ((lang_hole){e, f->owner, f->instance, first, .least = first, .most = first}));
  }
  find_in(f, e->a);
  for (int i = 0; i < e->items.count; i++) find_in(f, e->items.items[i]);
  find_in(f, e->b);
  find_in(f, e->c);
}

void find_holes(job *j, lang_sketch *sketch, ast *declaration) {
  if (!(declaration->flags & AST_GENERATOR)) find_in(&(finder){j, sketch, declaration, NULL}, declaration);
}

// NULL while it is open.
static lang_hole *hole_of(specialiser *s, const ast *e) {
  if (!e->sketch || e->sketch->state == SKETCH_OPEN) {
    if (!s->checking)
      REFUSE(s, "%s",
             e->sketch ? "this program cannot run until its holes are filled in"
                       : "a generator's holes are filled only where a function of the program calls it");
    s->has_open_holes = true;
    return NULL;
  }
  lang_hole *hole = &e->sketch->holes.items[e->slot];
  if (e->sketch->state != SKETCH_FILLED) {
    hole->was_read = true;
    hole->matters |= !s->unchosen;
  }
  return hole;
}

static int64_t bound_of(specialiser *s, const ast *e) {
  ir_value *bound = coerce_integer(s, evaluate(s, e), "a hole's bound");
  if (!ir_is_const(bound)) REFUSE(s, "a hole's bounds must be constants");
  return ir_const_word(bound).i;
}

static void find_range(specialiser *s, const ast *e, lang_hole *hole) {
  hole->least = e->a ? bound_of(s, e->a->a) : 0;
  int64_t end = e->a ? bound_of(s, e->a->b) : PLAIN_HOLE_END;
  if (hole->least >= end) REFUSE(s, "this hole's range is empty");
  hole->most = end - 1;
  // Of all values, a divisor, a size or a narrow type is likeliest to take this.
  hole->value = hole->least > 1 ? hole->least : hole->most < 1 ? hole->most : 1;
  hole->has_range = true;
}

const value *evaluate_hole(specialiser *s, const ast *e) {
  lang_hole open = {0}, *hole = hole_of(s, e);
  // A generator's bounds may be its parameters, which only its callers know.
  if (!hole && s->in_generator) return loose_integer(s, 1);
  if (!hole) hole = &open;
  if (hole == &open || (!hole->has_range && e->sketch->state != SKETCH_FILLED)) find_range(s, e, hole);
  if (hole->unknown) {
    value *v = new_value(s, LOOSE_NUMBER, lang_scalar_type(IR_I64));
    v->unknown = hole->unknown;
    return v;
  }
  if (hole->value >= 0) return loose_integer(s, (uint64_t)hole->value);
  return apply_operator(s, IR_NEG, "-", VALUES(loose_integer(s, -(uint64_t)hole->value)));
}

lang_hole *lang_zero_factor(const ast *e) {
  if (e->kind == AST_OPERATOR && e->op == IR_MUL) {
    lang_hole *first = lang_zero_factor(e->items.items[0]);
    return first ? first : lang_zero_factor(e->items.items[1]);
  }
  if (e->kind != AST_HOLE || !e->sketch || e->sketch->state == SKETCH_OPEN) return NULL;
  lang_hole *hole = &e->sketch->holes.items[e->slot];
  return !hole->unknown && hole->value == 0 ? hole : NULL;
}

const value *without_zero_term(specialiser *s, const ast *e, const value *product) {
  lang_hole *hole = lang_zero_factor(e);
  if (!hole || is_loose(product) || !has_scalar_elements(product) || !ir_is_float(scalar_of(product))) return product;
  if (hole->node->sketch->state != SKETCH_FILLED) hole->scales_floats = true;
  ir_values sizes = product->kind == VALUE_ARRAY ? product->sizes : IR_NONE;
  if (sizes.count) open_indices(s, sizes.count);
  const value *zero = scalar_value(s, ir_number(s->b, scalar_of(product), 0));
  return sizes.count ? close_tabulate(s, sizes, zero) : zero;
}

// The choice whose type the others can take. Their branch is given to no IF.
static const value *model_choice(specialiser *s, const ast *call) {
  ir_open_branch(s->b);
  s->unchosen++;
  const value *model = evaluate(s, call->items.items[0]);
  for (int i = 1; i < call->items.count; i++) model = unify(s, model, evaluate(s, call->items.items[i]));
  s->unchosen--;
  ir_close(s->b, IR_NONE);
  return model;
}

static const value *known_choice(specialiser *s, const ast *call, lang_hole *hole) {
  const value *chosen = evaluate(s, call->items.items[hole->value]);
  const char *cast = NULL;
  const value *model = is_loose(chosen) || call->sketch->state == SKETCH_EXPLORING ? model_choice(s, call) : chosen;
  if (is_loose(chosen) && has_scalar_elements(chosen) && has_scalar_elements(model)) {
    if (!is_loose(model)) {
      cast = ir_type_name(scalar_of(model));
      chosen = settle(s, chosen, element_type(model->type));
    } else if (ir_is_float(scalar_of(model)) && !ir_is_float(scalar_of(chosen))) {
      cast = "";
      chosen = apply_operator(s, IR_MUL, "*", VALUES(chosen, loose_float(s, "1.0")));
    }
  }
  if (call->sketch->state != SKETCH_FILLED) hole->cast = cast;
  return chosen;
}

// The choices from `first` on, as a chain of `?:`.
static const value *unknown_choice(specialiser *s, const ast *call, ir_value *index, int first) {
  if (first == call->items.count - 1) return evaluate(s, call->items.items[first]);
  merger m = {.condition = ir_binary(s->b, IR_EQ, index, ir_int(s->b, first))};
  ir_value *outer = s->chosen;
  const value *sides[2];
  for (int side = 0; side < 2; side++) {
    ir_value *taken = side ? ir_unary(s->b, IR_NOT, m.condition) : m.condition;
    s->chosen = outer ? ir_binary(s->b, IR_AND, outer, taken) : taken;
    ir_open_branch(s->b);
    sides[side] = side ? unknown_choice(s, call, index, first + 1) : evaluate(s, call->items.items[first]);
    m.branches[side] = ir_close(s->b, IR_NONE);
  }
  s->chosen = outer;
  const value *merged = merge_values(s, &m, sides[0], sides[1], "the choices of `choose`");
  finish_merge(s, &m);
  return merged;
}

const value *form_choose(specialiser *s, const ast *call) {
  lang_hole *hole = hole_of(s, call);
  if (!hole) {
    const value *model = evaluate(s, call->items.items[0]);
    for (int i = 1; i < call->items.count; i++) model = unify(s, model, evaluate(s, call->items.items[i]));
    return model;
  }
  if (call->sketch->state != SKETCH_FILLED) {
    hole->most = call->items.count - 1;
    hole->has_range = true;
  }
  return hole->unknown ? unknown_choice(s, call, hole->unknown, 0) : known_choice(s, call, hole);
}

// It speaks only to the search. Inside a choice it counts only if that is taken.
const value *form_minimize(specialiser *s, const ast *call) {
  ir_value *cost = coerce_integer(s, evaluate(s, call->items.items[0]), "the argument of `minimize`");
  s->effects++;
  if (!call->sketch || call->sketch->state != SKETCH_COSTING || s->unchosen) return &no_value;
  cost = ir_cast(s->b, IR_I64, cost);
  if (s->chosen) cost = ir_select(s->b, s->chosen, cost, ir_int(s->b, 0));
  if (!s->costed) s->first_cost = call->sketch->costs.count;
  s->costed = call->sketch;
  PUSH(s->job, call->sketch->costs, ((lang_cost){call, cost}));
  return &no_value;
}

lang_sketch *lang_sketch_of(const lang_module *module) { return module->sketch; }
const lang_origin *lang_origin_of(const lang_module *module) { return module->origin; }

position lang_hole_site(const lang_hole *hole) {
  const ast *site = hole->node;
  for (const lang_instance *in = hole->instance; in; in = in->parent) site = in->mention;
  return site->at;
}

const char *lang_answer(job *j, const lang_sketch *sketch) {
  text answer = {.job = j};
  for (int i = 0; i < sketch->holes.count; i++)
    text_printf(&answer, "%s%lld", i ? " " : "", (long long)sketch->holes.items[i].value);
  return text_string(&answer);
}

bool lang_fill(job *j, const lang_module *module, const char *answer) {
  lang_sketch *sketch = module->sketch;
  const char *next = answer;
  for (int i = 0; i < sketch->holes.count; i++) {
    lang_hole *hole = &sketch->holes.items[i];
    char *end = NULL;
    hole->value = strtoll(next, &end, 10);
    hole->unknown = NULL;
    if (end == next || (hole->node->kind == AST_CALL && (uint64_t)hole->value >= (uint64_t)hole->node->items.count))
      return false;
    next = end;
  }
  if (!lang_restrict(j, module, next)) return false;
  sketch->state = SKETCH_FILLED;
  module->origin->answer = job_string(j, answer, strlen(answer));
  return true;
}

typedef LIST(const ast *) declarations;

static bool has(const declarations *all, const ast *declaration) {
  for (int i = 0; i < all->count; i++)
    if (all->items[i] == declaration) return true;
  return false;
}

// Adds the declaration, and all that it mentions.
static void gather_uses(job *j, const ast *declaration, declarations *all) {
  if (has(all, declaration)) return;
  PUSH(j, *all, declaration);
  for (int i = 0; i < declaration->code->uses.count; i++) gather_uses(j, declaration->code->uses.items[i]->target, all);
}

bool *lang_holes_reached(job *j, const lang_sketch *sketch, const lang_callee *callee) {
  declarations used = {0};
  gather_uses(j, callee->code, &used);
  if (callee->code->code->spec) gather_uses(j, callee->code->code->spec->target, &used);
  bool *reached = NEW_ARRAY(j, bool, sketch->holes.count), any = false;
  for (int i = 0; i < sketch->holes.count; i++) any |= reached[i] = has(&used, sketch->holes.items[i].owner);
  return any ? reached : NULL;
}

bool lang_reaches_spmd(job *j, const lang_callee *callee) {
  declarations all = {0};
  gather_uses(j, callee->expression ? callee->expression : callee->code, &all);
  for (int i = 0; i < all.count; i++)
    if (all.items[i]->flags & AST_SPMD) return true;
  return false;
}

bool lang_uses(job *j, const lang_callee *user, const lang_callee *used) {
  declarations all = {0};
  gather_uses(j, user->code, &all);
  return user->code != used->code && has(&all, used->code);
}

lang_callees lang_all_functions(job *j, const lang_module *module) {
  LIST(const lang_module *) modules = {0};
  lang_callees all = {0};
  PUSH(j, modules, module);
  for (int next = 0; next < modules.count; next++) {
    const lang_module *from = modules.items[next];
    for (int i = 0; i < lang_function_count(from); i++) PUSH(j, all, lang_function(j, from, i));
    for (int i = 0; i < from->imports.count; i++) {
      bool is_new = !from->imports.items[i]->is_std;
      for (int k = 0; k < modules.count; k++) is_new &= modules.items[k] != from->imports.items[i];
      if (is_new) PUSH(j, modules, from->imports.items[i]);
    }
  }
  return all;
}
