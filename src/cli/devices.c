// `hone devices`: lists this machine's devices.
#include <string.h>

#include "cli/cli.h"

// Opening a kind of device that is not listed fails with the reason.
static void explain_if_missing(const char *kind, const hone_device *devices, int count) {
  for (int i = 0; i < count; i++)
    if (strncmp(devices[i].name, kind, strlen(kind)) == 0) return;
  hone_ctx *ctx = hone_open(kind);
  const char *reason = hone_error(ctx);
  if (reason) printf("(%s)\n", reason);
  hone_close(ctx);
}

static int list_devices(job *j, invocation *call) {
  int capacity = hone_list_devices(NULL, 0);
  hone_device *devices = NEW_ARRAY(j, hone_device, capacity), chosen = {0};
  int count = hone_list_devices(devices, capacity);
  call->ctx = hone_open(NULL);
  if (hone_get_device(call->ctx, &chosen) != 0)
    fprintf(stderr, "hone: note: the default device does not open: %s\n", hone_error(call->ctx));
  for (int i = 0; i < count && i < capacity; i++) {
    const hone_device *d = &devices[i];
    printf("%-9s %s", d->name, d->description);
    if (d->memory_bytes) printf(", %.1f GiB", (double)d->memory_bytes / (1 << 30));
    puts(strcmp(d->name, chosen.name) == 0 ? " (default)" : "");
  }
  static const char *const kinds[] = {"cpu", "cuda", "opencl", "vulkan", "metal"};
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
    explain_if_missing(kinds[i], devices, count < capacity ? count : capacity);
  return 0;
}

const command devices_command = {
    .name = "devices",
    .usage = "",
    .summary = "List the devices that programs can run on",
    .run = list_devices,
};
