// The vulkan device. Commands gather in a ring of batches, with a barrier before each, so that they run in order.
// Kernels reach buffers by their addresses, which needs no descriptors and has no limit on their range.
#include "device/backends.h"

#include "base/clock.h"
#include "base/memory.h"
#include "device/staging.h"
#include "device/vulkan/durations.h"
#include "device/vulkan/vulkan_driver.h"

enum { BATCHES = 4, BATCH_COMMANDS = 32, PUSHED_WORDS = 16, SPILL_WORDS = BATCH_COMMANDS * DEVICE_MOST_ARGUMENTS };
enum { MOST_TIMERS = 8192, SPIN_NANOSECONDS = 5000000 };
enum { SLOWEST_COPY = 2 }; // bytes a nanosecond

// Drivers make few allocations, and slowly, so small buffers are pieces of a slab.
enum { SLAB_PIECES = 64, SMALLEST_PIECE = 256, LARGEST_PIECE = 256 << 10 };

#define INFO(type, tag, ...) (&(Vk##type##Info){.sType = VK_STRUCTURE_TYPE_##tag##_INFO, __VA_ARGS__})
#define STAGES (VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT)
#define WRITES (VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT)
#define MAPPABLE (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)

typedef struct slab {
  VkBuffer buffer;
  VkDeviceMemory memory;
  uint64_t address, piece_bytes;
  uint64_t taken; // a bit for each piece
  struct slab *next;
} slab;

typedef struct piece {
  slab *slab;
  uint64_t offset;
} piece;

// A block's size is part of a pipeline.
typedef struct pipeline {
  VkPipeline handle;
  uint32_t block[3];
  uint64_t number; // no other pipeline of the device has had it
  struct pipeline *next;
} pipeline;

struct device_kernel {
  VkShaderModule shader;
  bool is_unbounded, uses_subgroups;
  pipeline *pipelines;
  device_kernel *next;
};

struct device_module {
  device_binary binary;
  device_kernel *kernels;
};

// Timer n has the timestamps 2n and 2n + 1.
struct device_timer {
  int64_t submitted;
};

// What is remembered of a batch until it has finished.
typedef struct job_record {
  int64_t submitted;
  int launches;
  uint64_t classes[BATCH_COMMANDS];
} job_record;

typedef struct vulkan {
  device base;
  const vulkan_unit *unit;
  vulkan_calls vk;
  VkDevice handle;
  VkQueue queue;
  VkCommandPool pool;
  VkPipelineLayout layout;
  // Batches are counted from 0, and use the place of their number modulo BATCHES.
  VkCommandBuffer batches[BATCHES];
  VkFence fences[BATCHES];
  uint64_t submitted, finished, marks[2];
  int commands, spilled; // in the open batch; it is open if it has commands
  int64_t load;          // the nanoseconds that the open batch may take
  job_record jobs[BATCHES];
  durations durations;
  uint64_t pipelines_made;
  VkResult lost; // what a submission failed with; nothing is in order after that
  slab *slabs;
  slab pinned; // the staging area, and then each batch's room for the arguments that push constants cannot hold
  staging staging;
  VkQueryPool timestamps;
  device_timer timers[MOST_TIMERS];
  int timers_started, timers_submitted, timers_finished;
  int64_t waited, clock_offset; // when the last wait ended; from the device's time to the host's
} vulkan;

static bool usable(void) {
  failure unheard;
  unheard.kind = FAILURE_DEVICE;
  return vulkan_usable(&unheard);
}

static VkCommandBuffer open_batch(const vulkan *v) { return v->batches[v->submitted % BATCHES]; }

static void add_barrier(vulkan *v, VkPipelineStageFlags stages, VkAccessFlags access) {
  VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, WRITES, access};
  v->vk.CmdPipelineBarrier(open_batch(v), STAGES, stages, 0, 1, &barrier, 0, NULL, 0, NULL);
}

static bool submit(vulkan *v, failure *why) {
  if (v->commands && !v->lost) {
    VkCommandBuffer batch = open_batch(v);
    add_barrier(v, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    for (; v->timers_submitted < v->timers_started; v->timers_submitted++)
      v->timers[v->timers_submitted].submitted = clock_now();
    v->jobs[v->submitted % BATCHES].submitted = clock_now();
    v->lost = v->vk.EndCommandBuffer(batch);
    if (!v->lost)
      v->lost = v->vk.QueueSubmit(v->queue, 1, INFO(Submit, SUBMIT, .commandBufferCount = 1, .pCommandBuffers = &batch),
                                  v->fences[v->submitted % BATCHES]);
    v->submitted++;
    v->commands = v->spilled = 0;
    v->load = 0;
  }
  return vulkan_check(v->lost, "start the queued work", why);
}

// Waits for the first `count` batches. Waking from a driver's sleep takes longer than many kernels do.
static bool finish(vulkan *v, uint64_t count, failure *why) {
  for (; v->finished < count && !v->lost; v->finished++) {
    VkFence fence = v->fences[v->finished % BATCHES];
    int64_t until = v->base.info.is_gpu ? clock_now() + SPIN_NANOSECONDS : 0;
    do v->lost = v->vk.GetFenceStatus(v->handle, fence);
    while (v->lost == VK_NOT_READY && clock_now() < until);
    if (v->lost == VK_NOT_READY) v->lost = v->vk.WaitForFences(v->handle, 1, &fence, true, UINT64_MAX);
    if (!v->lost) v->lost = v->vk.ResetFences(v->handle, 1, &fence);
    int64_t now = clock_now();
    if (v->timers_started) v->waited = now;
    job_record *ended = &v->jobs[v->finished % BATCHES];
    while (ended->launches) durations_note(&v->durations, ended->classes[--ended->launches], now - ended->submitted);
  }
  return vulkan_check(v->lost, "finish the queued work", why);
}

static bool vulkan_wait(device *d, failure *why) {
  vulkan *v = (vulkan *)d;
  return vulkan_usable(why) && submit(v, why) && finish(v, v->submitted, why);
}

static void wait_quietly(vulkan *v) {
  failure unheard;
  unheard.kind = FAILURE_DEVICE;
  vulkan_wait(&v->base, &unheard);
}

// Makes room for one more command in the open batch.
static bool prepare(vulkan *v, failure *why) {
  if (!vulkan_usable(why) || ((v->commands == BATCH_COMMANDS || v->lost) && !submit(v, why))) return false;
  if (!v->commands) {
    if (v->submitted >= BATCHES && !finish(v, v->submitted - BATCHES + 1, why)) return false;
    VkResult result =
        v->vk.BeginCommandBuffer(open_batch(v), INFO(CommandBufferBegin, COMMAND_BUFFER_BEGIN,
                                                     .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT));
    if (!vulkan_check(result, "start a batch", why)) return false;
  }
  v->commands++;
  return true;
}

// The same for one that follows all earlier ones, and may take so many nanoseconds.
static bool prepare_in_order(vulkan *v, int64_t duration, failure *why) {
  if (!vulkan_usable(why) || (v->load && v->load + duration > JOB_NANOSECONDS && !submit(v, why)) || !prepare(v, why))
    return false;
  v->load += duration;
  add_barrier(v, STAGES, WRITES | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT);
  return true;
}

static void release_slab(vulkan *v, slab *s) {
  v->vk.DestroyBuffer(v->handle, s->buffer, NULL);
  v->vk.FreeMemory(v->handle, s->memory, NULL);
}

// Drivers list the better of two suitable types first. Gives the number of types if there is none.
static uint32_t memory_type(const vulkan *v, uint32_t allowed, VkMemoryPropertyFlags flags) {
  const VkPhysicalDeviceMemoryProperties *memory = &v->unit->memory;
  uint32_t type = 0;
  while (type < memory->memoryTypeCount &&
         !(allowed >> type & 1 && (memory->memoryTypes[type].propertyFlags & flags) == flags))
    type++;
  return type;
}

static bool fill_slab(vulkan *v, slab *s, uint64_t bytes, VkMemoryPropertyFlags needed, VkMemoryPropertyFlags liked,
                      failure *why) {
  VkBufferUsageFlags usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                             VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  VkResult result =
      v->vk.CreateBuffer(v->handle, INFO(BufferCreate, BUFFER_CREATE, .size = bytes, .usage = usage), NULL, &s->buffer);
  if (!vulkan_check(result, "allocate", why)) return false;
  VkMemoryRequirements needs;
  v->vk.GetBufferMemoryRequirements(v->handle, s->buffer, &needs);
  uint32_t type = memory_type(v, needs.memoryTypeBits, needed | liked);
  if (type == v->unit->memory.memoryTypeCount) type = memory_type(v, needs.memoryTypeBits, needed);
  result = v->vk.AllocateMemory(
      v->handle,
      INFO(MemoryAllocate, MEMORY_ALLOCATE, .allocationSize = needs.size, .memoryTypeIndex = type,
           .pNext = INFO(MemoryAllocateFlags, MEMORY_ALLOCATE_FLAGS, .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)),
      NULL, &s->memory);
  if (result == VK_SUCCESS)
    result = v->vk.BindBufferMemory(v->handle, s->buffer, s->memory, 0);
  else
    s->memory = VK_NULL_HANDLE;
  if (!vulkan_check(result, "allocate", why)) return false;
  s->address =
      v->vk.GetBufferDeviceAddress(v->handle, INFO(BufferDeviceAddress, BUFFER_DEVICE_ADDRESS, .buffer = s->buffer));
  return true;
}

// A large buffer has a slab to itself, which is in no list.
static slab *slab_with_room(vulkan *v, uint64_t bytes, failure *why) {
  uint64_t piece_bytes = SMALLEST_PIECE;
  while (piece_bytes < bytes && piece_bytes <= LARGEST_PIECE) piece_bytes *= 2;
  bool small = piece_bytes <= LARGEST_PIECE;
  for (slab *s = v->slabs; s && small; s = s->next)
    if (s->piece_bytes == piece_bytes && ~s->taken) return s;
  slab *s = mem_alloc(sizeof *s);
  if (!s) {
    fail_memory(why);
    return NULL;
  }
  if (!fill_slab(v, s, small ? SLAB_PIECES * piece_bytes : bytes, 0, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, why)) {
    release_slab(v, s);
    mem_free(s);
    return NULL;
  }
  if (!small) return s;
  s->piece_bytes = piece_bytes;
  s->next = v->slabs;
  return v->slabs = s;
}

static device_memory vulkan_alloc(device *d, uint64_t bytes, failure *why) {
  if (!vulkan_usable(why)) return NULL;
  piece *p = mem_alloc(sizeof *p);
  slab *s = p || fail_memory(why) ? slab_with_room((vulkan *)d, bytes, why) : NULL;
  if (!p || !s) {
    mem_free(p);
    return NULL;
  }
  int place = __builtin_ctzll(~s->taken);
  s->taken |= (uint64_t)1 << place;
  *p = (piece){s, (uint64_t)place * s->piece_bytes};
  return p;
}

static void vulkan_free(device *d, device_memory memory) {
  vulkan *v = (vulkan *)d;
  piece *p = memory;
  slab *s = p->slab;
  s->taken &= ~((uint64_t)1 << (s->piece_bytes ? p->offset / s->piece_bytes : 0));
  mem_free(p);
  if (s->taken) return;
  slab **link = &v->slabs;
  while (s->piece_bytes && *link != s) link = &(*link)->next;
  if (s->piece_bytes) *link = s->next;
  wait_quietly(v);
  if (usable()) release_slab(v, s);
  mem_free(s);
}

static bool vulkan_copy(device *d, device_memory to, uint64_t to_offset, device_memory from, uint64_t from_offset,
                        uint64_t bytes, failure *why) {
  vulkan *v = (vulkan *)d;
  const piece *source = from;
  const piece *target = to;
  if (!prepare_in_order(v, (int64_t)bytes / SLOWEST_COPY + 1, why)) return false;
  VkBufferCopy range = {source->offset + from_offset, target->offset + to_offset, bytes};
  v->vk.CmdCopyBuffer(open_batch(v), source->slab->buffer, target->slab->buffer, 1, &range);
  return true;
}

static piece pinned_piece(device *d, const char *place) {
  vulkan *v = (vulkan *)d;
  return (piece){&v->pinned, (uint64_t)(place - v->staging.pinned)};
}

static bool upload(device *d, device_memory to, uint64_t offset, const void *from, size_t bytes, failure *why) {
  piece source = pinned_piece(d, from);
  return vulkan_copy(d, to, offset, &source, 0, bytes, why);
}

static bool download(device *d, device_memory from, uint64_t offset, void *to, size_t bytes, failure *why) {
  piece target = pinned_piece(d, to);
  return vulkan_copy(d, &target, 0, from, offset, bytes, why);
}

static bool mark(device *d, int half, failure *why) {
  vulkan *v = (vulkan *)d;
  bool started = submit(v, why);
  v->marks[half] = v->submitted;
  return started;
}

static bool await(device *d, int half, failure *why) { return finish((vulkan *)d, ((vulkan *)d)->marks[half], why); }

static const staging_calls transfers = {upload, download, mark, await};

static bool vulkan_write(device *d, device_memory to, uint64_t offset, const void *from, uint64_t bytes, failure *why) {
  return vulkan_usable(why) && staging_write(&((vulkan *)d)->staging, to, offset, from, bytes, why);
}

static bool vulkan_read(device *d, device_memory from, uint64_t offset, void *to, uint64_t bytes, failure *why) {
  return staging_read(&((vulkan *)d)->staging, from, offset, to, bytes, why);
}

static device_module *vulkan_load(device *d, const device_binary *binary, bool exact, failure *why) {
  (void)d, (void)exact;
  device_module *module = mem_alloc(sizeof *module + binary->size);
  if (module)
    module->binary = (device_binary){memcpy(module + 1, binary->bytes, binary->size), binary->size};
  else
    fail_memory(why);
  return module;
}

static device_module *vulkan_build(device *d, const char *source, bool exact, device_binary *binary, failure *why) {
  if (exact) {
    fail(why, FAILURE_REFUSED, "%s cannot give exact results: Vulkan promises no correctly rounded division",
         d->info.name);
    return NULL;
  }
  bool compiled = vulkan_usable(why) && spirv_compile(source, &((vulkan *)d)->unit->shaders, binary, why);
  return compiled ? vulkan_load(d, binary, exact, why) : NULL;
}

static device_kernel *vulkan_find(device *d, device_module *module, const device_entry *entry, failure *why) {
  vulkan *v = (vulkan *)d;
  const spirv_kernel *code = spirv_find(&module->binary, entry->symbol);
  if (!code) fail(why, FAILURE_DEVICE, "Vulkan failed to find a kernel: the module has no `%s`", entry->symbol);
  if (!code || !vulkan_usable(why)) return NULL;
  device_kernel *kernel = mem_alloc(sizeof *kernel);
  VkResult result = VK_ERROR_OUT_OF_HOST_MEMORY;
  if (kernel)
    result = v->vk.CreateShaderModule(v->handle,
                                      INFO(ShaderModuleCreate, SHADER_MODULE_CREATE,
                                           .codeSize = code->count * sizeof(uint32_t), .pCode = code->words),
                                      NULL, &kernel->shader);
  if (!vulkan_check(result, "load a kernel", why) || !kernel) {
    mem_free(kernel);
    return NULL;
  }
  kernel->is_unbounded = entry->is_unbounded;
  kernel->uses_subgroups = entry->uses_subgroups;
  kernel->next = module->kernels;
  return module->kernels = kernel;
}

static void vulkan_unload(device *d, device_module *module) {
  vulkan *v = (vulkan *)d;
  wait_quietly(v);
  for (device_kernel *kernel = module->kernels, *later; kernel; kernel = later) {
    later = kernel->next;
    for (pipeline *p = kernel->pipelines, *next; p; p = next) {
      next = p->next;
      if (usable()) v->vk.DestroyPipeline(v->handle, p->handle, NULL);
      mem_free(p);
    }
    if (usable()) v->vk.DestroyShaderModule(v->handle, kernel->shader, NULL);
    mem_free(kernel);
  }
  mem_free(module);
}

static const pipeline *pipeline_for(vulkan *v, device_kernel *kernel, const int64_t block[3], failure *why) {
  for (const pipeline *p = kernel->pipelines; p; p = p->next)
    if (p->block[0] == block[0] && p->block[1] == block[1] && p->block[2] == block[2]) return p;
  if (!vulkan_usable(why) || !block_fits(&v->base.info, block, why)) return NULL;
  pipeline *p = mem_alloc(sizeof *p);
  if (!p) {
    fail_memory(why);
    return NULL;
  }
  *p = (pipeline){.block = {(uint32_t)block[0], (uint32_t)block[1], (uint32_t)block[2]},
                  .number = ++v->pipelines_made,
                  .next = kernel->pipelines};
  static const VkSpecializationMapEntry axes[] = {{0, 0, 4}, {1, 4, 4}, {2, 8, 4}};
  VkSpecializationInfo sizes = {COUNT_OF(axes), axes, sizeof p->block, p->block};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfoEXT lanes = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO_EXT,
      .requiredSubgroupSize = (uint32_t)v->base.info.subgroup};
  const VkComputePipelineCreateInfo *create =
      INFO(ComputePipelineCreate, COMPUTE_PIPELINE_CREATE, .layout = v->layout,
           .stage = *INFO(PipelineShaderStageCreate, PIPELINE_SHADER_STAGE_CREATE, .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                          .pNext = kernel->uses_subgroups && v->unit->fixes_subgroup ? &lanes : NULL,
                          .module = kernel->shader, .pName = "main", .pSpecializationInfo = &sizes));
  if (vulkan_check(v->vk.CreateComputePipelines(v->handle, VK_NULL_HANDLE, 1, create, NULL, &p->handle),
                   "compile a kernel", why))
    return kernel->pipelines = p;
  mem_free(p);
  return NULL;
}

static uint64_t argument_word(const device_arg *arg) {
  const piece *p = arg->memory;
  return arg->size ? arg->bits : p ? p->slab->address + p->offset : 0;
}

static bool vulkan_launch(device *d, device_kernel *kernel, const int64_t grid[3], const int64_t block[3],
                          const device_arg *args, int count, failure *why) {
  vulkan *v = (vulkan *)d;
  const pipeline *p = pipeline_for(v, kernel, block, why);
  if (!p) return false;
  uint64_t key = launch_class(p->number, grid, args, count);
  if (!prepare_in_order(v, kernel->is_unbounded ? JOB_NANOSECONDS : durations_bound(&v->durations, key), why))
    return false;
  job_record *record = &v->jobs[v->submitted % BATCHES];
  record->classes[record->launches++] = key;
  uint64_t words[PUSHED_WORDS] = {0};
  int pushed = count <= PUSHED_WORDS ? count : PUSHED_WORDS - 1;
  for (int i = 0; i < pushed; i++) words[i] = argument_word(&args[i]);
  if (pushed < count) {
    uint64_t offset = STAGING_BYTES + (v->submitted % BATCHES * SPILL_WORDS + (uint64_t)v->spilled) * sizeof *words;
    uint64_t *rest = (uint64_t *)(v->staging.pinned + offset);
    for (int i = pushed; i < count; i++) *rest++ = argument_word(&args[i]);
    words[pushed] = v->pinned.address + offset;
    v->spilled += count - pushed;
  }
  VkCommandBuffer batch = open_batch(v);
  v->vk.CmdBindPipeline(batch, VK_PIPELINE_BIND_POINT_COMPUTE, p->handle);
  v->vk.CmdPushConstants(batch, v->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof words, words);
  v->vk.CmdDispatch(batch, (uint32_t)grid[0], (uint32_t)grid[1], (uint32_t)grid[2]);
  return true;
}

static bool stamp(vulkan *v, const device_timer *timer, uint32_t end, failure *why) {
  if (!v->timestamps) return true;
  if (!prepare(v, why)) return false;
  uint32_t first = 2 * (uint32_t)(timer - v->timers);
  if (!end) v->vk.CmdResetQueryPool(open_batch(v), v->timestamps, first, 2);
  v->vk.CmdWriteTimestamp(open_batch(v), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, v->timestamps, first + end);
  return true;
}

static device_timer *vulkan_start_timer(device *d, failure *why) {
  vulkan *v = (vulkan *)d;
  // A timer that reached over two jobs would count the pause between them.
  if (!vulkan_usable(why) || (v->load && !submit(v, why))) return NULL;
  VkResult result = v->timers_started < MOST_TIMERS ? VK_SUCCESS : VK_ERROR_TOO_MANY_OBJECTS;
  if (!result && !v->timestamps && v->unit->timestamp_bits)
    result = v->vk.CreateQueryPool(
        v->handle,
        INFO(QueryPoolCreate, QUERY_POOL_CREATE, .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 2 * MOST_TIMERS),
        NULL, &v->timestamps);
  if (!vulkan_check(result, "make a timer", why) || !stamp(v, &v->timers[v->timers_started], 0, why)) return NULL;
  return &v->timers[v->timers_started++];
}

// A failure here is sticky, or leaves the timer without times.
static void vulkan_stop_timer(device *d, device_timer *timer) { stamp((vulkan *)d, timer, 1, &(failure){0}); }

static bool read_stamps(const vulkan *v, const device_timer *timer, int64_t *start, int64_t *end) {
  uint64_t ticks[2];
  if (!v->timestamps || !usable() ||
      v->vk.GetQueryPoolResults(v->handle, v->timestamps, 2 * (uint32_t)(timer - v->timers), 2, sizeof ticks, ticks,
                                sizeof *ticks, VK_QUERY_RESULT_64_BIT) != VK_SUCCESS)
    return false;
  uint64_t duration = (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - v->unit->timestamp_bits));
  *start = (int64_t)((long double)ticks[0] * v->unit->timestamp_period);
  *end = *start + (int64_t)((double)duration * v->unit->timestamp_period);
  return true;
}

// Work starts after its submission and ends before the wait does. The offset between the clocks moves only as far as
// that demands.
static void vulkan_finish_timer(device *d, device_timer *timer, device_times *times) {
  vulkan *v = (vulkan *)d;
  int64_t start = 0;
  int64_t end = 0;
  if (times && v->waited && read_stamps(v, &v->timers[v->timers_started - 1], &start, &end)) {
    if (!v->clock_offset || end + v->clock_offset > v->waited) v->clock_offset = v->waited - end;
    v->waited = 0;
  }
  if (times && read_stamps(v, timer, &start, &end)) {
    if (start + v->clock_offset < timer->submitted) v->clock_offset = timer->submitted - start;
    *times = (device_times){times->queued, timer->submitted, start + v->clock_offset, end + v->clock_offset};
  }
  if (++v->timers_finished == v->timers_started) v->timers_started = v->timers_submitted = v->timers_finished = 0;
}

static void vulkan_close(device *d) {
  vulkan *v = (vulkan *)d;
  if (v->handle && usable()) {
    v->vk.DeviceWaitIdle(v->handle);
    v->vk.DestroyCommandPool(v->handle, v->pool, NULL);
    for (int i = 0; i < BATCHES; i++) v->vk.DestroyFence(v->handle, v->fences[i], NULL);
    v->vk.DestroyQueryPool(v->handle, v->timestamps, NULL);
    v->vk.DestroyPipelineLayout(v->handle, v->layout, NULL);
    release_slab(v, &v->pinned);
    v->vk.DestroyDevice(v->handle, NULL);
  }
  staging_stop(&v->staging);
  mem_free(v);
}

static const device_calls calls = {
    .close = vulkan_close,
    .alloc = vulkan_alloc,
    .free = vulkan_free,
    .write = vulkan_write,
    .read = vulkan_read,
    .copy = vulkan_copy,
    .wait = vulkan_wait,
    .build = vulkan_build,
    .load = vulkan_load,
    .find = vulkan_find,
    .unload = vulkan_unload,
    .launch = vulkan_launch,
    .start_timer = vulkan_start_timer,
    .stop_timer = vulkan_stop_timer,
    .finish_timer = vulkan_finish_timer,
};

static bool make_batches(vulkan *v, failure *why) {
  v->vk.GetDeviceQueue(v->handle, v->unit->family, 0, &v->queue);
  VkResult result = v->vk.CreateCommandPool(v->handle,
                                            INFO(CommandPoolCreate, COMMAND_POOL_CREATE,
                                                 .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                                 .queueFamilyIndex = v->unit->family),
                                            NULL, &v->pool);
  if (!result)
    result = v->vk.AllocateCommandBuffers(
        v->handle,
        INFO(CommandBufferAllocate, COMMAND_BUFFER_ALLOCATE, .commandPool = v->pool, .commandBufferCount = BATCHES),
        v->batches);
  for (int i = 0; i < BATCHES && !result; i++)
    result = v->vk.CreateFence(v->handle, INFO(FenceCreate, FENCE_CREATE, .flags = 0), NULL, &v->fences[i]);
  VkPushConstantRange pushed = {VK_SHADER_STAGE_COMPUTE_BIT, 0, PUSHED_WORDS * sizeof(uint64_t)};
  if (!result)
    result = v->vk.CreatePipelineLayout(
        v->handle,
        INFO(PipelineLayoutCreate, PIPELINE_LAYOUT_CREATE, .pushConstantRangeCount = 1, .pPushConstantRanges = &pushed),
        NULL, &v->layout);
  return vulkan_check(result, "make a queue", why);
}

static bool pin_memory(vulkan *v, failure *why) {
  void *mapped = NULL;
  return fill_slab(v, &v->pinned, STAGING_BYTES + sizeof(uint64_t) * BATCHES * SPILL_WORDS, MAPPABLE,
                   VK_MEMORY_PROPERTY_HOST_CACHED_BIT, why) &&
         vulkan_check(v->vk.MapMemory(v->handle, v->pinned.memory, 0, VK_WHOLE_SIZE, 0, &mapped), "pin memory", why) &&
         staging_start(&v->staging, &v->base, &transfers, mapped, why);
}

static device *vulkan_open(const device_info *info, failure *why) {
  vulkan *v = mem_alloc(sizeof *v);
  if (!v) {
    fail_memory(why);
    return NULL;
  }
  v->base = (device){.calls = &calls, .info = *info};
  v->unit = vulkan_unit_at(info->ordinal);
  if (!vulkan_connect(v->unit, &v->handle, &v->vk, why)) v->handle = VK_NULL_HANDLE;
  if (v->handle && make_batches(v, why) && pin_memory(v, why)) return &v->base;
  vulkan_close(&v->base);
  return NULL;
}

const device_backend vulkan_backend = {"vulkan", true, vulkan_count, vulkan_describe, vulkan_open};
