// Describes the sizes at which a filling was found equal to its spec, in the form that lang_restrict reads.
#include <string.h>

#include "synth/synth.h"

typedef struct range {
  int64_t least, most;
} range;

// A range for each parameter, and then for the number of ranks.
typedef range *box;
typedef LIST(box) boxes;

static const range everything = {INT64_MIN, INT64_MAX};

static boxes boxes_of(job *j, const inquiry *q) {
  const finding *f = &q->findings[PROPERTY_EQUAL];
  int count = params_of(q).count, ranks = q->subject->ranks;
  bool is_bounded = f->verdict == HONE_BOUNDED;
  boxes all = {0};
  for (int k = 0; k < (is_bounded ? f->covered.count : 1); k++) {
    box made = NEW_ARRAY(j, range, count + 1);
    for (int i = 0; i < count; i++)
      made[i] = is_bounded && f->swept[i] ? (range){f->covered.items[k][i], f->covered.items[k][i]} : everything;
    made[count] = ranks ? (range){ranks, ranks} : everything;
    PUSH(j, all, made);
  }
  return all;
}

static boxes intersection(job *j, boxes a, boxes b, int axes) {
  boxes both = {0};
  box made = NEW_ARRAY(j, range, axes);
  for (int i = 0; i < a.count; i++)
    for (int k = 0; k < b.count; k++) {
      bool is_empty = false;
      for (int axis = 0; axis < axes && !is_empty; axis++) {
        range x = a.items[i][axis], y = b.items[k][axis];
        made[axis] = (range){x.least > y.least ? x.least : y.least, x.most < y.most ? x.most : y.most};
        is_empty = made[axis].least > made[axis].most;
      }
      if (!is_empty) PUSH(j, both, job_copy(j, made, (size_t)axes, sizeof *made));
    }
  return both;
}

static bool follows(const range *first, const range *second, int axis, int axes) {
  for (int i = 0; i < axes; i++)
    if (i != axis && memcmp(first + i, second + i, sizeof *first) != 0) return false;
  return first[axis].most != INT64_MAX && first[axis].most + 1 == second[axis].least;
}

static void join_neighbours(boxes *all, int axes) {
  for (int axis = 0; axis < axes; axis++)
    for (int i = 0; i < all->count; i++)
      for (int k = 0; k < all->count && all->items[i]; k++) {
        if (!all->items[k] || !follows(all->items[i], all->items[k], axis, axes)) continue;
        all->items[i][axis].most = all->items[k][axis].most;
        all->items[k] = NULL;
        k = -1;
      }
  int kept = 0;
  for (int i = 0; i < all->count; i++)
    if (all->items[i]) all->items[kept++] = all->items[i];
  all->count = kept;
}

static void add_axis(text *out, const subject *s, const ir_value *param) {
  for (int i = 0; i < lang_param_count(s->callee); i++)
    for (int k = 0; k < s->params[i].leaves.count; k++) {
      const ir_value *leaf = s->params[i].leaves.items[k];
      for (int axis = -1; axis < leaf->rank; axis++) {
        const ir_value *value = axis < 0 ? leaf : leaf->sizes[axis];
        if (ir_is_const(value) || value->index != param->index) continue;
        text_printf(out, " %d %d %d", i, k, axis);
        return;
      }
    }
}

void describe_checked_sizes(text *out, inquiries all) {
  job *j = out->job;
  const inquiry *first = all.items[0];
  int axes = params_of(first).count + 1;
  boxes common = {0};
  // Those of one combination of choices come together, and a size counts if every combination has it.
  for (int i = 0, start = 0; i < all.count; start = i) {
    boxes of_choices = {0};
    do {
      boxes more = boxes_of(j, all.items[i]);
      for (int k = 0; k < more.count; k++) PUSH(j, of_choices, more.items[k]);
    } while (++i < all.count &&
             (!first->subject->choices || !strcmp(all.items[i]->subject->choices, all.items[start]->subject->choices)));
    common = start ? intersection(j, common, of_choices, axes) : of_choices;
  }
  join_neighbours(&common, axes);
  LIST(int) limited = {0};
  for (int axis = 0; axis < axes; axis++) {
    bool is_limited = false;
    for (int i = 0; i < common.count; i++) is_limited |= common.items[i][axis].most != INT64_MAX;
    if (is_limited) PUSH(j, limited, axis);
  }
  text_printf(out, ";%s %d %d", lang_callee_name(first->subject->callee), limited.count, common.count);
  for (int k = 0; k < limited.count; k++) {
    if (limited.items[k] < axes - 1)
      add_axis(out, first->subject, params_of(first).items[limited.items[k]]);
    else
      text_add(out, " -1 0 0");
  }
  for (int i = 0; i < common.count; i++)
    for (int k = 0; k < limited.count; k++) {
      range r = common.items[i][limited.items[k]];
      text_printf(out, " %lld %lld", (long long)r.least, (long long)r.most);
    }
}
