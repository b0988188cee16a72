// What the files of the package's extension module share. It keeps to Python's stable ABI.
#ifndef HONE_PYTHON_NATIVE_H
#define HONE_PYTHON_NATIVE_H

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "hone.h"

enum { MOST_LEAVES = 128, DTYPE_COUNT = HONE_BF16 + 1 };
// A parameter's code is its hone_dtype if it is a scalar, or one of these.
enum { CODE_OTHER = 254, CODE_GENERIC = 255 };

// Python's objects, from `configure`.
typedef struct helpers {
  PyObject *ndarray, *generic, *empty, *dtypes, *scalar_types; // NumPy's; the last two are tuples by hone_dtype
  PyObject *memory;                                            // the class that describes another library's array
  PyObject *failure;                                           // gives the exception for this thread's latest error
  PyObject *array_struct;                                      // a name
  PyObject *without_waiting;                                   // the arguments of `acquire`
} helpers;
extern helpers python;

// A row-major array or a scalar, which lasts as long as the object that it came from.
typedef struct described {
  hone_dtype dtype;
  int rank;
  int64_t shape[HONE_MAX_RANK];
  void *data;
  bool is_on_device;
} described;

// values.c. These give false, with no exception set, for what only the Python code can handle.
bool describe(PyObject *array, described *found);
// `adopted` has a bit for each argument that may be overwritten.
bool values_of(hone_ctx *ctx, PyObject *arguments, const char *codes, uint64_t adopted, hone_value *values);
size_t bytes_of(const described *array);
PyObject *shape_of(int rank, const int64_t *sizes);
// It consumes the value. `convert` gets the bytes of a handle that is no small array or scalar of NumPy's.
PyObject *object_of(hone_value value, PyObject *convert);
PyObject *raise_failure(void);

// watchdog.c: interrupts the main thread's call if that takes long, since it could not hear Ctrl-C.
bool watchdog_start(hone_ctx *ctx);
// Whether it has done so.
bool watchdog_stop(void);
void watchdog_configure(unsigned long main_thread);

// xla.c: a handler for XLA's foreign function interface.
void *xla_handler(void *frame, bool is_cuda);

#endif
