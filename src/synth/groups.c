// Decides which functions the holes answer to, and which of them must be solved together.
#include "lang/ast.h"
#include "synth/synth.h"

typedef struct candidate_goal {
  const lang_callee *callee;
  const bool *reached;
} candidate_goal;
typedef LIST(candidate_goal) candidate_goals;

// A hole that a function with a spec reaches answers to such functions alone, since their helpers may rely on their
// callers. Any other answers to all that reach it.
static candidate_goals choose_goals(job *j, const problem *p) {
  int count = p->sketch->holes.count;
  lang_callees all = lang_all_functions(j, p->module);
  bool *specified = NEW_ARRAY(j, bool, count), *answered = NEW_ARRAY(j, bool, count);
  candidate_goals chosen = {0};
  for (int pass = 0; pass < 2; pass++)
    for (int i = 0; i < all.count; i++) {
      if ((lang_spec(j, all.items[i]) == NULL) != pass || !lang_is_concrete(j, all.items[i])) continue;
      const bool *reached = lang_holes_reached(j, p->sketch, all.items[i]);
      bool is_needed = false;
      for (int k = 0; reached && k < count; k++) is_needed |= reached[k] && !(pass && specified[k]);
      if (!is_needed) continue;
      PUSH(j, chosen, ((candidate_goal){all.items[i], reached}));
      for (int k = 0; k < count; k++) {
        specified[k] |= reached[k] && !pass;
        answered[k] |= reached[k];
      }
    }
  for (int k = 0; k < count; k++)
    if (!answered[k])
      job_fail(j, FAILURE_REFUSED, lang_hole_site(&p->sketch->holes.items[k]),
               "nothing decides this hole: no function whose parameters all have plain types uses it");
  return chosen;
}

static void explore_goal(job *j, void *data) {
  goal *g = data;
  g->has_ranks = subject_has_ranks(j, g->callee);
}

// Ranges are constants of the program, so only the front end can tell them. It may refuse a hole's first value, so
// others are tried.
static void explore(job *j, const problem *p, goal *g) {
  enum { TRIES = 8 };
  p->sketch->state = SKETCH_EXPLORING;
  for (int try = 1; try <= TRIES; try++) {
    failure why = {0};
    arena scratch = {0};
    bool explored = job_run(&scratch, try == TRIES ? j->why : &why, explore_goal, g);
    arena_free(&scratch);
    if (explored) {
      p->sketch->state = SKETCH_SEARCHING;
      return;
    }
    for (int i = 0; i < p->sketch->holes.count; i++) {
      lang_hole *hole = &p->sketch->holes.items[i];
      int64_t small = try / 2 + 1;
      if (hole->has_range && hole->node->kind == AST_HOLE)
        hole->value = try == 2 || small > hole->most ? hole->most : small < hole->least ? hole->least : small;
    }
  }
  job_stop(j);
}

static bool share(const bool *a, const bool *b, int count) {
  for (int k = 0; k < count; k++)
    if (a[k] && b[k]) return true;
  return false;
}

// The goal `first`, and those that are not taken and share holes with it, at any remove.
static group gather(job *j, const problem *p, candidate_goals all, int first, bool *taken) {
  int count = p->sketch->holes.count;
  bool *reached = job_copy(j, all.items[first].reached, (size_t)count, sizeof(bool));
  group made = {0};
  for (int i = first; i < all.count; i++) {
    if (taken[i] || !share(reached, all.items[i].reached, count)) continue;
    taken[i] = true;
    for (int k = 0; k < count; k++) reached[k] |= all.items[i].reached[k];
    PUSH(j, made.goals, ((goal){.callee = all.items[i].callee}));
    i = first;
  }
  for (int k = 0; k < count; k++)
    if (reached[k]) PUSH(j, made.holes, &p->sketch->holes.items[k]);
  for (int i = 0; i < made.goals.count; i++) {
    goal *g = &made.goals.items[i];
    explore(j, p, g);
    for (int k = 0; k < made.goals.count && !lang_spec(j, g->callee); k++)
      g->is_helper |= lang_uses(j, made.goals.items[k].callee, g->callee);
  }
  return made;
}

groups find_groups(job *j, const problem *p) {
  candidate_goals all = choose_goals(j, p);
  bool *taken = NEW_ARRAY(j, bool, all.count);
  groups found = {0};
  for (int i = 0; i < all.count; i++)
    if (!taken[i]) PUSH(j, found, gather(j, p, all, i, taken));
  return found;
}
