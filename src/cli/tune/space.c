// The variants of a program, and the order in which they are tried: next comes one that differs in one choice from the
// best so far, or when those are spent, from the second best, and so on. That reaches every combination of `tune`s.
// Knobs are varied only near the finalists, since their combinations are too many.
#include <stdlib.h>
#include <string.h>

#include "cli/tune/tune.h"
#include "lang/holes.h"

static void find_entry(job *j, search *s, const lang_module *module) {
  const char *path = s->call->words.items[0], *next = s->call->words.count > 1 ? s->call->words.items[1] : NULL;
  s->first_argument = next && lang_find_function(j, module, next) ? 2 : 1;
  s->entry = s->first_argument == 2 ? next : "main";
  if (!lang_find_function(j, module, s->entry)) cli_refuse_entry(j, path, next);
}

static form form_of(job *j, const search *s, const lang_module *module, filling filled) {
  if (filled.source) module = lang_load_text(j, s->call->words.items[0], filled.source, NULL);
  form made = {filled, lang_origin_of(module)->files, lang_find_tunables(j, module, s->entry), {0}};
  for (int i = 0; i < made.tunables.count; i++)
    if (made.tunables.items[i].is_used) PUSH(j, made.searched, i);
  if (made.searched.count > MOST_CONSTANTS)
    REFUSE(j, "`%s` uses %d `tune`s, and a search takes at most %d", s->entry, made.searched.count, MOST_CONSTANTS);
  return made;
}

void space_open(job *j, search *s, double seconds) {
  const char *path = s->call->words.items[0];
  const lang_module *module = lang_load_file(j, path, NULL);
  find_entry(j, s, module);
  s->program = lang_fingerprint(j, module);
  filling fillings[MOST_FILLINGS] = {{0}};
  int count = 1;
  if (lang_sketch_of(module)->holes.count) {
    s->uses_holes = lang_holes_reached(j, lang_sketch_of(module), lang_find_function(j, module, s->entry)) != NULL;
    count = checker_fill(j, path, s->uses_holes ? MOST_FILLINGS : 1, seconds, fillings);
  }
  for (int i = 0; i < count; i++) PUSH(j, s->forms, form_of(j, s, module, fillings[i]));
}

static bool is_new(const board *b, const variant *v) {
  for (int i = 0; i < b->count; i++)
    if (memcmp(&b->trials[i].variant, v, sizeof *v) == 0) return false;
  return true;
}

static bool vary_constant(const search *s, const trial *from, variant *next) {
  const form *f = &s->forms.items[from->variant.form];
  for (int i = 0; i < f->searched.count; i++) {
    *next = from->variant;
    for (next->choices[i] = 0; next->choices[i] < f->tunables.items[f->searched.items[i]].count; next->choices[i]++)
      if (is_new(s->board, next)) return true;
  }
  return false;
}

// The value that is so many rows above the knob's present one, or below it; 0 if there is none.
static int32_t value_beside(int knob, int64_t present, int steps) {
  const int32_t *values = ir_knobs[knob].values;
  int below = 0;
  while (below < IR_KNOB_VALUES && values[below] && values[below] < present) below++;
  int place = below + steps - (steps > 0 && !ir_knob_takes(knob, present));
  return place >= 0 && place < IR_KNOB_VALUES ? values[place] : 0;
}

static bool vary_knob(const board *b, const trial *from, int distance, variant *next) {
  for (int knob = 0; knob < IR_KNOB_COUNT; knob++)
    for (int steps = distance; steps >= -distance; steps -= 2 * distance) {
      ir_knob_use use = from->uses[knob];
      int32_t set = from->variant.knobs[knob], value = value_beside(knob, set ? set : use.usual, steps);
      if (!value || value > use.most) continue;
      *next = from->variant;
      next->knobs[knob] = value == use.usual ? 0 : value;
      if (is_new(b, next)) return true;
    }
  return false;
}

bool space_next(const search *s, variant *next) {
  board *b = s->board;
  for (*next = (variant){0}; next->form < s->forms.count; next->form++)
    if (is_new(b, next)) return true;
  int order[MOST_TRIALS];
  space_rank(b, order);
  for (int place = 0; place < b->count; place++) {
    trial *from = &b->trials[order[place]];
    bool has_knobs = memcmp(from->variant.knobs, (int32_t[IR_KNOB_COUNT]){0}, sizeof from->variant.knobs) != 0;
    bool leads = place < FINALISTS && from->outcome == TRIAL_TIMED;
    if (!from->is_exhausted && (leads || !has_knobs)) {
      if (vary_constant(s, from, next)) return true;
      from->is_exhausted = true;
    }
    for (int distance = 1; leads && distance < (place ? 2 : IR_KNOB_VALUES); distance++)
      if (vary_knob(b, from, distance, next)) return true;
  }
  return false;
}

static bool ranks_before(const trial *a, const trial *b) {
  if (a->outcome != b->outcome) return a->outcome < b->outcome;
  if (a->is_finalist != b->is_finalist) return a->is_finalist;
  return a->outcome == TRIAL_TIMED && a->seconds < b->seconds;
}

void space_rank(const board *b, int *order) {
  for (int i = 0; i < b->count; i++) {
    int place = i;
    for (; place > 0 && ranks_before(&b->trials[i], &b->trials[order[place - 1]]); place--)
      order[place] = order[place - 1];
    order[place] = i;
  }
}

// Its name, or its place where it has none or shares it.
static const char *tunable_name(job *j, const form *f, int index) {
  const lang_tunable *t = &f->tunables.items[index];
  bool is_clear = t->name != NULL;
  for (int i = 0; is_clear && i < f->tunables.count; i++)
    is_clear = i == index || !f->tunables.items[i].name || strcmp(f->tunables.items[i].name, t->name) != 0;
  return is_clear ? t->name : job_format(j, "%s@%d:%d", t->name ? t->name : "tune", t->at.line, t->at.column);
}

static const char *choice_text(job *j, const form *f, int searched, int choice) {
  int index = f->searched.items[searched];
  return job_format(j, "%s=%s", tunable_name(j, f, index), lang_choice_text(j, &f->tunables.items[index], choice));
}

const char *variant_text(job *j, const search *s, const variant *v) {
  const form *f = &s->forms.items[v->form];
  text out = {.job = j};
  if (s->forms.count > 1) text_printf(&out, " {%s}", f->filling.choices);
  for (int i = 0; i < f->searched.count; i++) text_printf(&out, " %s", choice_text(j, f, i, v->choices[i]));
  for (int knob = 0; knob < IR_KNOB_COUNT; knob++)
    if (v->knobs[knob]) text_printf(&out, " %s=%d", ir_knobs[knob].name, (int)v->knobs[knob]);
  return out.length ? text_string(&out) + 1 : "";
}

// As a tuning file holds them, which has its own line endings.
static bool is_same_text(const char *a, const char *b) {
  if (!a || !b) return a == b;
  for (;; a++, b++) {
    a += strspn(a, "\r\n");
    b += strspn(b, "\r\n");
    if (*a != *b || !*a) return *a == *b;
  }
}

void variant_store(job *j, const search *s, const variant *v, tuning *into) {
  form own = s->forms.items[v->form], *f = &own;
  if (into->filling && !s->uses_holes)
    own = form_of(j, s, NULL, (filling){into->filling, "", into->is_bounded, into->checked});
  int kept = 0;
  // Another filling may number its `tune`s otherwise.
  for (int i = 0; i < into->choices.count && is_same_text(into->filling, f->filling.source); i++) {
    tuned_choice old = into->choices.items[i];
    if (old.tunable < f->tunables.count && !f->tunables.items[old.tunable].is_used) into->choices.items[kept++] = old;
  }
  into->choices.count = kept;
  into->filling = f->filling.source;
  into->is_bounded = f->filling.is_bounded;
  into->checked = f->filling.checked;
  for (int i = 0; i < f->searched.count; i++)
    PUSH(j, into->choices, ((tuned_choice){f->searched.items[i], v->choices[i], choice_text(j, f, i, v->choices[i])}));
  int place = 0;
  while (place < into->functions.count && strcmp(into->functions.items[place].name, s->entry) != 0) place++;
  if (place == into->functions.count) PUSH(j, into->functions, ((tuned_function){.name = s->entry}));
  memcpy(into->functions.items[place].schedule.values, v->knobs, sizeof v->knobs);
}
