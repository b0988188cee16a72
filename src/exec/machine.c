// The record of kernels' run-time errors, which all programs on a device share. It names a program by its ticket and a
// CHECK by its site there.
#include "exec/host.h"

enum { COUNTER_BYTES = IR_COUNTER_COUNT * sizeof(uint64_t), STATUS_BYTES = KERNEL_STATUS_WORDS * sizeof(int64_t) };
enum { RECORD_BYTES = (KERNEL_BARRIER_WORD + 1) * sizeof(int64_t) };
enum { TICKET_BITS = 16, TICKETS = 1 << TICKET_BITS, LATEST_RUN = INT32_MAX >> TICKET_BITS };

// A kernel that stopped half way may have left the counters set.
static bool clear_records(machine *m, failure *why) {
  static const char zeros[COUNTER_BYTES + RECORD_BYTES] = {0};
  engine_stats *counted = engine_counters(m->engine);
  uint64_t uploads = counted->uploads;
  bool cleared = engine_write(m->engine, m->status, 0, zeros, RECORD_BYTES, why) &&
                 engine_write(m->engine, m->counters, 0, zeros, COUNTER_BYTES, why);
  counted->uploads = uploads;
  return cleared;
}

void machine_forget_launch(machine *m) {
  m->pending = false;
  clear_records(m, &(failure){0});
}

machine *machine_new(engine *e, failure *why) {
  machine *m = mem_alloc(sizeof *m);
  if (!m) {
    fail_memory(why);
    return NULL;
  }
  m->engine = e;
  m->device = engine_device(e);
  m->status = engine_alloc(e, RECORD_BYTES, why);
  m->counters = m->status ? engine_alloc(e, COUNTER_BYTES, why) : NULL;
  if (m->counters && clear_records(m, why)) return m;
  machine_free(m);
  return NULL;
}

void machine_free(machine *m) {
  if (!m) return;
  engine_release(m->engine, m->status);
  engine_release(m->engine, m->counters);
  mem_free((void *)m->programs);
  mem_free(m);
}

bool machine_enrol(machine *m, program *p, failure *why) {
  int ticket = 0;
  while (ticket < m->program_capacity && m->programs[ticket]) ticket++;
  if (ticket == TICKETS) return fail(why, FAILURE_MEMORY, "a context holds at most %d programs and plans", TICKETS);
  if (ticket == m->program_capacity) {
    int capacity = 2 * ticket + 16;
    program **grown = mem_resize((void *)m->programs, (size_t)capacity * sizeof(program *));
    if (!grown) return fail_memory(why);
    for (int i = ticket; i < capacity; i++) grown[i] = NULL;
    m->programs = grown;
    m->program_capacity = capacity;
  }
  m->programs[ticket] = p;
  p->ticket = ticket;
  return true;
}

void machine_withdraw(machine *m, const program *p) {
  if (p->ticket >= m->program_capacity || m->programs[p->ticket] != p) return;
  if (m->pending && p->lowering && p->lowering->sites.count) machine_check(m, NULL, &m->found);
  m->programs[p->ticket] = NULL;
}

int32_t machine_stamp(const machine *m, const program *p) {
  uint64_t run = m->runs - m->base_run;
  return (int32_t)(run < LATEST_RUN ? run : LATEST_RUN) << TICKET_BITS | p->ticket;
}

static const ir_node *failed_check(const machine *m, const int64_t *status) {
  uint32_t site = (uint32_t)status[0], ticket = (uint32_t)status[1] % TICKETS;
  const program *p = ticket < (uint32_t)m->program_capacity ? m->programs[ticket] : NULL;
  return p && p->lowering && site <= (uint32_t)p->lowering->sites.count ? p->lowering->sites.items[site - 1] : NULL;
}

static bool report(const ir_node *check, const int64_t *status, failure *why) {
  ir_type types[IR_CHECK_VALUES] = {0};
  ir_word values[IR_CHECK_VALUES] = {{0}};
  for (int i = 0; i < IR_CHECK_VALUES && i + 2 < check->args.count; i++) {
    types[i] = ir_arg(check, i + 2)->type;
    values[i] = ir_word_of_bits(types[i], (uint64_t)status[i + 2]);
  }
  return ir_report(why, check->at, check->attr.text, types, values);
}

bool machine_check(machine *m, int64_t *scratch, failure *why) {
  int64_t copy[KERNEL_STATUS_WORDS];
  const int64_t *status = m->device->host_memory ? m->status->memory : copy;
  if (!m->device->host_memory) {
    engine_stats *counted = engine_counters(m->engine);
    uint64_t downloads = counted->downloads;
    if (!engine_read(m->engine, m->status, 0, copy, STATUS_BYTES, why)) return false;
    counted->downloads = downloads;
  }
  m->pending = false;
  bool capped = status[KERNEL_STATUS_WORDS - 1] != 0;
  if (!(uint32_t)status[0] && !capped) return true;
  const ir_node *check = capped ? NULL : failed_check(m, status);
  if (check && scratch && check->attr.kind == IR_CHECK_SCRATCH) {
    *scratch = status[2];
    return clear_records(m, why);
  }
  // On a device that finishes each launch before the next, no other value is touched by the error.
  m->failures += !m->device->host_memory;
  uint64_t run = m->base_run + (check ? (uint32_t)status[1] >> TICKET_BITS : 0);
  if (!m->first_spoiled || run < m->first_spoiled) m->first_spoiled = run;
  if (check)
    report(check, status, why);
  else if (capped)
    fail(why, FAILURE_RUN,
         "a loop was cut short: the driver of %s has a limit of 65535 iterations for all the loops of a thread; use "
         "another device",
         m->device->name);
  else
    fail(why, FAILURE_INTERNAL, "internal error: a kernel left an unknown error record");
  clear_records(m, why);
  return false;
}

bool machine_sync(machine *m, failure *why) {
  if (m->found.kind != FAILURE_NONE) {
    if (why->kind == FAILURE_NONE) *why = m->found;
    m->found.kind = FAILURE_NONE;
    if (m->pending) machine_check(m, NULL, why);
    return false;
  }
  return m->pending ? machine_check(m, NULL, why) : engine_wait(m->engine, why);
}

bool machine_may_have_failed(const machine *m) { return m->pending || m->found.kind != FAILURE_NONE; }
uint64_t machine_runs(const machine *m) { return m->runs; }
void machine_expect_errors(machine *m) { m->pending = true; }
void machine_forget_errors(machine *m) { m->pending = false; }
uint64_t machine_failures(const machine *m) { return m->failures; }

uint64_t machine_take_first_spoiled(machine *m) {
  uint64_t run = m->first_spoiled;
  m->first_spoiled = 0;
  return run;
}
