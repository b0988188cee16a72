/* Runs an entry point on the CPU. A stage is a prologue, which checks sizes and computes scalars, and one kernel. */

/* Kernels carry arrays that they have not filled yet. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

typedef void built_kernel(const uint64_t *args, int64_t first, int64_t last, const int64_t *grid);

typedef struct built_site {
  const char *message; /* with `{}` for each value; NULL asks for more scratch memory */
  int first_value;     /* in the status */
  unsigned unsigned_values;
} built_site;

typedef struct built_argument {
  enum { BUILT_GIVEN, BUILT_COMPUTED, BUILT_CONSTANT, BUILT_TABLE, BUILT_SCRATCH, BUILT_CAPACITY } kind;
  uint64_t number; /* which word, the constant, or the bytes of an element of scratch */
  const void *table;
} built_argument;

typedef struct built_stage {
  built_kernel *prologue, *kernel;
  int param_count, argument_count;
  const built_argument *arguments;
  const built_site *sites;
  int64_t scratch; /* elements, at first */
} built_stage;

typedef struct built_entry {
  built_call call;
  int param_words;
  const built_stage *sizes; /* gives those of the allocated results, which `work` then takes; or NULL */
  const built_stage *work;
} built_entry;

static int built_report(const built_site *site, const int64_t *status, char *error) {
  size_t used = 0;
  int next = 0;
  for (const char *at = site->message; error && *at && used + 24 < HONE_BUILT_ERROR_SIZE; at++) {
    if (at[0] == '{' && at[1] == '}') {
      int64_t value = status[site->first_value + next];
      if (site->unsigned_values >> next++ & 1)
        used += (size_t)snprintf(error + used, 24, "%llu", (unsigned long long)value);
      else
        used += (size_t)snprintf(error + used, 24, "%lld", (long long)value);
      at++;
    } else {
      error[used++] = *at;
      at += at[0] == '{' && at[1] == '{';
    }
  }
  if (error) error[used] = '\0';
  return 1;
}

/* The site of the check that failed, or NULL. */
static const built_site *built_launch(const built_stage *stage, built_kernel *kernel, uint64_t *args, int64_t *status) {
  static const int64_t grid[3] = {1, 1, 1};
  uint32_t site;
  status[0] = 0;
  args[0] = BUILT_WORD(status);
  kernel(args, 0, 1, grid);
  memcpy(&site, status, sizeof site);
  return site ? &stage->sites[site - 1] : NULL;
}

/* `words` has the stage's parameters, and then the address of each result. */
static int built_run_stage(const built_stage *stage, const uint64_t *words, char *error) {
  uint64_t args[BUILT_MOST_WORDS], computed[BUILT_MOST_WORDS];
  int64_t status[8];
  memcpy(args + 1, words, (size_t)stage->param_count * sizeof *words);
  args[1 + stage->param_count] = BUILT_WORD(computed);
  const built_site *failed = built_launch(stage, stage->prologue, args, status);
  for (uint64_t capacity = (uint64_t)stage->scratch; !failed && stage->kernel;) {
    int has_memory = 1;
    for (int i = 0; i < stage->argument_count; i++) {
      const built_argument *a = &stage->arguments[i];
      switch (a->kind) {
      case BUILT_GIVEN: args[i + 1] = words[a->number]; break;
      case BUILT_COMPUTED: args[i + 1] = computed[a->number]; break;
      case BUILT_CONSTANT: args[i + 1] = a->number; break;
      case BUILT_TABLE: args[i + 1] = BUILT_WORD(a->table); break;
      case BUILT_CAPACITY: args[i + 1] = capacity; break;
      case BUILT_SCRATCH:
        args[i + 1] = BUILT_WORD(capacity < SIZE_MAX / 16 ? malloc((size_t)((capacity + 1) * a->number)) : NULL);
        has_memory &= args[i + 1] != 0;
      }
    }
    if (has_memory) failed = built_launch(stage, stage->kernel, args, status);
    for (int i = 0; i < stage->argument_count; i++)
      if (stage->arguments[i].kind == BUILT_SCRATCH) free(BUILT_ADDRESS(args[i + 1]));
    if (!has_memory) return built_fail(error, 3, "out of memory");
    if (!failed || failed->message) break;
    uint64_t needed = (uint64_t)status[failed->first_value];
    capacity = needed > 2 * capacity ? needed : 2 * capacity + 1;
    failed = NULL;
  }
  return failed ? built_report(failed, status, error) : 0;
}

static int built_run(const built_entry *entry, const uint64_t *given, char *error) {
  const built_call *call = &entry->call;
  const built_leaf *results = call->leaves + call->param_count;
  int status = built_check(call, given, error), count = entry->param_words;
  if (status) return status;
  uint64_t words[BUILT_MOST_WORDS];
  status = built_separate(call, given, words, error);
  if (!status && entry->sizes) {
    int64_t sizes[BUILT_MOST_WORDS] = {0}, *next = sizes;
    for (int i = count; i < entry->work->param_count; i++) words[i] = BUILT_WORD(&sizes[i - count]);
    status = built_run_stage(entry->sizes, words, error);
    for (int i = 0; !status && i < call->result_count; i++) {
      if (!results[i].allocated) continue;
      status = built_allocate(&results[i], given, next, error);
      for (int axis = 0; axis < results[i].rank; axis++) words[count++] = (uint64_t)*next++;
    }
  }
  for (int i = 0; i < call->result_count; i++) words[count++] = BUILT_WORD(built_elements(&results[i], given));
  if (!status) status = built_run_stage(entry->work, words, error);
  built_release(call, given, words);
  return built_finish(call, given, status);
}
