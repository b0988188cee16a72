// Writes findings: counterexamples with the command that runs them, and lists of sizes, for people and as JSON.
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "check/bounded/runs.h"

enum { LONGEST_SHOWN = 100, MOST_WRITTEN_ELEMENTS = 10000 };

typedef struct writer {
  text out;
  const interp_datum *inputs;
  ir_value *const *leaves; // the next one
} writer;

static void write_value(writer *w, const lang_type *type, int64_t place);

static void write_axis(writer *w, const lang_type *type, int axis, int64_t place) {
  ir_value *const *leaves = w->leaves;
  int64_t size = lang_leaf_count(type) ? w->inputs[leaves[0]->index].sizes[axis] : 0;
  text_add(&w->out, "[");
  for (int64_t i = 0; i < size; i++) {
    if (i) text_add(&w->out, ",");
    w->leaves = leaves;
    if (axis + 1 < type->rank)
      write_axis(w, type, axis + 1, place * size + i);
    else
      write_value(w, type->element, place * size + i);
  }
  text_add(&w->out, "]");
  w->leaves = leaves + lang_leaf_count(type);
}

static void write_value(writer *w, const lang_type *type, int64_t place) {
  if (type->kind == LANG_ARRAY) {
    write_axis(w, type, 0, 0);
  } else if (type->kind == LANG_SCALAR) {
    const ir_value *leaf = *w->leaves++;
    const interp_datum *value = &w->inputs[leaf->index];
    char number[NUMBER_TEXT];
    ir_word_format(number, leaf->type, leaf->rank ? ir_word_load(leaf->type, value->elements, place) : value->word);
    text_add(&w->out, number);
  } else {
    text_add(&w->out, type->kind == LANG_STRUCT ? "{" : "[");
    for (int i = 0; i < type->count; i++) {
      if (i) text_add(&w->out, ",");
      if (type->kind == LANG_STRUCT) text_printf(&w->out, "\"%s\":", type->member_names[i]);
      write_value(w, type->members[i], place);
    }
    text_add(&w->out, type->kind == LANG_STRUCT ? "}" : "]");
  }
}

static void add_elements(text *out, ir_type type, const void *elements, int64_t from, int64_t to) {
  for (int64_t k = from; k < to; k++) {
    char number[NUMBER_TEXT];
    ir_word_format(number, type, ir_word_load(type, elements, k));
    text_printf(out, "%s%s", k > from ? "," : ":[", number);
  }
  text_add(out, "]");
}

// What follows the shape in a `repeat:` argument; NULL if the elements do not repeat.
static const char *repetition(job *j, ir_type type, const char *elements, int64_t count) {
  size_t size = (size_t)ir_type_size(type);
  for (int64_t tail = 0; tail <= SAMPLE_TAIL; tail += SAMPLE_TAIL)
    for (int64_t period = 1; period <= SAMPLE_PERIOD; period++) {
      if (memcmp(elements, elements + (size_t)period * size, (size_t)(count - tail - period) * size) != 0) continue;
      text out = {.job = j};
      add_elements(&out, type, elements, 0, period);
      if (tail) add_elements(&out, type, elements, count - tail, count);
      return text_string(&out);
    }
  return NULL;
}

// An array of scalars that JSON cannot carry, as a `repeat:` or `random:` argument: a huge one, or an empty one with
// more axes.
static const char *shape_only(job *j, const lang_value *param, const interp_datum *inputs) {
  if (param->type->kind != LANG_ARRAY || param->type->element->kind != LANG_SCALAR) return NULL;
  const interp_datum *array = &inputs[param->leaves.items[0]->index];
  const int64_t *sizes = array->sizes;
  text shape = {.job = j};
  int64_t count = 1;
  text_printf(&shape, "%s", ir_type_name(param->type->element->scalar));
  for (int axis = 0; axis < param->type->rank; axis++) {
    text_printf(&shape, "%s%lld", axis ? "," : "[", (long long)sizes[axis]);
    count *= sizes[axis];
  }
  bool loses_sizes = count == 0 && param->type->rank > 1;
  if (!loses_sizes && count <= MOST_WRITTEN_ELEMENTS) return NULL;
  const char *repeated = count ? repetition(j, param->type->element->scalar, array->elements, count) : NULL;
  return job_format(j, "%s:%s]%s", repeated ? "repeat" : "random", text_string(&shape), repeated ? repeated : "");
}

static void add_shell_word(text *out, const char *word) {
  bool is_plain = *word && !word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./")];
  text_add(out, is_plain ? " " : " '");
  for (const char *c = word; *c; c++) text_append(out, *c == '\'' ? "'\\''" : c, *c == '\'' ? 4 : 1);
  if (!is_plain) text_add(out, "'");
}

static void describe_inputs(job *j, inquiry *q, finding *f, const interp_datum *inputs, text *command) {
  const subject *s = q->subject;
  text shown = {.job = j}, json = {.job = j};
  for (int i = 0; i < lang_param_count(s->callee); i++) {
    const char *name = lang_param_name(s->callee, i), *shape = shape_only(j, &s->params[i], inputs);
    writer w = {{.job = j}, inputs, s->params[i].leaves.items};
    if (!shape) write_value(&w, s->params[i].type, 0);
    const char *value = shape ? shape : text_string(&w.out);
    text_printf(&shown, "%s%s = %.*s%s", i ? ", " : "", name, LONGEST_SHOWN, value,
                strlen(value) > LONGEST_SHOWN ? "..." : "");
    text_printf(&json, "%s\"%s\":%s%s%s", i ? "," : "", name, shape ? "\"" : "", value, shape ? "\"" : "");
    add_shell_word(command, value);
  }
  for (int i = 0; i < params_of(q).count; i++)
    if (sizes_an_input(params_of(q).items[i]))
      text_printf(&shown, ", %s = %lld", params_of(q).items[i]->name, (long long)inputs[i].word.i);
  if (s->ranks) text_printf(&shown, "%sranks = %d", shown.length ? ", " : "", s->ranks);
  if (s->is_tuned) text_printf(&shown, "%s%s", shown.length ? ", " : "", s->choices);
  f->inputs = shown.length ? inquiry_keep_string(j, q, text_string(&shown)) : NULL;
  f->inputs_json = inquiry_keep_string(j, q, job_format(j, "{%s}", text_string(&json)));
}

static const char *describe_threads(job *j, const interp_fault *fault) {
  text json = {.job = j};
  int count = fault->kind == INTERP_RACE || fault->kind == INTERP_DIVERGENCE ? 2 : 1;
  for (int i = 0; i < count; i++) {
    const interp_event *e = &fault->events[i];
    text_printf(&json, "%s{\"block\":[%lld,%lld,%lld],\"thread\":[%lld,%lld,%lld],\"does\":\"%s\"", i ? "," : "[",
                (long long)e->block[0], (long long)e->block[1], (long long)e->block[2], (long long)e->thread[0],
                (long long)e->thread[1], (long long)e->thread[2], e->node ? ir_ops[e->node->op].name : "return");
    text_add(&json, e->node ? job_format(j, ",\"line\":%d}", e->node->at.line) : "}");
  }
  return job_format(j, "%s]", text_string(&json));
}

void report_fault(job *j, inquiry *q, property which, const interp_datum *inputs, const run *failed) {
  const subject *s = q->subject;
  finding f = {true, HONE_REFUTED, inquiry_keep_string(j, q, failed->why.text), .line = failed->why.line};
  if (inputs) f.input_data = keep_inputs(j, q, inputs);
  if (failed->fault.launch) f.threads_json = inquiry_keep_string(j, q, describe_threads(j, &failed->fault));
  if (s->callee) {
    // `hone run` has one rank and the first choices, and calls no operator by itself.
    bool can_run = inputs && s->ranks <= 1 && !s->is_tuned && !lang_is_rule(s->callee);
    text command = {.job = j}, arguments = {.job = j};
    if (inputs) describe_inputs(j, q, &f, inputs, &arguments);
    for (int side = 0; side <= (can_run && which == PROPERTY_EQUAL); side++) {
      text_printf(&command, "%shone %s", side ? "; " : "", can_run ? "run" : "check");
      add_shell_word(&command, s->path);
      add_shell_word(&command, lang_callee_name(side ? s->spec_callee : s->callee));
      if (can_run) text_printf(&command, "%s --device ref", text_string(&arguments));
    }
    f.command = inquiry_keep_string(j, q, text_string(&command));
  }
  q->findings[which] = f;
}

static int ascending(const void *left, const void *right) {
  int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
  return (a > b) - (a < b);
}

static void add_ranges(text *out, int64_t *values, int count) {
  qsort(values, (size_t)count, sizeof *values, ascending);
  for (int i = 0, last; i < count; i = last + 1) {
    for (last = i; last + 1 < count && values[last + 1] <= values[last] + 1;) last++;
    text_printf(out, "%s%lld", i ? ", " : "", (long long)values[i]);
    if (values[last] > values[i]) text_printf(out, " to %lld", (long long)values[last]);
  }
}

// A value of each parameter, and then of `ranks`, for each point that was covered.
static void describe_sizes(job *j, inquiries all, property which, text *shown, text *json) {
  ir_values params = params_of(all.items[0]);
  LIST(int64_t) *values = job_alloc(j, (size_t)params.count + 1, sizeof *values);
  int total = 0, axes = 0;
  for (int r = 0; r < all.count; r++) {
    const finding *f = &all.items[r]->findings[which];
    int ranks = all.items[r]->subject->ranks;
    for (int k = 0; k < (f->covered.count ? f->covered.count : 1); k++) {
      const char *lead = "";
      text_add(json, total++ ? ",{" : "{");
      for (int i = 0; i <= params.count; i++) {
        if (i < params.count ? !f->covered.count || !f->swept[i] : !ranks) continue;
        int64_t value = i < params.count ? f->covered.items[k][i] : ranks;
        PUSH(j, values[i], value);
        text_printf(json, "%s\"%s\":%lld", lead, i < params.count ? params.items[i]->name : "ranks", (long long)value);
        lead = ",";
      }
      const char *choices = all.items[r]->subject->choices;
      if (choices) text_printf(json, "%s\"choices\":", lead);
      if (choices) text_add_json(json, choices, strlen(choices));
      text_add(json, "}");
    }
  }
  text list = {.job = j};
  for (int i = 0; i <= params.count; i++) {
    if (!values[i].count) continue;
    text_printf(&list, "%s%s = ", axes++ ? "; " : "", i < params.count ? params.items[i]->name : "ranks");
    add_ranges(&list, values[i].items, values[i].count);
  }
  text_printf(shown, "%s%s", axes > 1 ? job_format(j, "%d combinations of ", total) : "", text_string(&list));
  if (all.items[0]->subject->choices)
    text_add(shown, strstr(all.items[0]->subject->choices, "subgroup_size =") == all.items[0]->subject->choices
                        ? ", shared out among the widths of subgroups"
                        : ", shared out among the choices of `tune`");
}

static void add_member(text *json, const char *name, const char *string) {
  text_printf(json, ",\"%s\":", name);
  text_add_json(json, string, strlen(string));
}

static void describe_counterexample(const inquiry *q, const finding *f, text *shown, text *json) {
  text_add(shown, f->text);
  if (f->inputs) text_printf(shown, "\nwith %s", f->inputs);
  if (f->command) text_printf(shown, "\n%s", f->command);
  text_printf(json, ",\"counterexample\":{\"line\":%d", f->line);
  add_member(json, "message", job_string(json->job, f->text, strcspn(f->text, "\n")));
  if (f->inputs_json) text_printf(json, ",\"inputs\":%s", f->inputs_json);
  if (q->subject->ranks) text_printf(json, ",\"ranks\":%d", q->subject->ranks);
  if (q->subject->choices) add_member(json, "choices", q->subject->choices);
  if (f->threads_json) text_printf(json, ",\"threads\":%s", f->threads_json);
  if (f->command) add_member(json, "command", f->command);
  text_add(json, "}");
}

static bool has_floats(const ir_node *node) {
  for (int i = 0; i < node->results.count; i++)
    if (ir_is_float(ir_result(node, i)->type)) return true;
  return false;
}

static bool has_float_operator(const ir_node *node) { return has_own_operator(node) && has_floats(node); }

static bool read_floats_as_reals(const subject *s, property which) {
  if (which == PROPERTY_OPERATOR) return ir_contains(s->own.ir->body, has_float_operator);
  return which == PROPERTY_EQUAL &&
         (ir_contains(s->own.ir->body, has_floats) || ir_contains(s->spec.ir->body, has_floats));
}

bool is_worth_reporting(inquiries all, property which) {
  for (int i = 0; i < all.count && which == PROPERTY_LIMITS; i++) {
    const checked_function *own = &all.items[i]->subject->own;
    if (own->ir && at_stake(own, own->ir->body) >> which & 1) return true;
  }
  return which != PROPERTY_LIMITS;
}

hone_finding report_finding(job *j, inquiries all, const char *entry, property which) {
  return report_finding_as(j, all, entry, which, property_names[which]);
}

hone_finding report_finding_as(job *j, inquiries all, const char *entry, property which, const char *name) {
  static const int gravity[] = {[HONE_PROVED] = 0, [HONE_BOUNDED] = 1, [HONE_UNKNOWN] = 2, [HONE_REFUTED] = 3};
  const inquiry *q = all.items[0];
  const char *caveat = NULL;
  const inquiry *on_few_ranks = NULL;
  for (int i = 0; i < all.count; i++) {
    if (all.items[i]->subject->ranks && !(all.items[i]->any_ranks.proved >> which & 1)) on_few_ranks = all.items[i];
    if (gravity[all.items[i]->findings[which].verdict] > gravity[q->findings[which].verdict]) q = all.items[i];
    if (which == PROPERTY_EQUAL && all.items[i]->caveat) caveat = all.items[i]->caveat;
  }
  const finding *f = &q->findings[which];
  hone_verdict verdict = f->verdict == HONE_PROVED && on_few_ranks ? HONE_BOUNDED : f->verdict;
  text shown = {.job = j}, json = {.job = j};
  text_printf(&json, "{\"entry\":\"%s\",\"property\":\"%s\",\"verdict\":\"%s\"", entry, name,
              hone_verdict_name(verdict));
  if (verdict == HONE_PROVED) text_add(&json, ",\"sizes\":\"all\"");
  if (verdict == HONE_BOUNDED) {
    text_add(&json, ",\"sizes\":[");
    describe_sizes(j, all, which, &shown, &json);
    text_add(&json, "]");
  }
  if (verdict == HONE_REFUTED) describe_counterexample(q, f, &shown, &json);
  if (verdict == HONE_UNKNOWN) {
    if (q->subject->ranks > 1) text_printf(&shown, "on %d ranks, ", q->subject->ranks);
    if (q->subject->is_tuned) text_printf(&shown, "with %s, ", q->subject->choices);
    text_add(&shown, f->text);
    add_member(&json, "reason", text_string(&shown));
  }
  if (verdict <= HONE_BOUNDED && read_floats_as_reals(q->subject, which)) {
    text_printf(&shown, "%sfloats read as reals", shown.length ? "; " : "");
    text_add(&json, ",\"floats\":\"reals\"");
  }
  if (verdict <= HONE_BOUNDED && caveat) {
    text_printf(&shown, "; %s", caveat);
    add_member(&json, "caveat", caveat);
  }
  const char *step = on_few_ranks ? on_few_ranks->any_ranks.reasons[which] : f->text;
  if (verdict == HONE_BOUNDED && step) {
    text_printf(&shown, "\nnot proved for all %s: %s", on_few_ranks ? "numbers of ranks" : "sizes", step);
    add_member(&json, "reason", step);
  }
  text_add(&json, "}");
  return (hone_finding){entry, name, verdict, text_string(&shown), text_string(&json), false};
}
