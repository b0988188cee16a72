// Writes a filled program as source. All else keeps its bytes. A generator that only returns an expression is written
// where it is called, and any other becomes a plain function for each place. Text can change a literal's type or a
// name's meaning, so the most readable style is taken whose IR is that of the filled program.
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "lang/ast.h"
#include "lang/lexer.h"
#include "synth/synth.h"

enum { LONGEST_REPEATED = 12, LONGEST_QUOTED = 48, MOST_TRIED_ALONE = 40 };

typedef struct piece {
  const char *text;
  int level;
} piece;

// A call of a generator that is being written in its place.
typedef struct expansion {
  const struct expansion *outer;
  const ast *call;
  int instance;
  int *uses; // by parameter
} expansion;

typedef struct style {
  bool *in_place; // by instance
  bool tidies;    // drops the zeros and ones that generators leave
  bool casts;     // gives a chosen literal the type of the other choices
} style;

typedef struct writer {
  job *job;
  const problem *problem;
  style style;
  const char **names; // by instance, for those that become functions
  bool is_stale;      // something was learned that changes the text
  bool moves_names;   // some name other than a parameter's has left its scope, and so may have changed its meaning
  int muted;          // inside what is already noted as one choice
  const char *within; // the name of the copy that is being written
  text choices, report;
} writer;

static piece write_node(writer *w, const ast *e, const expansion *in);

static const char *source_of(job *j, const ast *e) {
  return job_string(j, e->at.file->text + e->from, (size_t)(e->to - e->from));
}

static const char *at_least(job *j, piece p, int level) {
  return p.level < level ? job_format(j, "(%s)", p.text) : p.text;
}

static int instance_of(const writer *w, const ast *mention) {
  const lang_sketch *sketch = w->problem->sketch;
  for (int i = 0; mention->kind == AST_NAME && i < sketch->instances.count; i++)
    if (sketch->instances.items[i]->mention == mention) return i;
  return -1;
}

static void gather_parts(job *j, const ast *e, ast_list *parts) {
  for (int i = -3; i < e->items.count; i++) {
    ast *part = i >= 0 ? e->items.items[i] : i == -3 ? e->a : i == -2 ? e->b : e->c;
    if (part && part->to)
      PUSH(j, *parts, part);
    else if (part)
      gather_parts(j, part, parts);
  }
}

static int by_start(const void *left, const void *right) {
  return (*(ast *const *)left)->from - (*(ast *const *)right)->from;
}

// How tightly the part must bind to need no parentheses.
static int needed_level(const ast *e, const ast *part) {
  int level = binding_level(e);
  if (e->kind == AST_CHOICE) return part == e->a;
  if (e->kind == AST_CALL || e->kind == AST_INDEX || e->kind == AST_FIELD) return part == e->a ? LEVEL_TIGHTEST : 0;
  if (level == LEVEL_POWER) return part == e->items.items[0] ? LEVEL_TIGHTEST : LEVEL_UNARY;
  if (level == LEVEL_LOOSEST || level == LEVEL_TIGHTEST) return LEVEL_LOOSEST;
  bool is_left = part == (e->a ? e->a : e->items.items[0]);
  // Few readers know how the bitwise operators and shifts bind, so what is new among them gets parentheses.
  if (level > LEVEL_COMPARISON && level < LEVEL_SUM && binding_level(part) == LEVEL_TIGHTEST) return LEVEL_UNARY;
  return level + (!is_left || level == LEVEL_COMPARISON);
}

// The node's own text from `start` on, with its parts written anew.
static const char *splice(writer *w, const ast *e, int start, const expansion *in) {
  const char *source = e->at.file->text;
  ast_list parts = {0};
  gather_parts(w->job, e, &parts);
  if (parts.count) qsort(parts.items, (size_t)parts.count, sizeof(ast *), by_start);
  text out = {.job = w->job};
  for (int i = 0; i < parts.count; i++) {
    const ast *part = parts.items[i];
    if (part->from < start) continue;
    text_append(&out, source + start, (size_t)(part->from - start));
    piece made = write_node(w, part, in);
    bool doubles_sign =
        binding_level(e) == LEVEL_UNARY && made.level == LEVEL_UNARY && binding_level(part) != LEVEL_UNARY;
    text_add(&out, at_least(w->job, made, part->flags & AST_GROUPED ? 0 : needed_level(e, part) + doubles_sign));
    start = part->to;
  }
  text_append(&out, source + start, (size_t)(e->to - start));
  return text_string(&out);
}

static piece write_hole(writer *w, const ast *e, const expansion *in) {
  const lang_hole *hole = &e->sketch->holes.items[e->slot];
  if (e->kind == AST_HOLE) {
    bool is_hex = e->a && hole->value > 9 && strstr(source_of(w->job, e), "0x");
    return (piece){job_format(w->job, is_hex ? "0x%llx" : "%lld", (long long)hole->value),
                   hole->value < 0 ? LEVEL_UNARY : LEVEL_TIGHTEST};
  }
  piece chosen = write_node(w, e->items.items[hole->value], in);
  if (!w->style.casts || !hole->cast) return chosen;
  if (*hole->cast) return (piece){job_format(w->job, "%s(%s)", hole->cast, chosen.text), LEVEL_TIGHTEST};
  if (!chosen.text[strspn(chosen.text, "-0123456789")])
    return (piece){job_format(w->job, "%s.0", chosen.text), chosen.level};
  return (piece){job_format(w->job, "%s * 1.0", at_least(w->job, chosen, LEVEL_PRODUCT)), LEVEL_PRODUCT};
}

static bool is(piece p, const char *number) { return strcmp(p.text, number) == 0; }

static piece joined(job *j, piece a, const char *op, piece b, int level) {
  return (piece){job_format(j, "%s %s %s", at_least(j, a, level), op, at_least(j, b, level + 1)), level};
}

static piece write_tidily(writer *w, const ast *e, const expansion *in) {
  job *j = w->job;
  piece a = write_node(w, e->items.items[0], in), b = write_node(w, e->items.items[1], in);
  if (e->op == IR_MUL) {
    if (is(a, "0") || is(b, "1")) return a;
    if (is(b, "0") || is(a, "1")) return b;
    if (is(a, "-1")) return (piece){job_format(j, "-%s", at_least(j, b, LEVEL_TIGHTEST)), LEVEL_UNARY};
    return joined(j, a, "*", b, LEVEL_PRODUCT);
  }
  if (is(b, "0")) return a;
  if (e->op == IR_SUB) return joined(j, a, "-", b, LEVEL_SUM);
  if (is(a, "0")) return b;
  if (*b.text == '-' && b.level >= LEVEL_PRODUCT) return joined(j, a, "-", (piece){b.text + 1, b.level}, LEVEL_SUM);
  if (*a.text == '-' && a.level >= LEVEL_PRODUCT) return joined(j, b, "-", (piece){a.text + 1, a.level}, LEVEL_SUM);
  return joined(j, a, "+", b, LEVEL_SUM);
}

// The expression of a generator that has nothing else, not even a comment; or NULL.
static const ast *lone_result(job *j, const ast *generator) {
  ast_list body = generator->b->items;
  const char *source = source_of(j, generator);
  if (generator->c || body.count != 1 || body.items[0]->kind != AST_RETURN) return NULL;
  return !(generator->flags & AST_FROM_STD) && (strstr(source, "//") || strstr(source, "/*")) ? NULL : body.items[0]->a;
}

static piece write_name(writer *w, const ast *e, const expansion *in) {
  int instance = instance_of(w, e);
  if (instance >= 0) {
    w->is_stale |= !w->names[instance];
    if (!w->names[instance]) w->names[instance] = e->name;
    return (piece){w->names[instance], LEVEL_TIGHTEST};
  }
  ast_list parameters = in ? in->call->a->target->items : (ast_list){0};
  for (int i = 0; i < parameters.count; i++) {
    if (e->target != parameters.items[i]) continue;
    piece argument = write_node(w, in->call->items.items[i], in->outer);
    if (in->uses[i]++ && strlen(argument.text) > LONGEST_REPEATED) {
      w->style.in_place[in->instance] = false;
      w->is_stale = true;
      argument.text = "_";
    }
    return argument;
  }
  w->moves_names |= (in || e->at.file != w->problem->module->file) && e->meaning != MEANS_BUILTIN;
  return (piece){e->name, LEVEL_TIGHTEST};
}

static void note_choice(writer *w, const ast *e, const char *chosen) {
  const char *open = source_of(w->job, e), *within = w->within ? job_format(w->job, " in %s", w->within) : "";
  int length = (int)strcspn(open, "\n") < LONGEST_QUOTED ? (int)strcspn(open, "\n") : LONGEST_QUOTED;
  char *flat = job_format(w->job, "%s", chosen);
  for (char *c = flat; *c; c++) *c = *c == '\n' ? ' ' : *c;
  text_printf(&w->choices, "%s%d:%d%s = %s", w->choices.length ? ", " : "", e->at.line, e->at.column, within, flat);
  text_printf(&w->report, "%s:%d:%d%s: %.*s%s = %s\n", e->at.file->path, e->at.line, e->at.column, within, length, open,
              open[length] ? "..." : "", flat);
}

// The filled program has no such term, which `0 * x` would make NaN for some x.
static bool is_left_out(const ast *e) { return lang_zero_factor(e) && lang_zero_factor(e)->scales_floats; }

static piece write_node(writer *w, const ast *e, const expansion *in) {
  if (e->kind == AST_NAME) return write_name(w, e, in);
  if (e->kind == AST_OPERATOR && e->op <= IR_MUL && w->style.tidies &&
      (in || is_left_out(e->items.items[0]) || is_left_out(e->items.items[1])))
    return write_tidily(w, e, in);
  int instance = e->kind == AST_CALL ? instance_of(w, e->a) : -1;
  const ast *result = instance >= 0 && w->style.in_place[instance] ? lone_result(w->job, e->a->target) : NULL;
  bool is_hole = e->sketch && e->slot < e->sketch->holes.count && e->sketch->holes.items[e->slot].node == e;
  if (!result && !is_hole) return (piece){splice(w, e, e->from, in), binding_level(e)};
  w->muted++;
  piece made = is_hole ? write_hole(w, e, in)
                       : write_node(w, result, &(expansion){in, e, instance, NEW_ARRAY(w->job, int, e->items.count)});
  if (!--w->muted) note_choice(w, e, made.text);
  return made;
}

static const char *write_copy(writer *w, int instance) {
  const ast *copy = w->problem->sketch->instances.items[instance]->copy;
  const token *start = copy->code->start + 1, *name = start;
  while (name->kind != TOKEN_NAME) name++;
  w->within = w->names[instance];
  const char *rest = splice(w, copy, name->to, NULL);
  w->within = NULL;
  return job_format(w->job, "%.*s%s%s", name->from - start->from, copy->at.file->text + start->from, w->names[instance],
                    rest);
}

static int count_instances(const writer *w, const ast *generator, bool only_copies) {
  int count = 0;
  for (int i = 0; i < w->problem->sketch->instances.count; i++)
    count += w->problem->sketch->instances.items[i]->generator == generator && (!only_copies || w->names[i]);
  return count;
}

// A generator that the file does not use is for its importers, and may need the others.
static bool keeps_generators(const writer *w) {
  ast_list all = w->problem->module->declarations;
  for (int i = 0; i < all.count; i++)
    if (all.items[i]->flags & AST_GENERATOR && !count_instances(w, all.items[i], false)) return true;
  return false;
}

static void name_copies(writer *w) {
  const lang_module *module = w->problem->module;
  text taken = {.job = w->job};
  text_add(&taken, module->file->text);
  for (int i = 0; i < w->problem->sketch->instances.count; i++) {
    const ast *generator = w->problem->sketch->instances.items[i]->generator;
    if (!w->names[i]) continue;
    w->names[i] = generator->name;
    if (generator->code->module == module && !keeps_generators(w) && count_instances(w, generator, true) == 1) continue;
    int number = 0;
    do w->names[i] = job_format(w->job, "%s_%d", generator->name, ++number);
    while (strstr(text_string(&taken), w->names[i]) || find_declaration(w->job, module, w->names[i], (position){0}));
    text_printf(&taken, " %s", w->names[i]);
  }
}

// Those of this generator, or with NULL those of other files' generators, each after a blank line.
static const char *write_copies(writer *w, const ast *generator) {
  text out = {.job = w->job};
  for (int i = 0; i < w->problem->sketch->instances.count; i++) {
    const ast *own = w->problem->sketch->instances.items[i]->generator;
    if (w->names[i] && (generator ? own == generator : own->code->module != w->problem->module))
      text_printf(&out, "\n\n%s", write_copy(w, i));
  }
  return text_string(&out);
}

static const char *write_file(writer *w) {
  const lang_module *module = w->problem->module;
  const char *source = module->file->text;
  text out = {.job = w->job};
  w->choices = w->report = out;
  int done = 0;
  for (int i = 0; i < module->declarations.count; i++) {
    const ast *d = module->declarations.items[i];
    text_append(&out, source + done, (size_t)(d->from - done));
    done = d->to;
    if (!(d->flags & AST_GENERATOR)) {
      text_add(&out, splice(w, d, d->from, NULL));
      continue;
    }
    const char *copies = write_copies(w, d);
    if (keeps_generators(w))
      text_printf(&out, "%s%s", source_of(w->job, d), copies);
    else if (*copies)
      text_add(&out, copies + 2);
    else if (out.length > 1 && out.data[out.length - 1] == '\n' && out.data[out.length - 2] != '\n')
      done += source[done] == '\n';
    else
      done += (int)strspn(source + done, "\r\n");
  }
  text_add(&out, source + done);
  const char *imported = write_copies(w, NULL);
  if (*imported) text_printf(&out, "%s\n", imported + (out.data[out.length - 1] == '\n'));
  return text_string(&out);
}

typedef struct trial {
  const problem *problem;
  const char *source; // NULL for the filled program itself
  likeness kind;
  uint64_t hash;
} trial;

static void hash_program(job *j, void *data) {
  trial *t = data;
  const problem *p = t->problem;
  const lang_module *module = t->source ? lang_load_text(j, p->path, t->source, NULL) : p->module;
  for (int i = 0; i < lang_function_count(p->module); i++) {
    const lang_callee *own = lang_function(j, p->module, i);
    if (lang_is_concrete(j, own) && lang_holes_reached(j, p->sketch, own))
      t->hash =
          hash_mix(t->hash, fingerprint(j, p->path, lang_find_function(j, module, lang_callee_name(own)), t->kind));
  }
}

// NULL if the text means what it should; else why not.
static const char *try_style(job *j, const problem *p, style s, written *result) {
  size_t count = (size_t)p->sketch->instances.count;
  writer w = {j, p, s, .names = NEW_ARRAY(j, const char *, count), .is_stale = true};
  w.style.in_place = job_copy(j, s.in_place, count, sizeof(bool));
  trial t = {.problem = p};
  while (w.is_stale) {
    w.is_stale = false;
    name_copies(&w);
    t.source = write_file(&w);
  }
  t.kind = w.moves_names ? LIKE_BY_ALGEBRA : LIKE_ELEMENTS;
  trial filled = {p, .kind = t.kind};
  const char *refusal = inquiry_attempt(j, hash_program, &t);
  if (!refusal) refusal = inquiry_attempt(j, hash_program, &filled);
  if (refusal || t.hash != filled.hash)
    return refusal ? refusal : "this file hides a name that an imported generator uses";
  *result = (written){t.source, text_string(&w.choices), text_string(&w.report)};
  return NULL;
}

static const char *try_styles(job *j, const problem *p, bool *in_place, written *result) {
  const char *reason = "";
  for (int i = 0; i < 3 && reason; i++) reason = try_style(j, p, (style){in_place, i<2, i> 0}, result);
  return reason;
}

written write_filled(job *j, const problem *p) {
  written result = {p->module->file->text, "", ""};
  if (!p->sketch->holes.count) return result;
  int count = p->sketch->instances.count;
  const lang_instance *const *instances = p->sketch->instances.items;
  bool *in_place = memset(NEW_ARRAY(j, bool, count), true, (size_t)count);
  if (!try_styles(j, p, in_place, &result)) return result;
  memset(in_place, false, (size_t)count);
  const char *reason = try_styles(j, p, in_place, &result);
  if (reason)
    job_fail(j, FAILURE_REFUSED, (position){0}, "%s has a solution, but it cannot be written as one file: %s", p->path,
             reason);
  // An instance is followed by those within it.
  for (int i = 0, tries = 0; i < count && tries < MOST_TRIED_ALONE; tries++) {
    int end = i + 1;
    for (bool is_inside = true; end < count && is_inside; end += is_inside) {
      const lang_instance *up = instances[end];
      while (up && up != instances[i]) up = up->parent;
      is_inside = up != NULL;
    }
    memset(in_place + i, true, (size_t)(end - i));
    bool fits = !try_styles(j, p, in_place, &result);
    if (!fits) memset(in_place + i, false, (size_t)(end - i));
    i = fits ? end : i + 1;
  }
  return result;
}

void refuse_foreign_holes(job *j, const problem *p) {
  for (int i = 0; i < p->sketch->holes.count; i++) {
    position site = lang_hole_site(&p->sketch->holes.items[i]);
    if (site.file != p->module->file)
      job_fail(
          j, FAILURE_REFUSED, site,
          "this hole is in an imported file, which is not rewritten; fill that file first, or use a `generator fn`");
  }
}
