// A filling that is only bounded stands for its spec at the sizes where it was checked. At all others the spec runs.
#include <stdlib.h>
#include <string.h>

#include "lang/holes.h"
#include "lang/specialise.h"

enum { AXIS_NUMBERS = 3, MOST_NUMBERS = 1 << 20 };

struct checked_sizes {
  int axis_count, box_count;
  const int64_t *axes;  // a parameter or -1 for `ranks`, a leaf of it, and an axis of that or -1 for a scalar's value
  const int64_t *boxes; // the least and the most on each axis
};

static bool read_numbers(job *j, const char **next, int64_t count, const int64_t **numbers) {
  if (count < 0 || count > MOST_NUMBERS) return false;
  int64_t *all = NEW_ARRAY(j, int64_t, count);
  for (int64_t i = 0; i < count; i++) {
    char *end = NULL;
    all[i] = strtoll(*next, &end, 10);
    if (end == *next) return false;
    *next = end;
  }
  *numbers = all;
  return true;
}

bool lang_restrict(job *j, const lang_module *module, const char *description) {
  lang_callees all = lang_all_functions(j, module);
  for (int i = 0; i < all.count && !description; i++)
    if (all.items[i]->code->code->spec) all.items[i]->code->code->checked = NEW(j, struct checked_sizes);
  for (const char *next = description; next && *next;) {
    if (*next++ != ';') return false;
    const char *name = job_string(j, next, strcspn(next, " "));
    const int64_t *counts = NULL;
    struct checked_sizes *made = NEW(j, struct checked_sizes);
    next += strlen(name);
    if (!read_numbers(j, &next, 2, &counts) || (uint64_t)counts[0] > MOST_NUMBERS ||
        (uint64_t)counts[1] > MOST_NUMBERS || !read_numbers(j, &next, AXIS_NUMBERS * counts[0], &made->axes) ||
        !read_numbers(j, &next, 2 * counts[0] * counts[1], &made->boxes))
      return false;
    made->axis_count = (int)counts[0];
    made->box_count = (int)counts[1];
    for (int i = 0; i < all.count; i++)
      if (all.items[i]->code->code->spec && strcmp(all.items[i]->name, name) == 0)
        all.items[i]->code->code->checked = made;
  }
  return true;
}

static ir_value *axis_value(specialiser *s, values args, const int64_t *axis) {
  if (axis[0] < 0) return ir_int(s->b, s->ranks ? s->ranks->count : 1);
  ir_values leaves = axis[0] < args.count ? leaves_of(s, args.items[axis[0]]) : IR_NONE;
  ir_value *leaf = (uint64_t)axis[1] < (uint64_t)leaves.count ? leaves.items[axis[1]] : NULL;
  if (!leaf || (leaf->rank ? (uint64_t)axis[2] >= (uint64_t)leaf->rank : axis[2] != -1))
    REFUSE(s, "the sizes at which this function's filling was checked do not fit its parameters");
  return leaf->rank ? leaf->sizes[axis[2]] : ir_cast(s->b, IR_I64, leaf);
}

static ir_value *was_checked(specialiser *s, const struct checked_sizes *sizes, values args) {
  ir_builder *b = s->b;
  ir_value *any = ir_bool(b, false);
  const int64_t *bounds = sizes->boxes;
  for (int box = 0; box < sizes->box_count; box++) {
    ir_value *inside = ir_bool(b, true);
    for (int axis = 0; axis < sizes->axis_count; axis++, bounds += 2) {
      ir_value *size = axis_value(s, args, sizes->axes + AXIS_NUMBERS * axis);
      inside = ir_binary(b, IR_AND, inside, ir_binary(b, IR_LE, ir_int(b, bounds[0]), size));
      inside = ir_binary(b, IR_AND, inside, ir_binary(b, IR_LE, size, ir_int(b, bounds[1])));
    }
    any = ir_binary(b, IR_OR, any, inside);
  }
  return any;
}

const value *run_where_checked(specialiser *s, const ast *function) {
  values args = {0};
  for (int i = 0; i < function->items.count; i++) PUSH(s->job, args, s->frame->slots[function->items.items[i]->slot]);
  merger m = {.condition = was_checked(s, function->code->checked, args)};
  const value *sides[2];
  for (int i = 0; i < 2; i++) {
    ir_open_branch(s->b);
    sides[i] =
        i ? call_function(s, declaration_value(s, function->code->spec->target), args, NULL) : run_body(s, function->b);
    m.branches[i] = ir_close(s->b, IR_NONE);
  }
  const value *merged = merge_values(s, &m, sides[0], sides[1], "the results of a function and its spec");
  finish_merge(s, &m);
  return merged;
}
