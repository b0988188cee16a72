/* Runs an entry point through libhone, in a context that holds the program and its compiled kernels. */

typedef struct built_entry {
  built_call call;
} built_entry;

typedef struct built_cursor {
  hone_ctx *ctx;
  const built_leaf *leaf; /* the next one */
  const uint64_t *words;
  char *error;
} built_cursor;

static hone_value built_leaf_value(built_cursor *at) {
  const built_leaf *leaf = at->leaf++;
  uint64_t word = at->words[leaf->word];
  int64_t sizes[BUILT_MOST_AXES];
  built_measure(leaf, at->words, sizes);
  if (leaf->rank)
    return hone_wrap(at->ctx, (hone_dtype)leaf->dtype, leaf->rank, sizes, BUILT_ADDRESS(word), NULL, NULL);
  union {
    uint8_t one;
    uint16_t two;
    uint32_t four;
    uint64_t eight;
  } scalar = {.eight = word};
  if (leaf->bytes == 1) scalar.one = (uint8_t)word;
  if (leaf->bytes == 2) scalar.two = (uint16_t)word;
  if (leaf->bytes == 4) scalar.four = (uint32_t)word;
  return hone_from(at->ctx, (hone_dtype)leaf->dtype, 0, NULL, &scalar);
}

/* With `in_array`, an array of the type. */
static hone_value built_pack(built_cursor *at, const hone_type *type, int in_array) {
  if (type->kind == HONE_ARRAY) return built_pack(at, type->element, 1);
  if (type->kind == HONE_SCALAR) return built_leaf_value(at);
  hone_value members[BUILT_MOST_WORDS];
  for (int i = 0; i < type->count; i++) members[i] = built_pack(at, type->members[i], in_array);
  return (in_array ? hone_zip : hone_struct)(at->ctx, type, type->count, members);
}

static int built_read(built_cursor *at, hone_value value) {
  const built_leaf *leaf = at->leaf++;
  int64_t sizes[HONE_MAX_RANK];
  int status = hone_shape(value, sizes);
  size_t bytes = (size_t)leaf->bytes;
  for (int axis = 0; axis < leaf->rank; axis++) bytes *= (size_t)sizes[axis];
  if (!status && leaf->allocated) status = built_allocate(leaf, at->words, sizes, at->error);
  if (!status) return hone_read(value, built_elements(leaf, at->words), bytes);
  hone_drop(value);
  return status;
}

static int built_unpack(built_cursor *at, hone_value value) {
  const hone_type *type = hone_type_of(value);
  if (type && type->element) type = type->element;
  if (type && type->kind == HONE_SCALAR) return built_read(at, value);
  int status = type ? 0 : HONE_ERROR_RUN;
  for (int i = 0; !status && i < type->count; i++) status = built_unpack(at, hone_member(hone_share(value), i));
  hone_drop(value);
  return status;
}

static int built_run(hone_ctx *ctx, const built_entry *entry, const uint64_t *words, char *error) {
  const built_call *call = &entry->call;
  int status = built_check(call, words, error);
  if (status) return status;
  uint64_t apart[BUILT_MOST_WORDS];
  status = built_separate(call, words, apart, error);
  if (status) {
    built_release(call, words, apart);
    return status;
  }
  const hone_signature *signature = hone_get_signature(ctx, call->name);
  status = HONE_ERROR_REFUSED;
  if (signature) {
    built_cursor at = {ctx, call->leaves, apart, error};
    hone_value args[BUILT_MOST_WORDS];
    for (int i = 0; i < signature->count; i++) args[i] = built_pack(&at, signature->parameters[i].type, 0);
    at.words = words;
    status = built_unpack(&at, hone_wait(hone_call(ctx, call->name, signature->count, args)));
  }
  built_release(call, words, apart);
  const char *message = status ? hone_error(ctx) : NULL;
  if (message) status = built_fail(error, (int)hone_error_status(), "%s", message);
  return built_finish(call, words, status);
}
