// The devices that tests run on.
#include "support/test_devices.h"

#include <stdio.h>
#include <string.h>

#include "device/device.h"
#include "device/system.h"

enum { MOST_DEVICES = 16 };

static bool opens(const char *name) {
  failure why = {0};
  device *d = device_open(name, (device_share){0}, &why);
  if (d)
    d->calls->close(d);
  else
    printf("skipped: %s\n", why.text);
  return d != NULL;
}

const char *const *test_devices(void) {
  static char words[256];
  static const char *names[MOST_DEVICES + 1];
  if (names[0]) return names;
  const char *chosen = system_setting("HONE_TEST_DEVICES");
  if (chosen)
    snprintf(words, sizeof words, "%s", chosen);
  else
    snprintf(words, sizeof words, "ref cpu opencl%s%s", opens("cuda") ? " cuda" : "", opens("vulkan") ? " vulkan" : "");
  char *rest = words;
  for (int count = 0; count < MOST_DEVICES; count++) names[count] = strtok_r(rest, " ", &rest);
  return names;
}
