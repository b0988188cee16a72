// The inside of programs and of the machine. Private to this folder.
#ifndef HONE_EXEC_HOST_H
#define HONE_EXEC_HOST_H

#include "exec/program.h"
#include "interp/interp.h"
#include "opt/lower/lower.h"

typedef enum kernel_form { FORM_NARROW, FORM_WIDE, FORM_COUNT } kernel_form;

typedef struct launch_form {
  const lowered *code;
  device_kernel *kernel; // NULL until its module is built, and if the device cannot run it
  device_arg *args;
  int64_t capacity;      // the scratch memory that a thread needed last time
  int64_t shared_bytes;  // of a block
  engine_module *module; // in one of the launches that were built together
} launch_form;

// What is worked out once for a node of the host program.
typedef struct step {
  ir_values consumed;  // arrays that it takes over
  ir_values finished;  // arrays that nothing needs after it
  ir_values unused[2]; // parameters of its regions that they do not use
  datum *passing;      // values on their way into or out of a region; for a LAUNCH, its arrays' copies
  void *elements;      // LITERAL: room for them
  bool deferred;       // EMPTY: the LAUNCH that fills it finds its memory
  launch_form forms[FORM_COUNT];
  engine_label label;
} step;

typedef LIST(const ir_node *) launch_list;

struct program {
  machine *machine;
  arena memory;
  const ir_function *function; // the host program, or on `ref` the function as it came
  engine_label label;          // on `ref`, of the whole function
  opt_target target;
  const ir_function *guard; // if set, whether the program serves some arguments
  ir_word *guard_words;     // by its values
  bool flushes;             // denormals, on a GPU
  int ticket;
  lowering *lowering;
  launch_list launches;
  bool lowered[FORM_COUNT];
  step *steps; // by node
  ir_values unused_params;
  ir_word *words;   // by value
  buffer **buffers; // by value; all NULL between runs
  // By result: which of the last run's new arrays it ended up in, counted from 1; less for none.
  int64_t *sources;
};

struct machine {
  engine *engine;
  const device_info *device;
  buffer *status, *counters;
  bool pending; // kernels that can fail have been queued since the status was read
  uint64_t failures;
  failure found;               // by a wait that had nobody to tell
  uint64_t runs, base_run;     // how many have started, and the last that started with nothing pending
  uint64_t births, base_birth; // how many arrays programs have made, and how many before this run
  uint64_t first_spoiled;      // 0 for none
  program **programs;          // by ticket
  int program_capacity;
  collective_handler *collective;
  void *collective_data;
};

// machine.c
bool machine_enrol(machine *m, program *p, failure *why);
void machine_withdraw(machine *m, const program *p);
// What the program's kernels give a failed CHECK: its ticket, and above that the run, counted from `base_run`.
int32_t machine_stamp(const machine *m, const program *p);
// Clears what an interrupted launch has left half written.
void machine_forget_launch(machine *m);
// Waits for the kernels. If one asked for scratch memory, `scratch` gets how much; otherwise as machine_sync.
bool machine_check(machine *m, int64_t *scratch, failure *why);

// program.c and modules.c: lower all of the program's kernels in one form, or build one and its group, unless that has
// been done. If the program `is_running`, the groups that lie ahead are built with it.
bool program_lower(program *p, kernel_form form, failure *why);
bool program_build(program *p, const ir_node *launch, kernel_form form, bool is_running, failure *why);

// foresight.c, while the program runs
launch_list foresee_launches(job *j, const program *p);

// host.c
void host_prepare(job *j, program *p);
bool host_run(program *p, datum *args, datum *results, failure *why);
bool host_array_bytes(const program *p, const ir_value *array, uint64_t *bytes, failure *why);
// Memory for a new array: the caller's own, if the array is expected to become a result that the caller has room for.
buffer *host_allocate(program *p, const ir_value *array, uint64_t bytes, failure *why);
// The array's memory, for the node to write: taken over if nothing else can see it, or else a copy.
buffer *host_take(program *p, const ir_node *node, int index, failure *why);
bool host_print(const program *p, const char *format, const ir_printed *values, failure *why);

// host_collective.c: a COLLECTIVE of a host program, and one of the interpreter, whose `machine` is given as its data.
bool host_collective(program *p, const ir_node *node, failure *why);
bool host_collective_interpreted(void *machine, const ir_node *node, const interp_datum *args, interp_datum *results,
                                 failure *why);

// host_launch.c
bool host_launch(program *p, const ir_node *launch, failure *why);

#endif
