// Describes entry points, and writes their declarations and the functions that pack their arguments.
#include "aot/entry.h"

#include <string.h>

#include "base/embedded.h"
#include "ir/rewrite.h"

const char *entry_c_type(ir_type scalar) {
  static const char *const names[IR_TYPE_COUNT] = {"bool",    "int8_t",   "int16_t",  "int32_t",  "int64_t",
                                                   "uint8_t", "uint16_t", "uint32_t", "uint64_t", "float",
                                                   "double",  "uint16_t", "uint16_t"};
  return names[scalar];
}

// Keywords of C and C++ that Hone allows as names, macros of the usual headers, and the wrappers' own parameters.
static bool is_reserved(const char *name) {
  static const char words[] =
      " I NULL alignas alignof and asm auto case catch char class compl complex concept constexpr ctx decltype default"
      " delete do double enum errno error explicit export extern float friend goto inline int linux long mutable"
      " namespace new noexcept not nullptr operator or private protected public register restrict short signed sizeof"
      " static stderr stdin stdout switch template this throw try typedef typeid typename typeof union unix unsigned"
      " using virtual void volatile xor ";
  size_t length = strlen(name);
  for (const char *at = strstr(words, name); at; at = strstr(at + 1, name))
    if (at[-1] == ' ' && at[length] == ' ') return true;
  return length > 2 && strcmp(name + length - 2, "_t") == 0;
}

static bool is_taken(const entry *e, const char *name) {
  for (int i = 0; i < e->argument_names.count; i++)
    if (strcmp(e->argument_names.items[i], name) == 0) return true;
  return is_reserved(name);
}

static void add_argument(job *j, entry *e, const char *wanted) {
  static const char allowed[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  text name = {.job = j};
  for (const char *at = wanted ? wanted : ""; *at; at++)
    if (strchr(allowed, *at) || (name.length && at[1] && name.data[name.length - 1] != '_'))
      text_append(&name, strchr(allowed, *at) ? at : "_", 1);
  const char *made = !name.length || name.data[0] <= '9' ? job_format(j, "p%s", text_string(&name)) : name.data;
  while (is_taken(e, made)) made = job_format(j, "%s_", made);
  PUSH(j, e->argument_names, made);
}

static bool has_given_sizes(const ir_value *array) {
  for (int axis = 0; axis < array->rank; axis++)
    if (array->sizes[axis]->node && !(ir_is_const(array->sizes[axis]) && ir_const_word(array->sizes[axis]).i >= 0))
      return false;
  return true;
}

static void add_results(job *j, entry *e, const lang_type *type, const char *name) {
  if (type->kind == LANG_ARRAY) type = type->element;
  for (int i = 0; type->kind != LANG_SCALAR && i < type->count; i++)
    add_results(j, e, type->members[i],
                type->kind == LANG_STRUCT ? job_format(j, "%s_%s", name, type->member_names[i])
                                          : job_format(j, "%s_%d", name, i));
  if (type->kind != LANG_SCALAR) return;
  const ir_value *result = e->function->body->yields.items[e->leaves.count - e->param_count];
  PUSH(j, e->leaves, ((entry_leaf){result, e->argument_names.count, !has_given_sizes(result)}));
  add_argument(j, e, name);
  if (!has_given_sizes(result)) add_argument(j, e, job_format(j, "%s_shape", name));
}

entry entry_describe(job *j, const lang_callee *callee) {
  ir_builder *b = ir_begin(j);
  const lang_value *args = lang_declare_params(b, callee);
  lang_value result = lang_apply(b, callee, args, lang_param_count(callee));
  const ir_function *declared = ir_finish(b, result.leaves);
  entry e = {.callee = callee, .name = lang_callee_name(callee), .function = ir_transform(j, declared, NULL, NULL)};
  for (int i = 0; i < declared->body->params.count; i++) add_argument(j, &e, declared->body->params.items[i]->name);
  for (int i = 0; i < lang_param_count(callee); i++)
    for (int k = 0; k < args[i].leaves.count; k++) {
      int word = args[i].leaves.items[k]->index;
      PUSH(j, e.leaves, ((entry_leaf){e.function->body->params.items[word], word, false}));
    }
  e.param_count = e.leaves.count;
  add_results(j, &e, result.type, "result");
  return e;
}

static const char *argument_name(job *j, const entry *e, int word, bool user_names) {
  return user_names ? e->argument_names.items[word] : job_format(j, "a%d", word);
}

static void write_shape(text *out, const entry *e, const ir_value *array) {
  for (int axis = 0; axis < array->rank; axis++) {
    const ir_value *size = array->sizes[axis];
    text_add(out, axis ? ", " : " /* [");
    if (size->node)
      text_printf(out, "%lld", (long long)ir_const_word(size).i);
    else
      text_add(out, e->argument_names.items[size->index]);
  }
  if (array->rank) text_add(out, "] */");
}

void entry_write_signature(text *out, const build *b, const entry *e, bool user_names) {
  job *j = out->job;
  text_printf(out, "int %s_%s(%s", b->name, e->name, b->on_device ? "\n    hone_ctx *ctx," : "");
  ir_values params = e->function->body->params;
  for (int i = 0; i < params.count; i++) {
    const ir_value *p = params.items[i];
    text_printf(out, p->rank ? "\n    const %s *%s" : "\n    %s %s", entry_c_type(p->type),
                argument_name(j, e, i, user_names));
    if (user_names) write_shape(out, e, p);
    text_add(out, ",");
  }
  for (int i = e->param_count; i < e->leaves.count; i++) {
    entry_leaf l = e->leaves.items[i];
    text_printf(out, "\n    %s *%s%s", entry_c_type(l.value->type), l.allocated ? "*" : "",
                argument_name(j, e, l.word, user_names));
    if (l.allocated)
      text_printf(out, ", int64_t %s[%d]", argument_name(j, e, l.word + 1, user_names), l.value->rank);
    else if (user_names)
      write_shape(out, e, l.value);
    text_add(out, ",");
  }
  text_add(out, "\n    char *error)");
}

void entry_write_leaves(text *out, const entry *e, int number) {
  text_printf(out, "static const built_leaf leaves%d[] = {\n", number);
  for (int i = 0; i < e->leaves.count; i++) {
    entry_leaf l = e->leaves.items[i];
    text_printf(out, "    {%d, %d, %d, %d, %d, {", (int)l.value->type, ir_type_size(l.value->type), l.value->rank,
                l.word, l.allocated);
    for (int axis = 0; axis < IR_MAX_RANK; axis++) {
      const ir_value *size = axis < l.value->rank && !l.allocated ? l.value->sizes[axis] : NULL;
      text_printf(out, "%s%lld", axis ? ", " : "",
                  !size        ? 0
                  : size->node ? (long long)ir_const_word(size).i
                               : ~size->index);
    }
    text_add(out, "}},\n");
  }
  text_add(out, "    {0}};\n");
}

const char *entry_call_text(job *j, const entry *e, int number) {
  return job_format(j, "{\"%s\", %d, %d, leaves%d}", e->name, e->param_count, e->leaves.count - e->param_count, number);
}

void entry_write_function(text *out, const build *b, const entry *e, int number) {
  entry_write_signature(out, b, e, false);
  text_add(out, " {\n  const uint64_t words[] = {");
  ir_values params = e->function->body->params;
  for (int i = 0; i < e->argument_names.count; i++) {
    const ir_value *scalar = i < params.count && !params.items[i]->rank ? params.items[i] : NULL;
    if (scalar && ir_is_float(scalar->type))
      text_printf(out, "BUILT_BITS(%s, %s, a%d), ", entry_c_type(scalar->type),
                  entry_c_type(ir_bits_type(scalar->type)), i);
    else
      text_printf(out, scalar ? "(uint64_t)a%d, " : "BUILT_WORD(a%d), ", i);
  }
  text_printf(out, "0};\n  return built_run(%s&entry%d, words, error);\n}\n\n", b->on_device ? "ctx, " : "", number);
}

// Octal escapes end by themselves, and an escaped `?` forms no trigraph.
void write_quoted(text *out, const char *string) {
  text_add(out, "\"");
  for (const unsigned char *at = (const unsigned char *)string; *at; at++)
    text_printf(out, *at < ' ' || *at > '~' ? "\\%03o" : strchr("\"\\?", *at) ? "\\%c" : "%c", *at);
  text_add(out, "\"");
}

void write_support(text *out, const build *b, const char *file) {
  text_printf(out, "\n#define BUILT_MOST_WORDS %d\n\n%s\n%s\n", b->most_words + 2,
              embedded_file("src/aot/support/common.h")->text,
              embedded_file(job_format(out->job, "src/aot/support/%s", file))->text);
}
