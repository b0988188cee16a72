// Finds out whether a launcher has started this process as one of several ranks, and joins and leaves them.
#include "cli/ranks.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "cli/io/formats.h"
#include "cli/io/output.h"
#include "cli/progress.h"
#include "device/system.h"
#include "lang/lang.h"
#include "ranks/checkpoint.h"

// How long a rank that has failed waits for the others to hear of it, before it ends them.
static const double PATIENCE = 2;
static const double CHECKPOINT_SECONDS = 600;

static _Atomic(ranks *) joined;

// The variables in which launchers give the number of ranks, or else only the process's own. One launcher may run
// inside another, so the inner kinds come first.
static const struct {
  const char *variable;
  bool is_count;
} launchers[] = {
    {"OMPI_COMM_WORLD_SIZE", true},
    {"MV2_COMM_WORLD_SIZE", true},
    {"PMI_SIZE", true},
    {"PMI_ID", false},
    {"PALS_RANKID", false},
    {"ALPS_APP_PE", false},
    {"SLURM_STEP_NUM_TASKS", true},
    {"PMIX_RANK", false},
};

typedef struct launch {
  bool may_have_others;
  long least_count;
} launch;

static launch find_launch(void) {
  for (size_t i = 0; i < COUNT_OF(launchers); i++) {
    const char *value = system_setting(launchers[i].variable);
    // `srun --pty` starts one shell, whatever its number of tasks.
    if (!value || (strncmp(launchers[i].variable, "SLURM", 5) == 0 && system_setting("SLURM_PTY_PORT"))) continue;
    long count = strtol(value, NULL, 10) + !launchers[i].is_count;
    return (launch){count > 1 || !launchers[i].is_count, count};
  }
  return (launch){false, 1};
}

bool cli_is_launched(void) { return find_launch().may_have_others; }

typedef struct inquiry {
  const char *path;
  const char *const *callees;
  int count;
  const lang_module *module;
  bool found;
} inquiry;

static void ask_first_callee(job *j, void *data) {
  inquiry *q = data;
  q->found = lang_reaches_spmd(j, lang_parse_callee(j, q->module, q->callees[0]));
}

static void ask_callees(job *j, void *data) {
  inquiry *q = data;
  q->module = q->path ? lang_load_file(j, q->path, NULL) : NULL;
  for (; q->count > 0 && !q->found; q->count--, q->callees++) cli_try(&(failure){0}, ask_first_callee, q);
}

bool cli_reaches_spmd(const char *path, const char *const *callees, int count) {
  inquiry q = {.path = path, .callees = callees, .count = count};
  cli_try(&(failure){0}, ask_callees, &q);
  return q.found;
}

bool cli_prints_to_terminal(void) {
  return isatty(STDOUT_FILENO) && !cli_is_launched() && !system_setting("OMPI_COMM_WORLD_SIZE");
}

static hone_ranks *start_mpi(job *j) {
  void *library = system_open_nearby(NETWORK_LIBRARY);
  network_starter *start = library ? (network_starter *)dlsym(library, NETWORK_ENTRY) : NULL;
  if (!start)
    REFUSE(j, "this is one of several ranks, but %s\nInstall libopenmpi-dev and openmpi-bin, and build Hone again.",
           dlerror());
  hone_ranks *network = start();
  if (!network) job_fail(j, FAILURE_DEVICE, (position){0}, "MPI could not start");
  // An MPI that does not understand the launcher takes each process for a job of its own.
  if (network->count == 1 && find_launch().least_count > 1) {
    network->close(network);
    REFUSE(j, "a launcher has started several ranks, but Hone's MPI sees only one\n"
              "Use the launcher of the MPI that Hone was built with; for Slurm, that is `srun --mpi=pmix` or `pmi2`.");
  }
  return network;
}

static void give_up(const ranks *r, const failure *why) {
  progress_mute(false);
  int status = cli_report(why);
  io_abandon_outputs();
  cli_abandon_ranks();
  r->network->abort(r->network, status);
  _Exit(status);
}

static const checkpoints *wanted_checkpoints(job *j, const invocation *call) {
  const char *path = call->options[OPTION_CHECKPOINT];
  if (call->options[OPTION_EVERY] && !path) cli_misuse(j, call, "--every needs --checkpoint");
  if (!path && !call->options[OPTION_RESUME]) return NULL;
  if (!call->options[OPTION_DISTRIBUTE]) cli_misuse(j, call, "--checkpoint and --resume need --distribute");
  const char *ending = path ? strrchr(path, '.') : NULL;
  if (ending && (strcmp(ending, ".hone") == 0 || io_format_of(path)))
    REFUSE(j, "--checkpoint takes a file of its own to write, and %s has the ending of a program or of data", path);
  for (int i = 0; path && i < call->words.count; i++)
    if (strcmp(call->words.items[i], path) == 0) REFUSE(j, "the checkpoint would overwrite the input %s", path);
  if (path) io_check_writable(j, path);
  checkpoints *wanted = NEW(j, checkpoints);
  *wanted = (checkpoints){path, call->options[OPTION_RESUME], cli_seconds(j, call, OPTION_EVERY, CHECKPOINT_SECONDS)};
  return wanted;
}

// Ranks may differ in their devices, and in nothing else.
static int64_t command_site(const invocation *call) {
  uint64_t hash = 0;
  for (int i = 0; i < call->words.count; i++)
    hash = hash_bytes(hash, call->words.items[i], strlen(call->words.items[i]));
  for (int i = 0; i < call->outputs.count; i++)
    hash = hash_bytes(hash, call->outputs.items[i], strlen(call->outputs.items[i]));
  for (int i = 0; i < OPTION_COUNT; i++)
    if (call->options[i] && i != OPTION_DEVICE)
      hash = hash_bytes(hash_mix(hash, (uint64_t)i), call->options[i], strlen(call->options[i]));
  return (int64_t)(hash >> 2) + SITE_NODES;
}

void cli_join_ranks(job *j, invocation *call, bool is_spmd) {
  if (is_spmd || call->options[OPTION_DISTRIBUTE]) {
    call->ranks = ranks_new(cli_is_launched() ? start_mpi(j) : NULL, j->why);
    if (!call->ranks) job_stop(j);
    call->ranks->patience = PATIENCE;
    call->ranks->give_up = give_up;
    atomic_store(&joined, call->ranks);
    progress_mute(call->ranks->rank != 0);
    if (!ranks_start(call->ranks, command_site(call), j->why)) job_stop(j);
  }
  const checkpoints *wanted = wanted_checkpoints(j, call);
  if (call->ranks) call->ranks->checkpoints = wanted;
  if (!cli_is_first_rank(call)) call->options[OPTION_PROFILE] = NULL;
}

int cli_agree(const invocation *call, int status, failure *why) {
  ranks *r = call->ranks;
  // A failure that a test expected has been dealt with.
  if (r && !why->kind) r->told = false;
  if (r && ranks_agree(r, SITE_COMMAND, (position){0}, why)) ranks_broadcast(r, 0, &status, sizeof status, why);
  return status;
}

void cli_abandon_ranks(void) {
  ranks *r = atomic_load(&joined);
  const char *path = r ? atomic_load(&r->unfinished) : NULL;
  if (path) unlink(path);
}

void cli_leave_ranks(invocation *call) {
  atomic_store(&joined, NULL);
  ranks_free(call->ranks);
  call->ranks = NULL;
}
