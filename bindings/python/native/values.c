// Turns NumPy's arrays and Python's numbers into values, and small results back.
#include "native.h"

#include <math.h>

enum { SMALL_BYTES = 16 << 10 };

// What `__array_struct__` points to.
typedef struct array_interface {
  int two, rank;
  char kind;
  int itemsize, flags;
  intptr_t *shape, *strides;
  void *data;
} array_interface;
enum { ROW_MAJOR = 0x1, ALIGNED = 0x100, NATIVE_ORDER = 0x200, PLAIN = ROW_MAJOR | ALIGNED | NATIVE_ORDER };

static bool find_dtype(char kind, int size, hone_dtype *dtype) {
  int doublings = __builtin_ctz((unsigned)size | 16);
  if (kind == 'f') *dtype = size == 2 ? HONE_F16 : size == 4 ? HONE_F32 : HONE_F64;
  if (kind == 'i' || kind == 'u') *dtype = (hone_dtype)((kind == 'i' ? HONE_I8 : HONE_U8) + doublings);
  if (kind == 'b') *dtype = HONE_BOOL;
  return size <= 8 && (kind == 'f' || kind == 'i' || kind == 'u' || kind == 'b');
}

// A scalar's interface holds a temporary array, so its element is copied to `shape`.
static bool describe_numpy(PyObject *array, bool is_scalar, described *found) {
  PyObject *capsule = PyObject_GetAttr(array, python.array_struct);
  const array_interface *face = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
  bool is_plain = face && (face->flags & PLAIN) == PLAIN && face->rank <= HONE_MAX_RANK &&
                  find_dtype(face->kind, face->itemsize, &found->dtype);
  if (is_plain) {
    found->rank = face->rank;
    found->is_on_device = false;
    for (int axis = 0; axis < face->rank; axis++) found->shape[axis] = face->shape[axis];
    found->data = is_scalar ? memcpy(found->shape, face->data, (size_t)face->itemsize) : face->data;
  }
  if (!face) PyErr_Clear();
  Py_XDECREF(capsule);
  return is_plain;
}

// The tuple of an address, a hone_dtype, a shape, and whether it is on the device.
static bool describe_memory(PyObject *memory, described *found) {
  PyObject *shape = PyTuple_GetItem(memory, 2);
  found->data = PyLong_AsVoidPtr(PyTuple_GetItem(memory, 0));
  found->dtype = (hone_dtype)PyLong_AsLong(PyTuple_GetItem(memory, 1));
  found->rank = (int)PyTuple_Size(shape);
  found->is_on_device = PyTuple_GetItem(memory, 3) == Py_True;
  for (int axis = 0; axis < found->rank && axis < HONE_MAX_RANK; axis++)
    found->shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
  bool is_good = !PyErr_Occurred() && found->rank <= HONE_MAX_RANK;
  PyErr_Clear();
  return is_good;
}

bool describe(PyObject *array, described *found) {
  PyObject *type = (PyObject *)Py_TYPE(array);
  if (type == python.ndarray) return describe_numpy(array, false, found);
  if (type == python.memory) return describe_memory(array, found);
  return PyType_IsSubtype(Py_TYPE(array), (PyTypeObject *)python.generic) && describe_numpy(array, true, found);
}

size_t bytes_of(const described *array) {
  size_t bytes = hone_dtype_size(array->dtype);
  for (int axis = 0; axis < array->rank; axis++) bytes *= (size_t)array->shape[axis];
  return bytes;
}

// As a hone_dtype that holds it as it is, or for a float with no more than rounding.
static bool describe_number(PyObject *number, int code, described *found) {
  *found = (described){(hone_dtype)code, .data = found->shape};
  int overflow = 0;
  int64_t whole = PyFloat_CheckExact(number) ? 0 : PyLong_AsLongLongAndOverflow(number, &overflow);
  double real = PyFloat_CheckExact(number) ? PyFloat_AsDouble(number) : (double)whole;
  if (overflow || PyBool_Check(number) != (code == HONE_BOOL)) return false;
  if (code == HONE_F64 || code == HONE_F32) {
    memcpy(found->data, code == HONE_F64 ? (void *)&real : &(float){(float)real}, hone_dtype_size(found->dtype));
    return code == HONE_F64 || real == 0 || (fabs(real) > 1e-30 && fabs(real) < 1e30);
  }
  found->shape[0] = whole; // whose low bytes come first
  if (code > HONE_U64 || PyFloat_CheckExact(number)) return false;
  return code == HONE_I64 || (whole >= 0 && !(whole >> (8 * hone_dtype_size(found->dtype) - 1)));
}

static bool is_number(PyObject *x) { return PyFloat_CheckExact(x) || PyLong_CheckExact(x) || PyBool_Check(x); }

static hone_value value_of(hone_ctx *ctx, const described *x, bool is_adopted) {
  if (x->is_on_device) return hone_wrap_device(ctx, x->dtype, x->rank, x->shape, x->data, is_adopted);
  if (!x->rank) return hone_from(ctx, x->dtype, 0, NULL, x->data);
  if (is_adopted) return hone_adopt(ctx, x->dtype, x->rank, x->shape, x->data, NULL, NULL);
  return hone_wrap(ctx, x->dtype, x->rank, x->shape, x->data, NULL, NULL);
}

bool values_of(hone_ctx *ctx, PyObject *arguments, const char *codes, uint64_t adopted, hone_value *values) {
  described all[MOST_LEAVES];
  int count = (int)PyTuple_Size(arguments), floats = -1;
  for (int i = 0; i < count; i++) {
    PyObject *given = PyTuple_GetItem(arguments, i);
    if (is_number(given)) continue;
    if (!describe(given, &all[i])) return false;
    if (floats < 0 && all[i].rank && all[i].dtype >= HONE_F32) floats = (int)all[i].dtype;
  }
  for (int i = 0; i < count; i++) {
    PyObject *given = PyTuple_GetItem(arguments, i);
    int code = (unsigned char)codes[i];
    if (!is_number(given)) continue;
    if (code == CODE_GENERIC)
      code = PyBool_Check(given) ? HONE_BOOL : PyLong_CheckExact(given) ? HONE_I64 : floats < 0 ? HONE_F64 : floats;
    if (!describe_number(given, code, &all[i])) return false;
  }
  for (int i = 0; i < count; i++) values[i] = value_of(ctx, &all[i], i < 64 && (adopted >> i & 1));
  return true;
}

PyObject *raise_failure(void) {
  PyObject *error = PyObject_CallNoArgs(python.failure);
  if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
  Py_XDECREF(error);
  return NULL;
}

PyObject *shape_of(int rank, const int64_t *sizes) {
  PyObject *shape = PyTuple_New(rank);
  for (int axis = 0; shape && axis < rank; axis++) {
    PyObject *size = PyLong_FromLongLong(sizes[axis]);
    if (!size || PyTuple_SetItem(shape, axis, size) != 0) Py_CLEAR(shape);
  }
  return shape;
}

static PyObject *scalar_of(hone_value value, hone_dtype dtype) {
  union {
    uint64_t bits;
    float single;
    double real;
  } word = {0};
  int size = (int)hone_dtype_size(dtype), spare = 64 - 8 * size;
  if (hone_read(value, &word, (size_t)size) != HONE_OK) return raise_failure();
  PyObject *number = dtype >= HONE_F32   ? PyFloat_FromDouble(dtype == HONE_F32 ? word.single : word.real)
                     : dtype <= HONE_I64 ? PyLong_FromLongLong((int64_t)(word.bits << spare) >> spare)
                                         : PyLong_FromUnsignedLongLong(word.bits);
  PyObject *scalar =
      number ? PyObject_CallFunctionObjArgs(PyTuple_GetItem(python.scalar_types, dtype), number, NULL) : NULL;
  Py_XDECREF(number);
  return scalar;
}

static PyObject *array_of(hone_value value, described *like) {
  PyObject *shape = shape_of(like->rank, like->shape), *dtype = PyTuple_GetItem(python.dtypes, like->dtype);
  PyObject *array = shape ? PyObject_CallFunctionObjArgs(python.empty, shape, dtype, NULL) : NULL;
  Py_XDECREF(shape);
  if (!array || !describe(array, like)) {
    hone_drop(value);
    Py_XDECREF(array);
    return PyErr_Occurred() ? NULL : PyErr_NoMemory();
  }
  if (hone_read(value, like->data, bytes_of(like)) == HONE_OK) return array;
  Py_DECREF(array);
  return raise_failure();
}

static PyObject *tuple_of(hone_value value, int count, PyObject *convert) {
  hone_value members[MOST_LEAVES];
  if (hone_unpack(value, count, members) != HONE_OK) return raise_failure();
  PyObject *tuple = PyTuple_New(count);
  for (int i = 0; i < count; i++) {
    if (!tuple) {
      hone_drop(members[i]);
      continue;
    }
    PyObject *member = object_of(members[i], convert);
    if (!member || PyTuple_SetItem(tuple, i, member) != 0) Py_CLEAR(tuple);
  }
  return tuple;
}

PyObject *object_of(hone_value value, PyObject *convert) {
  const hone_type *type = hone_type_of(value);
  if (!type) return raise_failure();
  if (type->kind == HONE_TUPLE && type->count <= MOST_LEAVES) return tuple_of(value, type->count, convert);
  if ((type->element ? type->element : type)->kind == HONE_SCALAR && type->dtype <= HONE_F64) {
    if (!type->rank) return scalar_of(value, type->dtype);
    described like = {type->dtype, .rank = type->rank};
    if (hone_sizes(value, like.shape, HONE_MAX_RANK) == HONE_OK && bytes_of(&like) <= SMALL_BYTES)
      return array_of(value, &like);
  }
  return PyObject_CallFunction(convert, "y#", (const char *)&value, (Py_ssize_t)sizeof value);
}
