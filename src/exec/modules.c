// Builds a program's kernels: equal ones once, and the rest in a few modules, which the device compiles side by side.
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "device/engine/engine_events.h"
#include "exec/host.h"

// A module is worth another start of the compiler for so many bytes of kernels. The number of cores has no say, since
// kernels that are built ahead must be found again by their modules' source.
enum { MODULE_BYTES = 8000, MOST_MODULES = 16 };

typedef struct distinct {
  const char *text;
  uint64_t hash;
  ir_kernel kernel;
  int module;
} distinct;

typedef struct building {
  program *p;
  const ir_node *launch;
  kernel_form form;
  emit_options options;
  LIST(distinct) kernels;
  LIST(launch_form *) forms;
  LIST(int) chosen; // by form: its kernel
  const char *sources[MOST_MODULES];
  int module_count;
} building;

typedef struct request {
  program *p;
  const ir_node *launch;
  kernel_form form;
  bool is_running;
} request;

static bool device_can_run(const device_info *device, const launch_form *form) {
  const lowered *code = form->code;
  return code->kernel.function && form->shared_bytes <= device->max_shared_bytes &&
         (device->has_shared_atomics64 || !code->uses_shared_atomics64) && (device->has_f64 || !code->uses_f64) &&
         (device->has_atomics64 || !code->uses_atomics64) &&
         (code->inputs.count + 1) * (int64_t)sizeof(uint64_t) <= device->max_argument_bytes;
}

// Each variant is built by itself, and only if it is reached.
static const ir_region *group_of(const ir_node *launch) {
  const ir_region *region = launch->parent;
  while (region->owner && !(launch->attr.flags & IR_VARIANT && region->owner->op == IR_IF)) region = region->parent;
  return region;
}

static void add_form(job *j, building *all, launch_form *form) {
  distinct own = {.kernel = form->code->kernel};
  own.kernel.symbol = "kernel";
  own.text = emit_kernels(j, &own.kernel, 1, &all->options);
  own.hash = hash_bytes(form->code->may_not_end, own.text, strlen(own.text));
  int at = 0;
  while (at < all->kernels.count &&
         (all->kernels.items[at].hash != own.hash || strcmp(all->kernels.items[at].text, own.text) != 0))
    at++;
  if (at == all->kernels.count) PUSH(j, all->kernels, own);
  PUSH(j, all->forms, form);
  PUSH(j, all->chosen, at);
}

// Gives the longest kernel that is left to the shortest module, and so on. Gives the number of modules.
static int share_out(building *all, int most) {
  size_t bytes[MOST_MODULES] = {0}, total = 0;
  for (distinct *one = all->kernels.items; one != END_OF(all->kernels); one++) {
    total += strlen(one->text);
    one->module = -1;
  }
  int count = total / MODULE_BYTES < (size_t)most ? (int)(total / MODULE_BYTES) + 1 : most;
  if (count > all->kernels.count) count = all->kernels.count;
  for (int placed = 0; placed < all->kernels.count; placed++) {
    distinct *longest = NULL;
    for (distinct *one = all->kernels.items; one != END_OF(all->kernels); one++)
      if (one->module < 0 && (!longest || strlen(one->text) > strlen(longest->text))) longest = one;
    int shortest = 0;
    for (int module = 1; module < count; module++)
      if (bytes[module] < bytes[shortest]) shortest = module;
    if (!longest) break;
    longest->module = shortest;
    bytes[shortest] += strlen(longest->text);
  }
  return count;
}

static const char *module_source(job *j, building *all, int module) {
  LIST(ir_kernel) kernels = {0};
  for (distinct *one = all->kernels.items; one != END_OF(all->kernels); one++) {
    if (one->module != module) continue;
    one->kernel.symbol = job_format(j, "kernel%d", kernels.count);
    PUSH(j, kernels, one->kernel);
  }
  const char *source = emit_module(j, kernels.items, kernels.count, &all->options);
  return all->p->flushes ? job_format(j, DEVICE_FLUSH_LINE "%s", source) : source;
}

static void write_modules(job *j, building *all) {
  program *p = all->p;
  engine *e = p->machine->engine;
  all->options = program_dialect(p->machine->device, p->target.exact);
  all->options.flushes = p->flushes;
  for (int i = 0; i < p->launches.count; i++) {
    launch_form *form = &p->steps[p->launches.items[i]->id].forms[all->form];
    if (group_of(p->launches.items[i]) == group_of(all->launch) && device_can_run(p->machine->device, form))
      add_form(j, all, form);
  }
  all->module_count = share_out(all, engine_compiles_in_parallel(e) ? MOST_MODULES : 1);
  for (int i = 0; i < all->module_count; i++) all->sources[i] = module_source(j, all, i);
}

static void find_kernels(job *j, const building *all, const char *label) {
  const program *p = all->p;
  engine *e = p->machine->engine;
  engine_module *modules[MOST_MODULES] = {0};
  for (int i = 0; i < all->forms.count; i++) {
    launch_form *form = all->forms.items[i];
    const distinct *one = &all->kernels.items[all->chosen.items[i]];
    if (!modules[one->module] && !form->module)
      form->module = engine_build(e, all->sources[one->module], p->target.exact, label, j->why);
    if (!modules[one->module]) modules[one->module] = form->module;
    if (!modules[one->module]) job_stop(j);
    device_entry entry = {one->kernel.symbol, emit_dynamic_shared_bytes(j, &one->kernel, all->options.language),
                          form->code->may_not_end, form->code->is_cooperative,
                          ir_contains(one->kernel.function->body, ir_is_subgroup_op)};
    form->kernel = engine_find(e, modules[one->module], &entry, j->why);
    if (!form->kernel) job_stop(j);
  }
}

static int longest_first(const void *a, const void *b) {
  const char *left = *(const char *const *)a, *right = *(const char *const *)b;
  return strlen(left) == strlen(right) ? strcmp(left, right) : strlen(left) > strlen(right) ? -1 : 1;
}

static void build_job(job *j, void *data) {
  const request *asked = data;
  program *p = asked->p;
  engine *e = p->machine->engine;
  bool looks_ahead = asked->is_running && asked->form == FORM_NARROW && engine_compiles_in_parallel(e);
  launch_list wanted = looks_ahead ? foresee_launches(j, p) : (launch_list){0};
  PUSH(j, wanted, asked->launch);
  LIST(building) groups = {0};
  LIST(const char *) sources = {0};
  for (int i = 0; i < wanted.count; i++) {
    const launch_form *form = &p->steps[wanted.items[i]->id].forms[asked->form];
    bool is_new = !form->kernel && device_can_run(p->machine->device, form);
    for (int k = 0; k < groups.count && is_new; k++)
      is_new = group_of(groups.items[k].launch) != group_of(wanted.items[i]);
    if (!is_new) continue;
    building group = {.p = p, .launch = wanted.items[i], .form = asked->form};
    write_modules(j, &group);
    PUSH(j, groups, group);
    for (int k = 0; k < group.module_count; k++) PUSH(j, sources, group.sources[k]);
  }
  if (!sources.count) return;
  qsort((void *)sources.items, (size_t)sources.count, sizeof(char *), longest_first);
  int count = 1;
  for (int i = 1; i < sources.count; i++)
    if (strcmp(sources.items[i], sources.items[count - 1]) != 0) sources.items[count++] = sources.items[i];
  const char *label = p->steps[asked->launch->id].label.name;
  if (!engine_compile_ahead(e, sources.items, count, p->target.exact, label, j->why)) job_stop(j);
  for (int i = 0; i < groups.count; i++) find_kernels(j, &groups.items[i], label);
}

bool program_build(program *p, const ir_node *launch, kernel_form form, bool is_running, failure *why) {
  if (p->steps[launch->id].forms[form].kernel) return true;
  int64_t start = clock_now();
  arena memory = {0};
  bool built = program_lower(p, form, why) && job_run(&memory, why, build_job, &(request){p, launch, form, is_running});
  arena_free(&memory);
  return built && engine_report(p->machine->engine, EVENT_COMPILE, NULL, start, why);
}
