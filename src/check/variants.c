// One function is several programs: one for each number of ranks, each width of subgroups that it could meet, and each
// combination of its `tune`s' choices.
#include <string.h>

#include "check/inquiry.h"
#include "lang/tunable.h"

enum { MOST_COMBINATIONS = 256, SHARERS_OF_A_LATER_CHOICE = 4 };

typedef struct variant {
  const examinee *function;
  solver *solver;
  lang_tunables tunables; // that the function uses
  int ranks;
  int lanes; // 0 unless it uses subgroups
  subject *built;
  ranks_proof any_ranks;
} variant;

static void build(job *j, void *data) {
  variant *v = data;
  const lang_callee *callee = v->function->callee;
  if (!lang_is_concrete(j, callee))
    job_fail(j, FAILURE_REFUSED, (position){0},
             "it is generic or takes a function, so it is checked only through its callers");
  if (!v->ranks && subject_has_ranks(j, callee)) v->ranks = 1;
  if (!v->lanes && subject_has_subgroups(j, callee)) v->lanes = IR_USUAL_SUBGROUP;
  *v->built = subject_build_for_lanes(j, v->function->path, callee, v->ranks, v->lanes ? v->lanes : IR_USUAL_SUBGROUP);
}

static void name_choices(job *j, const variant *v) {
  text all = {.job = j};
  for (int i = 0; i < v->tunables.count; i++) {
    const lang_tunable *t = &v->tunables.items[i];
    text_printf(&all, "%s%s = %s", i ? ", " : "",
                t->name ? t->name : job_format(j, "the `tune` on line %d", t->at.line),
                lang_choice_text(j, t, lang_choice(t)));
    v->built->is_tuned |= lang_choice(t) > 0;
  }
  if (v->lanes) text_printf(&all, "%ssubgroup_size = %d", all.length ? ", " : "", v->lanes);
  v->built->is_tuned |= v->lanes && v->lanes != IR_USUAL_SUBGROUP;
  v->built->choices = all.length ? text_string(&all) : NULL;
}

static inquiry *new_inquiry(job *j, variant *v) {
  inquiry *q = NEW(j, inquiry);
  *q = (inquiry){v->built = NEW(j, subject), v->solver, j->memory, .wanted = v->function->wanted};
  return q;
}

static inquiry *leave_unknown(inquiry *q, const char *reason) {
  for (property which = 0; which < PROPERTY_COUNT; which++)
    q->findings[which] = (finding){true, HONE_UNKNOWN, .text = reason};
  return q;
}

// A function that cannot be built has every property unknown.
static inquiry *hold_inquiry(job *j, variant *v, int64_t deadline) {
  inquiry *q = new_inquiry(j, v);
  failure why = {0};
  bool is_built = job_run(j->memory, &why, build, v);
  name_choices(j, v);
  if (!is_built && why.kind == FAILURE_REFUSED)
    return leave_unknown(q, job_string(j, why.text, strcspn(why.text, "\n")));
  if (!is_built) {
    *j->why = why;
    job_stop(j);
  }
  q->deadline = clock_now() + (deadline - clock_now()) / 2;
  if (v->ranks == 1) v->any_ranks = prove_for_any_ranks(j, q, true);
  q->any_ranks = v->any_ranks;
  q->deadline = clock_now() + (deadline - clock_now()) / (v->ranks && v->ranks < MOST_RANKS ? 2 : 1);
  q->sharers = (v->ranks ? MOST_RANKS : 1) * (v->built->is_tuned ? SHARERS_OF_A_LATER_CHOICE : 1);
  inquire_watched(j, q);
  return q;
}

static inquiries inquire_on_ranks(job *j, variant *v) {
  int64_t deadline = clock_now() + v->function->time;
  if (deadline > v->function->deadline) deadline = v->function->deadline;
  inquiries all = {0};
  v->ranks = 0;
  v->any_ranks = (ranks_proof){0};
  PUSH(j, all, hold_inquiry(j, v, deadline));
  while (v->ranks && v->ranks < MOST_RANKS) {
    v->ranks++;
    inquiry *q = hold_inquiry(j, v, deadline);
    // A number of ranks that the `requires` rules out does not count, unless it rules out all.
    if (q->admits_nothing) continue;
    all.count -= all.items[0]->admits_nothing;
    PUSH(j, all, q);
  }
  return all;
}

// A width that the `requires` rules out does not count either.
static inquiries inquire_on_widths(job *j, variant *v) {
  v->lanes = 0;
  inquiries all = inquire_on_ranks(j, v);
  for (int lanes = IR_LEAST_SUBGROUP; v->lanes && lanes <= IR_MOST_SUBGROUP; lanes *= 2) {
    if (lanes == IR_USUAL_SUBGROUP) continue;
    v->lanes = lanes;
    inquiries more = inquire_on_ranks(j, v);
    if (more.items[0]->admits_nothing) continue;
    if (all.items[0]->admits_nothing) all.count = 0;
    for (int i = 0; i < more.count; i++) PUSH(j, all, more.items[i]);
  }
  return all;
}

static bool launches_too_many(const ir_node *node) {
  return node->op == IR_LAUNCH && least_block(node) > MOST_BLOCK_THREADS;
}

// `hone tune` passes over a combination that runs on no input.
static bool can_run(const inquiry *q) {
  return q->subject->own.ir && !q->admits_nothing && !ir_contains(q->subject->own.ir->body, launches_too_many);
}

// The next combination; false after the last, when all are at their first choices again.
static bool choose_next(lang_tunables tunables) {
  for (int i = 0; i < tunables.count; i++) {
    const lang_tunable *t = &tunables.items[i];
    lang_set_choice(t, (lang_choice(t) + 1) % t->count);
    if (lang_choice(t)) return true;
  }
  return false;
}

typedef struct combination {
  inquiries held;
  int *choices;
} combination;
typedef LIST(combination) combinations;

// One that cannot run counts only if it has a choice that runs in no other.
static bool counts(combinations all, const combination *c, int tunables) {
  for (int i = 0; i < tunables && c != all.items && !can_run(c->held.items[0]); i++) {
    bool runs = false;
    for (int k = 0; k < all.count; k++)
      runs |= all.items[k].choices[i] == c->choices[i] && can_run(all.items[k].held.items[0]);
    if (!runs) return true;
  }
  return c == all.items || can_run(c->held.items[0]);
}

inquiries inquire_function(job *j, solver *s, const examinee *function) {
  variant v = {function, .solver = s};
  lang_tunables found = lang_find_tunables(j, function->module, lang_callee_name(function->callee));
  for (int i = 0; i < found.count && !function->only_first_choices; i++)
    if (found.items[i].is_used) PUSH(j, v.tunables, found.items[i]);
  combinations held = {0};
  bool has_more = true;
  for (; has_more && held.count < MOST_COMBINATIONS; has_more = choose_next(v.tunables)) {
    combination c = {inquire_on_widths(j, &v), NEW_ARRAY(j, int, v.tunables.count)};
    for (int i = 0; i < v.tunables.count; i++) c.choices[i] = lang_choice(&v.tunables.items[i]);
    PUSH(j, held, c);
  }
  for (int i = 0; i < v.tunables.count; i++) lang_set_choice(&v.tunables.items[i], 0);
  inquiries all = {0};
  for (const combination *c = held.items; c != END_OF(held); c++)
    for (int i = 0; i < c->held.count && counts(held, c, v.tunables.count); i++) PUSH(j, all, c->held.items[i]);
  if (has_more)
    PUSH(j, all,
         leave_unknown(new_inquiry(j, &v),
                       job_format(j, "its `tune`s have more than %d combinations", MOST_COMBINATIONS)));
  return all;
}
