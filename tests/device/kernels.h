// The kernels of device_test.c, for the cpu device, where a block has 64 elements.
void accumulate(const unsigned long *args, long first, long last, const long *grid) {
  (void)grid;
  const unsigned *x = (const unsigned *)args[0];
  unsigned *y = (unsigned *)args[1];
  for (long i = 64 * first; i < 64 * last && i < (long)args[3]; i++) y[i] += (unsigned char)args[2] * x[i];
}

void multiply_add(const unsigned long *args, long first, long last, const long *grid) {
  (void)first, (void)last, (void)grid;
  float *x = (float *)args[0];
  x[3] = x[0] * x[1] + x[2];
}
