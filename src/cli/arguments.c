// Turns the words of a command line or a test into arguments: JSON, files and random arrays.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/io/formats.h"
#include "cli/io/json.h"
#include "cli/progress.h"
#include "cli/ranks.h"

typedef struct argument {
  invocation *call;
  const char *word;
  const char *name;      // for messages
  const hone_type *type; // or NULL
  int place;
  hone_value value;
} argument;

// The output function of SplitMix64.
static uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31;
}

// The array is the elements of a larger one from number `first` on.
static void fill_randomly(io_array *array, uint64_t seed, int64_t first) {
  int unused_bits = array->type == HONE_BOOL ? 63 : 64 - 8 * (int)hone_dtype_size(array->type);
  uint64_t state = scramble(seed + 1) + (uint64_t)first * 0x9e3779b97f4a7c15U;
  for (int64_t i = 0, count = io_count(array); i < count; i++) {
    uint64_t bits = scramble(state += 0x9e3779b97f4a7c15U);
    if (array->type == HONE_F32)
      ((float *)array->data)[i] = (float)(bits >> 40) * 0x1p-24F;
    else if (array->type == HONE_F64)
      ((double *)array->data)[i] = (double)(bits >> 11) * 0x1p-53;
    else if (io_type_is_half(array->type))
      io_set(array, i,
             (io_number){.is_float = true,
                         .real =
                             array->type == HONE_F16 ? (double)(bits >> 53) * 0x1p-11 : (double)(bits >> 56) * 0x1p-8});
    else
      io_set(array, i, (io_number){.magnitude = bits >> (unused_bits + io_type_is_signed(array->type))});
  }
}

// random = "random:" type ["[" size {"," size} "]"]
static io_array random_shape(job *j, const argument *a) {
  const char *at = strchr(a->word, ':') + 1;
  size_t length = strcspn(at, "[");
  io_array shape = {0};
  bool valid = io_type_named(job_string(j, at, length), &shape.type);
  for (at += length; valid && *at == (shape.rank ? ',' : '[');) {
    char *end = NULL;
    long long size = strtoll(at + 1, &end, 10);
    valid = end > at + 1 && shape.rank < HONE_MAX_RANK;
    if (valid) shape.sizes[shape.rank++] = size;
    at = end;
  }
  if (!valid || strcmp(at, shape.rank ? "]" : "") != 0)
    REFUSE(j, "%s: write a scalar type and up to %d sizes, as in random:f32[1000,1000]", a->word, HONE_MAX_RANK);
  if (a->type && (io_holds_records(a->type) || a->type->rank != shape.rank))
    REFUSE(j, "%s: %s does not fit the type %s", a->name, a->word, a->type->name);
  io_checked_count(j, a->word, shape.rank, shape.sizes);
  return shape;
}

static io_array random_rows(job *j, const row_source *source, int64_t first, int64_t count) {
  io_array shape = source->shape;
  shape.sizes[0] = count;
  io_array rows = io_new(j, source->name, shape.type, shape.rank, shape.sizes);
  fill_randomly(&rows, (uint64_t)((const argument *)source->data)->place, first * (io_count(&rows) / count));
  return rows;
}

static io_array random_array(job *j, const argument *a, text *notes) {
  io_array shape = random_shape(j, a), array = io_new(j, a->word, shape.type, shape.rank, shape.sizes);
  fill_randomly(&array, (uint64_t)a->place, 0);
  return a->type ? io_convert(j, a->word, array, a->type->dtype, notes) : array;
}

// repeat = "repeat:" type "[" size {"," size} "]" ":" pattern [":" end], where those two are JSON lists
static io_array repeated_array(job *j, const argument *a, text *notes) {
  const char *lists = strstr(a->word, "]:");
  if (!lists) REFUSE(j, "%.200s: write a type, sizes and a pattern, as in repeat:f32[1000]:[1,2,3]", a->word);
  argument head = *a;
  head.word = job_string(j, a->word, (size_t)(++lists - a->word));
  io_array shape = random_shape(j, &head), array = io_new(j, head.word, shape.type, shape.rank, shape.sizes);
  for (int64_t part = 0, count = io_count(&array); *lists; part++) {
    const char *list = job_string(j, lists + 1, strcspn(lists + 1, ":"));
    io_array given = *list == '[' ? io_json_argument(j, a->name, list, NULL, notes).array : (io_array){0};
    if (part > 1 || given.rank != 1 || !given.sizes[0] || (part && given.sizes[0] > count))
      REFUSE(j, "%s: a list of numbers to repeat must follow, and may be followed by one to end with", head.word);
    given = io_convert(j, head.word, given, shape.type, notes);
    for (int64_t first = part ? count - given.sizes[0] : 0, i = first; i < count; i++)
      io_set(&array, i, io_get(&given, (i - first) % given.sizes[0]));
    lists += 1 + strlen(list);
  }
  return a->type ? io_convert(j, head.word, array, a->type->dtype, notes) : array;
}

static bool exists(const char *path) { return access(path, F_OK) == 0; }

// Splits `table.csv:a,b` into its path, which it gives, and its columns.
static const char *split_columns(job *j, const char *word, const char **columns) {
  if (strcmp(word, "-") == 0) return "/dev/stdin";
  if (exists(word)) return word;
  for (const char *colon = strchr(word, ':'); colon; colon = strchr(colon + 1, ':')) {
    const char *path = job_string(j, word, (size_t)(colon - word));
    bool is_input = strcmp(path, "-") == 0;
    if (!is_input && !exists(path) && !io_format_of(path)) continue;
    *columns = colon + 1;
    return is_input ? "/dev/stdin" : path;
  }
  return word;
}

static void take_sample_rate(job *j, const argument *a, int rate) {
  invocation *call = a->call;
  if (call->sample_rate && call->sample_rate != rate)
    REFUSE(j, "%s has a sample rate of %d Hz, but %s has %d Hz; resample one of them first", a->word, rate, call->sound,
           call->sample_rate);
  if (!call->sample_rate) call->sound = a->word;
  call->sample_rate = rate;
}

static io_value read_file(job *j, const argument *a, text *notes) {
  io_request request = {.type = a->type, .notes = notes};
  const char *path = split_columns(j, a->word, &request.columns);
  if (!exists(path) && !io_format_of(path))
    REFUSE(j, "%s: `%.200s` is neither JSON nor a file that exists", a->name, a->word);
  if (a->call->ranks && a->call->ranks->count > 1 && strcmp(path, "/dev/stdin") == 0)
    REFUSE(j, "%s: only one of several ranks has standard input; give a file", a->name);
  progress_show("reading", path);
  io_value value = io_load(j, path, &request);
  if (request.sample_rate) take_sample_rate(j, a, request.sample_rate);
  return value;
}

static bool is_random(const char *word) { return strncmp(word, "random:", strlen("random:")) == 0; }
static bool is_repeated(const char *word) { return strncmp(word, "repeat:", strlen("repeat:")) == 0; }

// Makes only this rank's slab of the argument, if it is one that allows it.
static bool read_slab(job *j, argument *a, text *notes) {
  row_source source = {a->word, .rows = random_rows, .data = a};
  if (is_random(a->word))
    source.shape = random_shape(j, a);
  else if (io_holds_records(a->type) || !cli_npy_source(j, a->word, &source, notes))
    return false;
  if (source.shape.rank) a->value = cli_load_slab(j, a->call, &source, a->type, notes);
  return source.shape.rank > 0;
}

static void read_argument(job *j, void *data) {
  argument *a = data;
  text notes = {.job = j};
  io_value value = {0};
  int64_t start = hone_profile_clock();
  if (a->call->ranks && read_slab(j, a, &notes)) {
    cli_profile_file(j, a->call, "read/", a->word, start);
    cli_print_notes(&notes);
    return;
  }
  if (is_random(a->word))
    value.array = random_array(j, a, &notes);
  else if (is_repeated(a->word))
    value.array = repeated_array(j, a, &notes);
  else if (io_json_is_scalar(a->word) || ((a->word[0] == '[' || a->word[0] == '{') && !exists(a->word)))
    value = io_json_argument(j, a->name, a->word, a->type, &notes);
  else
    value = read_file(j, a, &notes);
  if (a->word[0] != '[' && a->word[0] != '{' && !io_json_is_scalar(a->word))
    cli_profile_file(j, a->call, "read/", a->word, start);
  cli_print_notes(&notes);
  if (a->call->ranks) cli_keep_slabs(a->call, &value);
  a->value = cli_upload(j, a->call, &value, a->type);
}

static _Noreturn void refuse_count(job *j, const char *callee, const hone_signature *signature, int count) {
  text list = {.job = j};
  for (int i = 0; i < signature->count; i++) {
    const hone_parameter *p = &signature->parameters[i];
    text_printf(&list, "%s%s%s%s%s", i ? ", " : " (", p->name, p->type ? ": " : "", p->type ? p->type->name : "",
                i == signature->count - 1 ? ")" : "");
  }
  REFUSE(j, "`%.200s` takes %d argument%s%s, but got %d", callee, signature->count, signature->count == 1 ? "" : "s",
         text_string(&list), count);
}

// A JSON number as a literal of the language, or NULL if the word is none or would be spelled differently.
static const char *as_literal(const char *word) {
  if (!io_json_is_scalar(word)) return NULL;
  if (strcmp(word, "NaN") == 0) return "nan";
  if (strchr(word, 'I')) return word[0] == '-' ? "-inf" : "inf";
  const char *point = strchr(word, '.');
  return point && (point == word || point[-1] == '-' || !strchr("0123456789", point[1]) || !point[1]) ? NULL : word;
}

static bool is_float_word(const char *word) {
  return io_json_is_scalar(word) && strpbrk(word, ".eENI") && !strpbrk(word, "tl");
}

static bool has_floats(const hone_type *type, hone_dtype which) {
  if (type->kind == HONE_ARRAY) type = type->element;
  for (int i = 0; i < type->count; i++)
    if (has_floats(type->members[i], which)) return true;
  return type->kind == HONE_SCALAR && type->dtype == which;
}

static const hone_type *declared_type(const hone_signature *signature, int place) {
  return signature->count >= 0 ? signature->parameters[place].type : NULL;
}

static void read_word(job *j, const hone_signature *signature, argument *a) {
  const char *name = signature->count >= 0 ? signature->parameters[a->place].name : NULL;
  a->name = name ? job_format(j, "argument `%s`", name) : job_format(j, "argument %d", a->place + 1);
  if (!cli_try(j->why, read_argument, a)) job_stop(j);
}

// A single number without a declared type takes that of the other arguments, so those are read first. For a generic
// function, it goes as a literal into a lambda around the call; a float for a lambda is f32 beside f32 alone.
application cli_arguments(job *j, invocation *call, const char *callee, int count, const char *const *words) {
  static const hone_type single = {HONE_SCALAR, HONE_F32, .name = "f32"};
  const hone_signature *signature = hone_get_signature(call->ctx, callee);
  cli_require(j, call, signature != NULL);
  if (signature->count >= 0 && signature->count != count) refuse_count(j, callee, signature, count);
  call->sample_rate = 0;
  argument *all = NEW_ARRAY(j, argument, count);
  bool is_name = !strstr(callee, "=>"), has_untyped_data = false, has_f32 = false, has_f64 = false;
  for (int i = 0; i < count; i++) {
    argument *a = &all[i];
    *a = (argument){.call = call, .word = words[i], .type = declared_type(signature, i), .place = i};
    if (!a->type && io_json_is_scalar(a->word)) continue;
    read_word(j, signature, a);
    has_untyped_data |= !a->type;
    has_f32 |= has_floats(hone_type_of(a->value), HONE_F32);
    has_f64 |= has_floats(hone_type_of(a->value), HONE_F64);
  }
  text parameters = {.job = j}, passed = {.job = j};
  application result = {callee, 0, NEW_ARRAY(j, hone_value, count)};
  for (int i = 0; i < count; i++) {
    argument *a = &all[i];
    bool is_float = is_float_word(a->word), is_free = !a->name;
    const char *literal =
        is_free && is_name && count > 1 && (has_untyped_data || !is_float) ? as_literal(a->word) : NULL;
    const char *own_name = job_format(j, "argument_%d", i + 1);
    text_printf(&passed, "%s%s", i ? ", " : "", literal ? literal : own_name);
    if (literal) continue;
    text_printf(&parameters, "%s%s", result.count ? ", " : "", own_name);
    if (is_free && is_float && has_f32 && !has_f64) a->type = &single;
    if (is_free) read_word(j, signature, a);
    result.values[result.count++] = a->value;
  }
  if (result.count < count)
    result.source = job_format(j, "(%s) => %s(%s)", text_string(&parameters), callee, text_string(&passed));
  return result;
}
