// Gives every name its meaning and every variable its slot, and enforces the rules that need no types.
#include <string.h>

#include "base/hash.h"
#include "lang/ast.h"
#include "lang/map.h"

typedef enum local_kind { LOCAL_FIXED, LOCAL_PARAMETER, LOCAL_SIZE, LOCAL_VARIABLE, LOCAL_REFERENCE } local_kind;

typedef struct local {
  const ast *binding;
  local_kind kind;
  const ast *hidden; // the earlier binding of this name, or NULL
} local;

// One for the declaration, and one for each lambda or `fn` type that is open within it.
typedef struct scope {
  struct scope *outer;
  ast *owner;
  LIST(local) locals; // that of slot FIRST_SLOT + i
  ast_list loops;
  int subscripts;         // how many are open
  map bindings, captures; // by name; the latter holds a capture's use
  map changes;            // by loop and slot: its place among the loop's changes
} scope;

typedef struct resolver {
  job *job;
  ast *declaration;
  const lang_module *module;
  scope *scope;
} resolver;

#define REFUSE(r, node, ...) job_fail((r)->job, FAILURE_REFUSED, (node)->at, __VA_ARGS__)

static void resolve_expression(resolver *r, ast *e);
static void resolve_type(resolver *r, ast *type);
static void resolve_statement(resolver *r, ast *statement);

static int slots_in_use(const scope *in) { return FIRST_SLOT + in->locals.count; }

static uint64_t key_of(const char *name) { return hash_bytes(0, name, strlen(name)); }

static int find_local(const scope *in, const char *name) {
  const ast *binding = map_get(&in->bindings, key_of(name));
  return binding ? binding->slot : -1;
}

static void forget_locals(resolver *r, int kept) {
  for (scope *in = r->scope; in->locals.count > kept; in->locals.count--) {
    const local *last = &in->locals.items[in->locals.count - 1];
    map_set(r->job, &in->bindings, key_of(last->binding->name), last->hidden);
  }
}

static int find_named(ast_list list, const char *name) {
  for (int i = 0; i < list.count; i++)
    if (strcmp(list.items[i]->name, name) == 0) return i;
  return -1;
}

static void declare(resolver *r, ast *binding, local_kind kind) {
  scope *in = r->scope;
  binding->slot = slots_in_use(in);
  PUSH(r->job, in->locals, ((local){binding, kind, map_get(&in->bindings, key_of(binding->name))}));
  map_set(r->job, &in->bindings, key_of(binding->name), binding);
  if (slots_in_use(in) > in->owner->code->slot_count) in->owner->code->slot_count = slots_in_use(in);
}

static void refuse_repeats(resolver *r, ast_list bindings) {
  map seen = {0};
  for (int i = 0; i < bindings.count && bindings.count > 1; i++) {
    const ast *binding = bindings.items[i];
    if (strcmp(binding->name, "_") != 0 && map_get(&seen, key_of(binding->name)))
      REFUSE(r, binding, "`%s` is declared twice", binding->name);
    map_set(r->job, &seen, key_of(binding->name), binding);
  }
}

// A variable of an enclosing scope becomes a capture of each scope between.
static bool resolve_variable(resolver *r, scope *in, ast *name) {
  if (!in) return false;
  name->slot = find_local(in, name->name);
  if (name->slot >= 0) {
    name->meaning = MEANS_LOCAL;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the name was found among them
    name->target = in->locals.items[name->slot - FIRST_SLOT].binding;
    return true;
  }
  ast_list *captures = &in->owner->code->captures;
  const ast *earlier = map_get(&in->captures, key_of(name->name));
  if (earlier) {
    name->slot = earlier->slot;
  } else {
    ast outer = *name;
    if (!resolve_variable(r, in->outer, &outer)) return false;
    name->slot = captures->count;
    map_set(r->job, &in->captures, key_of(name->name), job_copy(r->job, name, 1, sizeof *name));
    PUSH(r->job, *captures, job_copy(r->job, &outer, 1, sizeof outer));
  }
  name->meaning = MEANS_CAPTURE;
  name->target = captures->items[name->slot]->target;
  return true;
}

static bool resolve_global(resolver *r, ast *name) {
  name->meaning = MEANS_TYPE_PARAMETER;
  name->slot = find_named(r->declaration->code->type_parameters, name->name);
  if (name->slot >= 0) return true;
  name->meaning = MEANS_DECLARATION;
  name->target = find_declaration(r->job, r->module, name->name, name->at);
  if (name->target) PUSH(r->job, r->declaration->code->uses, name);
  return name->target != NULL;
}

static void need_kernel(resolver *r, const ast *node, const char *what, bool in_lambdas_too) {
  if (r->module->is_internal) return;
  if (!is_kernel_code(r->declaration)) REFUSE(r, node, "`%s` can be used only in a kernel or a `kernel fn`", what);
  if (r->scope->outer && !in_lambdas_too) REFUSE(r, node, "`%s` cannot be used in a lambda", what);
}

static void resolve_name(resolver *r, ast *name, bool called) {
  if (strcmp(name->name, "_") == 0) REFUSE(r, name, "`_` has no value");
  if (resolve_variable(r, r->scope, name)) return;
  if (resolve_global(r, name)) {
    if (name->meaning == MEANS_DECLARATION && name->target->kind == AST_KERNEL)
      REFUSE(r, name, "`%s` is a kernel; run it with `launch`", name->name);
    if (name->meaning != MEANS_DECLARATION || !(name->target->flags & AST_IN_KERNEL)) return;
    need_kernel(r, name, name->name, false);
    if (!called) REFUSE(r, name, "`%s` can only be called, not passed around", name->name);
    return;
  }
  const builtin *known = find_builtin(name->name, r->module->is_std);
  const char *advice = known ? NULL : advice_on_name(name->name);
  if (!known) REFUSE(r, name, "unknown name `%s`%s%s", name->name, advice ? "; " : "", advice ? advice : "");
  if ((known->flags & BUILTIN_SUBSCRIPT) && !r->scope->subscripts)
    REFUSE(r, name, "`%s` has a meaning only between an array's brackets, outside any lambda", name->name);
  name->meaning = MEANS_BUILTIN;
  name->builtin = known;
  if (known->flags & BUILTIN_KERNEL) need_kernel(r, name, name->name, known->flags & BUILTIN_VALUE);
  if ((known->flags & BUILTIN_SPMD) && !(r->declaration->flags & AST_SPMD))
    REFUSE(r, name, "`%s` can be used only in an `spmd fn`", name->name);
  bool must_call = known->form || (known->flags & (BUILTIN_KERNEL | BUILTIN_VALUE)) == BUILTIN_KERNEL;
  if (must_call && !called) REFUSE(r, name, "`%s` can only be called, not passed around", name->name);
}

static void resolve_all(resolver *r, ast_list list, void (*resolve)(resolver *, ast *)) {
  for (int i = 0; i < list.count; i++) resolve(r, list.items[i]);
}

static void open_scope(resolver *r, scope *inner, ast *owner) {
  *inner = (scope){.outer = r->scope, .owner = owner};
  owner->code->slot_count = FIRST_SLOT;
  owner->code->type_parameter_count = r->declaration->code->type_parameters.count;
  r->scope = inner;
}

static void resolve_type(resolver *r, ast *type) {
  if (!type || type->kind == AST_SCALAR) return;
  if (type->kind == AST_NAME) {
    if (!resolve_global(r, type)) {
      type->meaning = MEANS_BUILTIN;
      type->builtin = find_builtin(type->name, false);
      if (type->builtin && type->builtin->flags & BUILTIN_TYPE) return;
      const char *advice = advice_on_name(type->name);
      REFUSE(r, type, "unknown type `%s`%s%s", type->name, advice ? "; " : "", advice ? advice : "");
    }
    if (type->meaning == MEANS_DECLARATION && type->target->kind != AST_STRUCT)
      REFUSE(r, type, "`%s` is not a type", type->name);
  } else if (type->kind == AST_ARRAY_TYPE) {
    resolve_type(r, type->a);
    resolve_all(r, type->items, resolve_expression);
  } else if (type->kind == AST_FN_TYPE) {
    scope inner;
    open_scope(r, &inner, type);
    resolve_all(r, type->items, resolve_type);
    resolve_type(r, type->a);
    r->scope = inner.outer;
  } else {
    resolve_all(r, type->items, resolve_type);
  }
}

static bool is_variable(const scope *in, const char *name) {
  for (; in; in = in->outer)
    if (find_local(in, name) >= 0) return true;
  return false;
}

static void declare_sizes(resolver *r, const ast *type) {
  for (int i = 0; type && type->kind != AST_FN_TYPE && i < type->items.count; i++) {
    ast *item = type->items.items[i];
    if (type->kind == AST_TUPLE) {
      declare_sizes(r, item);
    } else if (item->kind == AST_NAME && !is_variable(r->scope, item->name)) {
      const ast *own = find_own_declaration(r->module, item->name);
      if (own && own->kind == AST_CONST) continue;
      if (r->module->is_internal && find_declaration(r->job, r->module, item->name, item->at)) continue;
      item->flags |= AST_BINDS;
      declare(r, item, LOCAL_SIZE);
    }
  }
}

// Parameters, result and body of a function, kernel or lambda, in its own scope.
static void resolve_code(resolver *r, ast *code) {
  refuse_repeats(r, code->items);
  for (int i = 0; i < code->items.count; i++) resolve_expression(r, code->items.items[i]->b);
  for (int i = 0; i < code->items.count; i++) {
    ast *parameter = code->items.items[i];
    bool writable = parameter->flags & AST_MUTABLE;
    if (writable && !r->module->is_internal && !is_kernel_code(code))
      REFUSE(r, parameter, "only a kernel has `mut` parameters; a function returns what it makes");
    if (writable && !r->module->is_internal && parameter->a->kind != AST_ARRAY_TYPE)
      REFUSE(r, parameter, "a `mut` parameter must be an array");
    if ((parameter->flags & AST_OWN) && code->kind == AST_KERNEL)
      REFUSE(r, parameter, "a kernel has no `var` parameters; it writes to `mut` arrays");
    declare(r, parameter, writable ? LOCAL_REFERENCE : parameter->flags & AST_OWN ? LOCAL_VARIABLE : LOCAL_PARAMETER);
  }
  for (int i = 0; i < code->items.count; i++) declare_sizes(r, code->items.items[i]->a);
  for (int i = 0; i < code->items.count; i++) resolve_type(r, code->items.items[i]->a);
  resolve_type(r, code->a);
  resolve_expression(r, code->c);
  if (code->b->kind != AST_BLOCK) {
    resolve_expression(r, code->b);
    return;
  }
  resolve_statement(r, code->b);
  bool needs_result = code->a || (code->kind == AST_LAMBDA && !r->module->is_internal);
  if (needs_result && !(code->b->flags & AST_EXITS))
    REFUSE(r, code, "%s can reach its end without a `return`",
           code->name ? job_format(r->job, "`%s`", code->name) : "this lambda");
}

// The call is resolved.
static void need_references(resolver *r, const ast *call) {
  ast_list parameters = call->a->target->items;
  for (int i = 0; i < call->items.count; i++) {
    const ast *given = call->items.items[i];
    int place = given->kind == AST_NAMED ? find_named(parameters, given->name) : i;
    if (place < 0 || place >= parameters.count || !(parameters.items[place]->flags & AST_MUTABLE)) continue;
    if (given->kind == AST_NAMED) given = given->a;
    if (given->kind != AST_NAME || given->meaning != MEANS_LOCAL ||
        r->scope->locals.items[given->slot - FIRST_SLOT].kind != LOCAL_REFERENCE)
      REFUSE(r, given, "the `mut` parameter `%s` needs a whole `mut` or `shared` array", parameters.items[place]->name);
  }
}

static void resolve_expression(resolver *r, ast *e) {
  if (!e) return;
  if (e->kind == AST_NAME) {
    resolve_name(r, e, false);
  } else if (e->kind == AST_LAMBDA) {
    scope inner;
    open_scope(r, &inner, e);
    resolve_code(r, e);
    r->scope = inner.outer;
  } else {
    if (e->kind == AST_CALL && e->a->kind == AST_NAME)
      resolve_name(r, e->a, true);
    else
      resolve_expression(r, e->a);
    resolve_expression(r, e->b);
    resolve_expression(r, e->c);
    r->scope->subscripts += e->kind == AST_INDEX;
    resolve_all(r, e->items, resolve_expression);
    r->scope->subscripts -= e->kind == AST_INDEX;
    if (e->kind == AST_CALL && e->a->meaning == MEANS_DECLARATION && e->a->target->flags & AST_IN_KERNEL)
      need_references(r, e);
  }
}

static void note_change(resolver *r, const ast *variable, bool resizes) {
  int slot = variable->slot;
  for (int i = 0; i < r->scope->loops.count; i++) {
    ast *loop = r->scope->loops.items[i];
    if (slot >= loop->slot) continue;
    uint64_t key = hash_mix(hash_mix(0, (uintptr_t)loop), (uint64_t)slot);
    const int *place = map_get(&r->scope->changes, key);
    if (!place) {
      place = job_copy(r->job, &loop->changes.count, 1, sizeof *place);
      map_set(r->job, &r->scope->changes, key, place);
      PUSH(r->job, loop->changes, ((ast_change){.name = variable->name, .slot = slot}));
    }
    loop->changes.items[*place].resizes |= resizes;
  }
}

// `place` is resolved.
static void note_assignment(resolver *r, const ast *place, bool resizes) {
  const ast *root = place;
  for (; root->kind == AST_INDEX || root->kind == AST_FIELD; root = root->a) resizes &= root->kind != AST_INDEX;
  if (root->kind != AST_NAME) REFUSE(r, place, "only a `var`, or a part of one, can be assigned to");
  if (root->meaning > MEANS_CAPTURE) REFUSE(r, root, "cannot assign to `%s`, which is not a `var`", root->name);
  const local *own = root->meaning == MEANS_LOCAL ? &r->scope->locals.items[root->slot - FIRST_SLOT] : NULL;
  if (own && own->kind == LOCAL_VARIABLE) {
    note_change(r, root, resizes);
    return;
  }
  // In std/internal any name may turn out to be a reference.
  if (r->module->is_internal || (own && own->kind == LOCAL_REFERENCE)) return;
  if (!own) REFUSE(r, root, "a lambda cannot assign to `%s`, which it captures by value", root->name);
  if (own->kind == LOCAL_SIZE) REFUSE(r, root, "cannot assign to the size `%s`", root->name);
  if (own->kind == LOCAL_FIXED) REFUSE(r, root, "cannot assign to `%s`, which is not a `var`", root->name);
  if (is_kernel_code(r->scope->owner))
    REFUSE(r, root, "cannot write to `%s`, which is not a `mut` parameter", root->name);
  REFUSE(r, root, "cannot assign to the parameter `%s`; declare it as `var %s`", root->name, root->name);
}

static void resolve_target(resolver *r, ast *target, const ast *statement, bool is_member) {
  bool is_compound = statement->flags & AST_COMPOUND;
  if (is_member && target->kind == AST_NAME && strcmp(target->name, "_") == 0) {
    target->kind = AST_ANY_SIZE;
  } else if (target->kind == AST_TUPLE && !is_compound) {
    for (int i = 0; i < target->items.count; i++) resolve_target(r, target->items.items[i], statement, true);
  } else {
    if (target->kind == AST_NAME && !resolve_variable(r, r->scope, target) && !resolve_global(r, target))
      REFUSE(r, target, "unknown name `%s`; declare it with `let` or `var`", target->name);
    resolve_expression(r, target);
    note_assignment(r, target, !is_compound);
  }
}

static void resolve_assignment(resolver *r, ast *statement) {
  resolve_target(r, statement->a, statement, false);
  resolve_expression(r, statement->b);
}

static void resolve_launch(resolver *r, ast *launch) {
  if (is_kernel_code(r->declaration)) REFUSE(r, launch, "a kernel cannot launch another");
  ast *name = launch->a;
  if (!resolve_global(r, name)) REFUSE(r, name, "unknown kernel `%s`", name->name);
  if (name->meaning != MEANS_DECLARATION || name->target->kind != AST_KERNEL)
    REFUSE(r, name, "`%s` is not a kernel", name->name);
  ast_list parameters = name->target->items, written = {0};
  if (launch->items.count != parameters.count)
    REFUSE(r, name, "`%s` takes %d argument%s, but is given %d", name->name, parameters.count,
           parameters.count == 1 ? "" : "s", launch->items.count);
  resolve_all(r, launch->items, resolve_expression);
  resolve_expression(r, launch->b);
  resolve_expression(r, launch->c);
  for (int i = 0; i < parameters.count; i++) {
    if (!(parameters.items[i]->flags & AST_MUTABLE)) continue;
    ast *argument = launch->items.items[i];
    if (argument->kind != AST_NAME || argument->meaning != MEANS_LOCAL ||
        r->scope->locals.items[argument->slot - FIRST_SLOT].kind != LOCAL_VARIABLE)
      REFUSE(r, argument, "the `mut` parameter `%s` needs a `var` of this function", parameters.items[i]->name);
    if (find_named(written, argument->name) >= 0)
      REFUSE(r, argument, "`%s` is given to two `mut` parameters", argument->name);
    PUSH(r->job, written, argument);
    note_change(r, argument, false);
  }
}

static void gather_bindings(resolver *r, ast *pattern, ast_list *bindings) {
  if (pattern->kind == AST_BINDING) PUSH(r->job, *bindings, pattern);
  for (int i = 0; i < pattern->items.count; i++) gather_bindings(r, pattern->items.items[i], bindings);
}

static void resolve_let(resolver *r, ast *let) {
  resolve_type(r, let->b);
  resolve_expression(r, let->c);
  ast_list bindings = {0};
  gather_bindings(r, let->a, &bindings);
  refuse_repeats(r, bindings);
  // Later assignments look here for the sizes that the variable must keep.
  if (let->a->kind == AST_BINDING) let->a->a = let->b;
  for (int i = 0; i < bindings.count; i++) {
    bindings.items[i]->flags |= let->flags & AST_MUTABLE;
    declare(r, bindings.items[i], let->flags & AST_MUTABLE ? LOCAL_VARIABLE : LOCAL_FIXED);
  }
}

// Whether the expression is a size, `len(x)` or a positive literal, perhaps less a literal.
static bool is_high(const ast *e) {
  if (e->kind == AST_OPERATOR && e->op == IR_SUB && e->items.items[1]->kind == AST_INTEGER)
    return e->items.items[0]->kind != AST_INTEGER && is_high(e->items.items[0]);
  if (e->kind == AST_CALL) return e->a->builtin && strcmp(e->a->name, "len") == 0;
  return e->kind == AST_NAME ? e->target && (e->target->flags & AST_BINDS) : e->kind == AST_INTEGER && e->integer;
}

static void refuse_empty_range(resolver *r, const ast *loop) {
  if (loop->items.count != 2) return;
  const ast *from = loop->items.items[0], *to = loop->items.items[1];
  bool is_negative = to->kind == AST_OPERATOR && to->op == IR_NEG && to->items.items[0]->kind == AST_INTEGER;
  bool is_low =
      is_negative || (to->kind == AST_INTEGER && to->integer < (from->kind == AST_INTEGER ? from->integer : 1));
  if (is_high(from) && is_low)
    REFUSE(r, loop, "this loop would never run; to count down, write `by -1`, as in `for i in n - 1..-1 by -1`");
}

static void resolve_loop(resolver *r, ast *loop) {
  int outer_locals = r->scope->locals.count;
  resolve_all(r, loop->items, resolve_expression);
  refuse_empty_range(r, loop);
  if (loop->kind == AST_FOR)
    declare(r, loop->a, LOCAL_FIXED);
  else
    resolve_expression(r, loop->a);
  // A `break` takes this back.
  if (loop->kind == AST_WHILE && loop->a->kind == AST_BOOL && loop->a->integer) loop->flags |= AST_EXITS;
  PUSH(r->job, r->scope->loops, loop);
  resolve_statement(r, loop->b);
  r->scope->loops.count--;
  forget_locals(r, outer_locals);
}

static void resolve_exit(resolver *r, ast *exit) {
  exit->flags |= AST_EXITS;
  ast_list loops = r->scope->loops;
  if (exit->kind != AST_RETURN) {
    if (!loops.count) REFUSE(r, exit, "`%s` is not inside a loop", exit->kind == AST_BREAK ? "break" : "continue");
    if (exit->kind == AST_BREAK) loops.items[loops.count - 1]->flags &= ~(unsigned)AST_EXITS;
    return;
  }
  const ast *owner = r->scope->owner;
  if (owner->kind == AST_KERNEL && exit->a) REFUSE(r, exit, "a kernel returns no value; write to a `mut` parameter");
  bool gives_nothing = is_kernel_code(owner) && !owner->a;
  if (gives_nothing && exit->a && !r->module->is_std)
    REFUSE(r, exit, "`%s` returns a value, so it needs `->` and the result's type", owner->name);
  if (!gives_nothing && !exit->a && !r->module->is_internal) REFUSE(r, exit, "`return` needs a value here");
  resolve_expression(r, exit->a);
}

static void resolve_block(resolver *r, ast *block) {
  int outer_locals = r->scope->locals.count;
  for (int i = 0; i < block->items.count; i++) {
    resolve_statement(r, block->items.items[i]);
    block->flags |= block->items.items[i]->flags & AST_EXITS;
  }
  forget_locals(r, outer_locals);
}

static void resolve_statement(resolver *r, ast *statement) {
  statement->slot = slots_in_use(r->scope);
  switch (statement->kind) {
  case AST_BLOCK: resolve_block(r, statement); break;
  case AST_LET: resolve_let(r, statement); break;
  case AST_ASSIGN: resolve_assignment(r, statement); break;
  case AST_FOR:
  case AST_WHILE: resolve_loop(r, statement); break;
  case AST_LAUNCH: resolve_launch(r, statement); break;
  case AST_BARRIER: need_kernel(r, statement, "superstep", false); break;
  case AST_EFFECT: resolve_expression(r, statement->a); break;
  case AST_SHARED:
    need_kernel(r, statement, "shared", false);
    if (statement->b->kind != AST_ARRAY_TYPE) REFUSE(r, statement->b, "a `shared` variable must be an array");
    // std/internal may name a value here, which stands for its type.
    if (r->module->is_internal && statement->b->a->kind == AST_NAME && resolve_variable(r, r->scope, statement->b->a))
      resolve_all(r, statement->b->items, resolve_expression);
    else
      resolve_type(r, statement->b);
    declare(r, statement->a, LOCAL_REFERENCE);
    break;
  case AST_IF:
    resolve_expression(r, statement->a);
    resolve_statement(r, statement->b);
    if (!statement->c) break;
    resolve_statement(r, statement->c);
    statement->flags |= statement->b->flags & statement->c->flags & AST_EXITS;
    break;
  default: resolve_exit(r, statement);
  }
}

// It is no use of the named function, which may therefore call the one that names it.
static void resolve_companion(resolver *r, ast *name) {
  if (!name) return;
  name->meaning = MEANS_DECLARATION;
  name->target = find_declaration(r->job, r->module, name->name, name->at);
  if (!name->target) REFUSE(r, name, "unknown function `%s`", name->name);
  if (name->target->kind != AST_FN || is_kernel_code(name->target))
    REFUSE(r, name, "`%s` is not a function", name->name);
}

static void resolve_spec(resolver *r, const ast *function) {
  ast *name = function->code->spec;
  resolve_companion(r, name);
  if (name->target == function) REFUSE(r, name, "a function cannot implement itself");
  if (name->target->items.count != function->items.count)
    REFUSE(r, name, "`%s` must take the same parameters as `%s`", function->name, name->name);
}

void resolve_declaration(job *j, ast *declaration) {
  resolver r = {.job = j, .declaration = declaration, .module = declaration->code->module};
  scope outermost;
  open_scope(&r, &outermost, declaration);
  refuse_repeats(&r, declaration->code->type_parameters);
  if (declaration->kind == AST_CONST) {
    resolve_type(&r, declaration->a);
    resolve_expression(&r, declaration->b);
  } else if (declaration->kind == AST_STRUCT) {
    if (!declaration->items.count) REFUSE(&r, declaration, "a struct needs at least one field");
    refuse_repeats(&r, declaration->items);
    for (int i = 0; i < declaration->items.count; i++) {
      ast *field = declaration->items.items[i];
      if ((field->flags & (AST_MUTABLE | AST_OWN)) || !field->a)
        REFUSE(&r, field, "a field needs a type, without `mut` or `var`");
      resolve_type(&r, field->a);
    }
  } else {
    resolve_code(&r, declaration);
    if (declaration->code->spec) resolve_spec(&r, declaration);
    resolve_companion(&r, declaration->code->jvp);
    resolve_companion(&r, declaration->code->vjp);
  }
}

static bool may_recurse(const ast *declaration) {
  return declaration->kind == AST_FN && !(declaration->flags & (AST_GENERATOR | AST_OVERLOAD | AST_IN_KERNEL));
}

// The first declaration on the search's path that this one is or leads to, or NULL.
static const ast *head_of(const ast *declaration) {
  while (declaration && declaration->code->visit < 0)
    declaration = declaration->code->leads_to == declaration ? NULL : declaration->code->leads_to;
  return declaration;
}

static void search_for_cycle(job *j, const ast *declaration, int depth) {
  ast_code *code = declaration->code;
  if (code->visit) return;
  if (depth > MAX_HEIGHT)
    job_fail(j, FAILURE_REFUSED, declaration->at, "declarations depend on each other more than %d deep", MAX_HEIGHT);
  code->visit = depth;
  for (int i = 0; i < code->uses.count; i++) {
    const ast *use = code->uses.items[i];
    search_for_cycle(j, use->target, depth + 1);
    const ast *head = head_of(use->target);
    code->reaches_recursion |= head || use->target->code->reaches_recursion;
    if (!head) continue;
    if (!may_recurse(declaration))
      job_fail(j, FAILURE_REFUSED, use->at, "`%s` depends on itself%s; only a plain `fn` may be recursive",
               declaration->name, use->target == declaration ? "" : job_format(j, " through `%s`", use->name));
    code->is_recursive = true;
    if (!code->leads_to || head->code->visit < code->leads_to->code->visit) code->leads_to = head;
  }
  code->visit = -1;
}

void find_recursion(job *j, const ast *declaration) { search_for_cycle(j, declaration, 1); }
