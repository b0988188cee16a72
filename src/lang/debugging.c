// What helps to find the cause of a run-time error: the calls, elements and turns that led to it, and traps for NaN.
#include "lang/specialise.h"

// So many of the innermost calls are named, and then the outermost.
enum { MOST_CALLS = 6, MOST_VISITS = 400 };

static void add_plainly(text *out, const char *words) {
  for (; *words; words++) text_append(out, *words == '{' ? "{{" : words, *words == '{' ? 2 : 1);
}

static bool is_shown(const frame *f) { return f->code && f->code->kind >= AST_FN && !(f->code->flags & AST_FROM_STD); }

static const char *call_chain(specialiser *s) {
  frame *inner = s->frame;
  while (inner && !is_shown(inner)) inner = inner->caller;
  if (!inner || inner->chain) return inner ? inner->chain : "";
  text chain = {.job = s->job};
  int count = 0;
  for (const frame *f = inner; f && count <= MOST_CALLS; f = f->caller) {
    if (!is_shown(f) || !f->call.file || (f->call.line == f->code->at.line && f->call.column == f->code->at.column))
      continue;
    if (count++ == MOST_CALLS) {
      text_add(&chain, "\n  and so on");
      break;
    }
    text_printf(&chain, "\n  in `%s`, called at ", f->code->name);
    add_plainly(&chain, f->call.file->path);
    text_printf(&chain, ":%d:%d", f->call.line, f->call.column);
  }
  return inner->chain = text_string(&chain);
}

void note_turn(specialiser *s, const char *name, ir_values indices) {
  if (s->internal) return;
  while (s->turns.count && !s->turns.items[s->turns.count - 1].region->open) s->turns.count--;
  PUSH(s->job, s->turns, ((turn){s->b->region, name, ir_join(s->job, indices, IR_NONE)}));
}

// As far as a short search shows.
static bool depends_on(const ir_value *v, const ir_region *region, int *visits) {
  if (v->region->depth < region->depth || !ir_within(v->region, region)) return false;
  if (!v->node) return v->region == region;
  if (v->node->regions[0] || v->node->op == IR_LOAD || --*visits < 0) return true;
  for (int i = 0; i < v->node->args.count; i++)
    if (depends_on(ir_arg(v->node, i), region, visits)) return true;
  return false;
}

// An index that the condition does not depend on is left out. It would tell nothing, and tie the check to its loop.
const char *with_circumstances(specialiser *s, const ir_value *condition, const char *message, ir_values *shown) {
  text all = {.job = s->job};
  text_add(&all, message);
  for (int i = s->turns.count - 1; i >= 0; i--) {
    turn t = s->turns.items[i];
    if (!t.region->open || shown->count + t.indices.count > IR_CHECK_VALUES ||
        !depends_on(condition, t.region, &(int){MOST_VISITS}))
      continue;
    text_add(&all, t.name ? job_format(s->job, "\n  in the turn with %s = ", t.name) : "\n  at element [");
    for (int axis = 0; axis < t.indices.count; axis++) text_add(&all, axis ? ", {}" : "{}");
    text_add(&all, t.name ? "" : "]");
    *shown = ir_join(s->job, *shown, t.indices);
  }
  text_add(&all, call_chain(s));
  return text_string(&all);
}

ir_value *is_finite(ir_builder *b, ir_values scalars) {
  ir_value *all = ir_bool(b, true);
  for (int i = 0; i < scalars.count; i++) {
    ir_value *x = scalars.items[i];
    if (ir_is_float(x->type))
      all = ir_binary(b, IR_AND, all,
                      ir_binary(b, IR_LT, ir_unary(b, IR_ABS, x), ir_const(b, x->type, ir_word_highest(x->type))));
  }
  return all;
}

void trap_special(specialiser *s, const char *name, ir_value *were_finite, ir_values operands, ir_values results) {
  ir_builder *b = s->b;
  text message = {.job = s->job};
  text_printf(&message, "`%s` makes a NaN or an infinity from %s", name, operands.count ? "" : "finite terms");
  ir_values shown = {0};
  for (int i = 0; i < operands.count && i < IR_CHECK_VALUES; i++) {
    ir_value *x = ir_is_half(operands.items[i]->type) ? ir_cast(b, IR_F32, operands.items[i]) : operands.items[i];
    text_printf(&message, "%s%s",
                !i                       ? ""
                : i + 1 < operands.count ? ", "
                                         : " and ",
                ir_is_float(x->type) ? "{f}" : "{}");
    PUSH(s->job, shown, ir_is_float(x->type) ? ir_bitcast(b, ir_bits_type(x->type), x) : x);
  }
  if (!were_finite) were_finite = is_finite(b, operands);
  add_check(s, IR_CHECK_DIVISION, ir_binary(b, IR_OR, is_finite(b, results), ir_unary(b, IR_NOT, were_finite)),
            text_string(&message), shown);
}
