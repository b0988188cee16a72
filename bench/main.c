// The benchmark's command. A child process runs the workloads; after a failure, a crash or a hang, a new one goes on
// with the next, since a GPU's error can outlast its context.
#include <ftw.h>
#include <hone.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "measure.h"

static const char usage[] =
    "usage: bench DEVICE [WORKLOAD...] [OPTION...]\n"
    "Prints `hone,workload,median_ms,first_call_ms`, or `hone,workload,failed,\"why\"`.\n"
    "A WORKLOAD is a name, `standard` (the default), `siblings` or `all`.\n"
    "  --scale F     do F times the work\n"
    "  --runs N      time N runs, instead of 21 short or 3 long ones\n"
    "  --timeout S   give up on a workload after S seconds (300)\n"
    "  --counters    add a run's launches, allocations and downloads\n"
    "  --profile DIR then capture some more runs, with a mark after each, in DIR/WORKLOAD.csv\n"
    "  --list        run nothing; print the device, and each workload's size and the bytes that it must move\n";

enum { MOST_CHOSEN = 256, WRONG_CALL = 2, REPORTED = 3 };

typedef struct options {
  const char *device, *profiles;
  double scale, runs, timeout;
  bool counters, list;
  int count;
  const workload *chosen[MOST_CHOSEN];
  char caches[PATH_MAX - 16];
} options;

static bool choose(options *o, const char *name) {
  int before = o->count;
  for (const workload *w = workloads; w < workloads + workload_count && o->count < MOST_CHOSEN; w++)
    if (!strcmp(name, w->name) || !strcmp(name, "all") || !strcmp(name, w->sibling ? "siblings" : "standard"))
      o->chosen[o->count++] = w;
  return o->count > before;
}

static bool read_number(const char *word, double *number) {
  char *end = NULL;
  if (word) *number = strtod(word, &end);
  return word && !*end && *number > 0 && *number <= 1e6;
}

static bool read_options(options *o, char **words) {
  for (; *words; words++) {
    const char *word = *words;
    bool known = true;
    if (!strcmp(word, "--scale"))
      known = read_number(*++words, &o->scale);
    else if (!strcmp(word, "--runs"))
      known = read_number(*++words, &o->runs);
    else if (!strcmp(word, "--timeout"))
      known = read_number(*++words, &o->timeout);
    else if (!strcmp(word, "--counters"))
      o->counters = true;
    else if (!strcmp(word, "--profile") && words[1])
      o->profiles = *++words;
    else if (!strcmp(word, "--list"))
      o->list = true;
    else if (!o->device && *word != '-')
      o->device = word;
    else
      known = choose(o, word);
    if (known) continue;
    fprintf(stderr, "bench: `%s` is no workload or option, or lacks a positive number\n", word);
    return false;
  }
  return o->device && (o->count > 0 || choose(o, "standard"));
}

static void report_failure(const workload *w, const char *why) {
  printf("hone,%s,failed,\"", w->name);
  for (; *why; why++) putchar(*why == '"' ? '\'' : *why == '\n' ? ' ' : *why);
  puts("\"");
  fflush(stdout);
}

static bool run_workload(const options *o, int index, bool is_gpu) {
  const workload *w = o->chosen[index];
  double size = (double)(is_gpu ? w->gpu_size : w->cpu_size) * pow(o->scale, 1.0 / w->power);
  trial t = {.workload = w, .size = (int64_t)fmax(size + 0.5, 3)};
  if (o->list) return printf("%s,%" PRId64 ",%.0f\n", w->name, t.size, w->bytes * pow((double)t.size, w->power)) > 0;
  char cache[PATH_MAX];
  snprintf(cache, sizeof cache, "%s/%d", o->caches, index);
  setenv("HONE_CACHE", cache, 1);
  alarm((unsigned)ceil(o->timeout));
  measurement m = {0};
  if (!measure(&t, o->device, (int)ceil(o->runs), o->profiles, &m)) {
    report_failure(w, t.message);
    return false;
  }
  printf("hone,%s,%.3f,%.0f", w->name, m.median_ms, m.first_call_ms);
  if (o->counters) printf(",%" PRIu64 ",%" PRIu64 ",%" PRIu64, m.launches, m.allocations, m.downloads);
  return putchar('\n') != EOF && fflush(stdout) == 0;
}

// Gives the child's exit status. The context here keeps the driver's state alive between the workloads' own.
static int run_from(const options *o, volatile int *next) {
  hone_ctx *ctx = hone_open(o->device);
  hone_device device;
  int status = hone_get_device(ctx, &device) == 0 ? 0 : WRONG_CALL;
  if (status)
    fprintf(stderr, "bench: %s\n", hone_error(ctx));
  else if (o->list)
    printf("%s,%s,%s\n", device.name, device.is_gpu ? "gpu" : "cpu", device.description);
  for (; status == 0 && *next < o->count; ++*next)
    if (!run_workload(o, *next, device.is_gpu)) return REPORTED;
  hone_close(ctx);
  return status;
}

static int supervise(const options *o) {
  volatile int *next = mmap(NULL, sizeof *next, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (next == MAP_FAILED) return 1;
  for (int failed = 0;; failed = 1, ++*next) {
    if (*next >= o->count) return failed;
    pid_t child = fork();
    if (child == 0) exit(run_from(o, next));
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child) return 1;
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    if (code == 0) return failed;
    if (code == WRONG_CALL || *next >= o->count) return code == WRONG_CALL ? code : 1;
    if (code > 0 && code != REPORTED) report_failure(o->chosen[*next], "the process ended");
    if (code < 0)
      report_failure(o->chosen[*next], WTERMSIG(status) == SIGALRM ? "timed out" : strsignal(WTERMSIG(status)));
  }
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

int main(int count, char **words) {
  if (count == 2 && !strcmp(words[1], "--help")) return fputs(usage, stdout) == EOF;
  static options o = {.scale = 1, .timeout = 300};
  if (count < 2 || !read_options(&o, words + 1)) {
    fputs(usage, stderr);
    return WRONG_CALL;
  }
  const char *temporary = getenv("TMPDIR");
  snprintf(o.caches, sizeof o.caches, "%s/hone-bench-XXXXXX", temporary && *temporary ? temporary : "/tmp");
  if (!mkdtemp(o.caches)) {
    perror(o.caches);
    return 1;
  }
  // A first call must not find its code in a driver's own cache either.
  setenv("CUDA_CACHE_DISABLE", "1", 1);
  setenv("POCL_KERNEL_CACHE", "0", 1);
  setenv("POCL_CACHE_DIR", o.caches, 1);
  int status = supervise(&o);
  nftw(o.caches, remove_file, 16, FTW_DEPTH | FTW_PHYS);
  return status;
}
