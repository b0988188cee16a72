// Works out a routine's sizes, checks and plain scalar results on the host.
#include "api/lazy/shape_eval.h"

typedef struct step {
  const ir_node *node; // a scalar operation or a CHECK
  bool follows_risk;   // something before it prints, or has a check that is left to the run
} step;

typedef struct guess {
  ir_word word;
  bool known;
} guess;

struct shape_eval {
  LIST(const ir_value *) inputs;
  LIST(step) steps;
  guess *guesses; // by id
  bool *knowable; // by id
  int *echoes;
  bool leaves_checks;
};

static bool is_print(const ir_node *node) { return node->op == IR_PRINT; }

static void mark_all(bool *marks, ir_values values) {
  for (int i = 0; i < values.count; i++) marks[values.items[i]->id] = true;
}

// The device's math functions may round differently, and a result must not depend on where it was worked out.
static bool is_portable(const ir_node *node) { return ir_is_scalar_op(node->op) && node->op <= IR_SQRT; }

// Keeps the steps that lead to a check, or to a result or its size.
static void keep_needed(job *j, shape_eval *f, const ir_function *function) {
  bool *needed = NEW_ARRAY(j, bool, function->value_count);
  ir_values results = function->body->yields;
  mark_all(needed, results);
  for (int i = 0; i < results.count; i++) mark_all(needed, ir_sizes(results.items[i]));
  int first = f->steps.count;
  for (int i = f->steps.count - 1; i >= 0; i--) {
    const ir_node *node = f->steps.items[i].node;
    if (!ir_checks(node) && !needed[ir_result(node, 0)->id]) continue;
    mark_all(needed, node->args);
    f->steps.items[--first] = f->steps.items[i];
  }
  if (first) f->steps.items += first;
  f->steps.count -= first;
}

static void list_inputs(job *j, shape_eval *f, const ir_region *body) {
  for (int i = 0; i < body->params.count; i++) {
    f->inputs.count -= body->params.items[i]->rank; // those were its sizes
    PUSH(j, f->inputs, body->params.items[i]);
  }
  f->echoes = NEW_ARRAY(j, int, body->yields.count);
  for (int result = 0; result < body->yields.count; result++) {
    f->echoes[result] = -1;
    for (int i = 0; i < f->inputs.count && !body->yields.items[result]->node; i++)
      if (f->inputs.items[i] == body->yields.items[result]) f->echoes[result] = i;
  }
}

const shape_eval *shape_eval_new(job *j, const ir_function *function) {
  shape_eval *f = NEW(j, shape_eval);
  const ir_region *body = function->body;
  f->guesses = NEW_ARRAY(j, guess, function->value_count);
  list_inputs(j, f, body);
  bool *knowable = f->knowable = NEW_ARRAY(j, bool, function->value_count), prints = false;
  for (int i = 0; i < body->params.count; i++) knowable[body->params.items[i]->id] = !body->params.items[i]->rank;
  IR_EACH_NODE(node, body) {
    if (node->op == IR_CONST) {
      f->guesses[ir_result(node, 0)->id] = (guess){node->attr.word, true};
      mark_all(knowable, node->results);
    } else if ((is_portable(node) || ir_checks(node)) && ir_all_marked(knowable, node->args)) {
      PUSH(j, f->steps, ((step){node, prints || f->leaves_checks}));
      mark_all(knowable, node->results);
    } else {
      f->leaves_checks |= ir_node_contains(node, ir_checks);
      prints |= ir_node_contains(node, is_print);
    }
  }
  keep_needed(j, f, function);
  return f;
}

static void take_inputs(const context *c, const shape_eval *f, future *const *inputs) {
  for (int i = 0; i < f->inputs.count; i++) {
    const ir_value *param = f->inputs.items[i];
    const future *input = inputs[i];
    if (!param->rank) f->guesses[param->id] = (guess){input->word, future_is_known(c, input)};
    for (int axis = 0; axis < param->rank; axis++)
      f->guesses[param->sizes[axis]->id] = (guess){{.i = input->sizes[axis]}, input->sized};
  }
}

static void report(failure *why, const ir_node *check, const ir_word *args) {
  ir_type types[IR_CHECK_VALUES] = {0};
  for (int i = 1; i < check->args.count; i++) types[i - 1] = ir_arg(check, i)->type;
  ir_report(why, check->at, check->attr.text, types, args + 1);
}

shape_eval_outcome shape_eval_run(context *c, const shape_eval *f, future *const *inputs) {
  take_inputs(c, f, inputs);
  bool skipped_check = false;
  for (int s = 0; s < f->steps.count; s++) {
    const ir_node *node = f->steps.items[s].node;
    ir_word args[1 + IR_CHECK_VALUES] = {0};
    bool known = true;
    for (int i = 0; i < node->args.count; i++) {
      guess arg = f->guesses[ir_arg(node, i)->id];
      args[i] = arg.word;
      known &= arg.known;
    }
    if (!ir_checks(node)) {
      const ir_value *result = ir_result(node, 0);
      f->guesses[result->id].known = known;
      if (known)
        f->guesses[result->id].word = ir_eval(node->op, result->type, ir_arg(node, node->args.count - 1)->type, args);
    } else if (!known) {
      skipped_check = true;
    } else if (!args[0].u) {
      if (skipped_check || f->steps.items[s].follows_risk) return SHAPE_EVAL_DOOMED;
      report(&c->why, node, args);
      return SHAPE_EVAL_FAILED;
    }
  }
  return skipped_check || f->leaves_checks ? SHAPE_EVAL_FALLIBLE : SHAPE_EVAL_SAFE;
}

bool shape_eval_settles(const shape_eval *f, const ir_function *function, int result) {
  return !f->leaves_checks && (f->echoes[result] >= 0 || f->knowable[function->body->yields.items[result]->id]);
}

bool shape_eval_scalar(const shape_eval *f, const ir_value *scalar, ir_word *word) {
  *word = f->guesses[scalar->id].word;
  return f->guesses[scalar->id].known;
}

int shape_eval_echo(const shape_eval *f, int result) { return f->echoes[result]; }
