// Loads the GLSL compiler, runs it on each kernel of a module, and adds what GLSL cannot say about floats.
#include "device/vulkan/spirv.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "device/system.h"
#include "device/vulkan/glsl/compiler.h"

// From the SPIR-V specification. An instruction's first word is its length and its operation.
enum {
  HEADER_WORDS = 5,
  OP_EXECUTION_MODE = 16,
  OP_CAPABILITY = 17,
  CAPABILITY_FLOAT64 = 10,
  CAPABILITY_SUBNORMALS = 4464,
  CAPABILITY_SPECIALS = 4466,
  MODE_SUBNORMALS = 4459,
  MODE_SPECIALS = 4461,
  MOST_ADDED_WORDS = 2 * 2 + 4 * 4,
};

// Written once, by load_compiler.
static glsl_compiler *compiler;
static pthread_once_t compiler_once = PTHREAD_ONCE_INIT;

static void load_compiler(void) {
  void *library = system_open_nearby(GLSL_LIBRARY);
  if (library) compiler = (glsl_compiler *)dlsym(library, GLSL_ENTRY);
}

static uint32_t *put(uint32_t *out, uint32_t op, const uint32_t *operands, uint32_t count) {
  *out++ = (count + 1) << 16 | op;
  return (uint32_t *)memcpy(out, operands, count * sizeof *out) + count;
}

// Gives the number of words written.
static uint32_t add_float_modes(const uint32_t *in, size_t count, const spirv_options *options, uint32_t *start) {
  uint32_t *out = (uint32_t *)memcpy(start, in, HEADER_WORDS * sizeof *in) + HEADER_WORDS;
  if (options->specials[0] || options->specials[1]) out = put(out, OP_CAPABILITY, &(uint32_t){CAPABILITY_SPECIALS}, 1);
  if (options->subnormals[0] || options->subnormals[1])
    out = put(out, OP_CAPABILITY, &(uint32_t){CAPABILITY_SUBNORMALS}, 1);
  int widths = 1;
  for (const uint32_t *at = in + HEADER_WORDS; at < in + count; at += *at >> 16) {
    uint32_t op = *at & UINT16_MAX;
    if (op == OP_CAPABILITY && at[1] == CAPABILITY_FLOAT64) widths = 2;
    for (; op == OP_EXECUTION_MODE && widths > 0; widths--) {
      uint32_t bits = 32 * (uint32_t)widths;
      if (options->specials[widths - 1]) out = put(out, op, (uint32_t[]){at[1], MODE_SPECIALS, bits}, 3);
      if (options->subnormals[widths - 1]) out = put(out, op, (uint32_t[]){at[1], MODE_SUBNORMALS, bits}, 3);
    }
    out = put(out, op, at + 1, (*at >> 16) - 1);
  }
  return (uint32_t)(out - start);
}

typedef struct compilation {
  spirv_options options;
  const char *symbol; // ends with its line
  device_binary *binary;
  failure *why;
  bool done;
} compilation;

static void receive(void *data, bool compiled, const void *bytes, size_t size) {
  compilation *c = data;
  if (!compiled) {
    c->done = fail(c->why, FAILURE_DEVICE, "the GLSL compiler failed:\n%s", (const char *)bytes);
    return;
  }
  char *grown =
      mem_resize(c->binary->bytes, c->binary->size + sizeof(spirv_kernel) + size + MOST_ADDED_WORDS * sizeof(uint32_t));
  c->done = grown || fail_memory(c->why);
  if (!grown) return;
  spirv_kernel *kernel = memset(grown + c->binary->size, 0, sizeof *kernel);
  snprintf(kernel->symbol, sizeof kernel->symbol, "%.*s", (int)strcspn(c->symbol, "\n"), c->symbol);
  kernel->count = add_float_modes(bytes, size / sizeof(uint32_t), &c->options, kernel->words);
  *c->binary = (device_binary){grown, c->binary->size + sizeof *kernel + kernel->count * sizeof(uint32_t)};
}

bool spirv_compile(const char *source, const spirv_options *options, device_binary *binary, failure *why) {
  pthread_once(&compiler_once, load_compiler);
  if (!compiler)
    return fail(why, FAILURE_DEVICE,
                GLSL_LIBRARY ", which is built with Hone, is neither beside it nor on the "
                             "loader's path");
  compilation c = {*options, .symbol = "main", .binary = binary, .why = why};
  c.options.subnormals[0] &= !device_source_flushes(source);
  static const char marker[] = "\n#if KERNEL == ";
  const char *at = strstr(source, marker);
  c.done = true;
  if (!at) compiler(source, "", receive, &c);
  for (; at && c.done; at = strstr(at + 1, marker)) {
    char defines[64];
    char *end = NULL;
    snprintf(defines, sizeof defines, "#define KERNEL %ld\n%s", strtol(at + strlen(marker), &end, 10),
             options->caps_loops ? "#define CAPS_LOOPS\n" : "");
    c.symbol = end + strspn(end, " /");
    compiler(source, defines, receive, &c);
  }
  if (c.done) return true;
  mem_free(binary->bytes);
  *binary = (device_binary){0};
  return false;
}

const spirv_kernel *spirv_find(const device_binary *binary, const char *symbol) {
  for (size_t at = 0; at + sizeof(spirv_kernel) <= binary->size;) {
    const spirv_kernel *kernel = (const spirv_kernel *)((const char *)binary->bytes + at);
    at += sizeof *kernel + kernel->count * sizeof(uint32_t);
    if (at <= binary->size && strncmp(kernel->symbol, symbol, sizeof kernel->symbol) == 0) return kernel;
  }
  return NULL;
}
