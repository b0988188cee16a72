// The extension module: calls whose arguments are plain arrays and numbers. All else is done in Python.
#include "native.h"

helpers python;

typedef struct caller {
  PyObject_HEAD hone_ctx *ctx;
  PyObject *source, *codes;    // bytes
  PyObject *acquire, *release; // the methods of the context's lock
  PyObject *state;             // the context's
  PyObject *convert;
} caller;

static int caller_init(PyObject *object, PyObject *arguments, PyObject *named) {
  (void)named;
  caller *self = (caller *)object, given = {0};
  PyObject *address = NULL, *lock = NULL;
  if (self->source || !PyArg_ParseTuple(arguments, "OSSOO!O", &address, &given.source, &given.codes, &lock,
                                        &PyList_Type, &given.state, &given.convert))
    return -1;
  self->ctx = PyLong_AsVoidPtr(address);
  self->source = Py_NewRef(given.source);
  self->codes = Py_NewRef(given.codes);
  self->acquire = PyObject_GetAttrString(lock, "acquire");
  self->release = self->acquire ? PyObject_GetAttrString(lock, "release") : NULL;
  self->state = Py_NewRef(given.state);
  self->convert = Py_NewRef(given.convert);
  return PyErr_Occurred() ? -1 : 0;
}

static void caller_free(PyObject *object) {
  caller *self = (caller *)object;
  PyTypeObject *type = Py_TYPE(object);
  Py_XDECREF(self->source);
  Py_XDECREF(self->codes);
  Py_XDECREF(self->acquire);
  Py_XDECREF(self->release);
  Py_XDECREF(self->state);
  Py_XDECREF(self->convert);
  PyObject_Free(object);
  Py_DECREF(type);
}

static bool takes(const caller *self, PyObject *arguments) {
  return self->source && PyList_Size(self->state) && PyTuple_Check(arguments) &&
         PyTuple_Size(arguments) <= MOST_LEAVES && PyTuple_Size(arguments) <= PyBytes_Size(self->codes);
}

static bool find_targets(PyObject *given, hone_target *targets) {
  if (!PyTuple_Check(given) || PyTuple_Size(given) > MOST_LEAVES) return false;
  for (Py_ssize_t i = 0; i < PyTuple_Size(given); i++) {
    PyObject *array = PyTuple_GetItem(given, i);
    described found = {0};
    if (array != Py_None && (!describe(array, &found) || found.data == found.shape)) return false;
    // An empty array may have no address.
    void *data = array == Py_None || found.data ? found.data : targets;
    targets[i] = (hone_target){data, bytes_of(&found), found.is_on_device};
  }
  return true;
}

// `given` is as for `run`.
static PyObject *run_locked(caller *self, PyObject *const *given, bool is_hasty) {
  hone_value values[MOST_LEAVES], result;
  hone_target targets[MOST_LEAVES];
  bool was_captured = false;
  hone_delivery to = {.targets = targets, .uses_stream = given[2] != Py_None, .was_captured = &was_captured};
  if (to.uses_stream) to.stream = PyLong_AsVoidPtr(given[2]);
  uint64_t adopted = given[3] == Py_None ? 0 : PyLong_AsUnsignedLongLongMask(given[3]);
  if (PyErr_Occurred()) return NULL;
  if (!takes(self, given[0]) || (given[1] != Py_None && !find_targets(given[1], targets)) ||
      !values_of(self->ctx, given[0], PyBytes_AsString(self->codes), adopted, values))
    Py_RETURN_NOTIMPLEMENTED;
  const char *source = PyBytes_AsString(self->source);
  int count = (int)PyTuple_Size(given[0]);
  to.count = given[1] == Py_None ? -1 : (int)PyTuple_Size(given[1]);
  PyThreadState *thread = PyEval_SaveThread();
  bool is_watched = is_hasty && watchdog_start(self->ctx);
  result = to.count < 0 ? hone_wait(hone_call(self->ctx, source, count, values))
                        : hone_call_into(self->ctx, source, count, values, &to);
  bool was_long = is_watched && watchdog_stop();
  PyEval_RestoreThread(thread);
  if (was_captured && PyList_Size(self->state)) PyList_SetItem(self->state, 0, Py_NewRef(Py_True));
  if (!hone_failed(result)) return object_of(result, self->convert);
  hone_drop(result);
  if (!was_long) return raise_failure();
  hone_error(NULL);
  Py_RETURN_NOTIMPLEMENTED;
}

static bool call_lock(PyObject *method, PyObject *arguments) {
  PyObject *answer = PyObject_CallObject(method, arguments);
  Py_XDECREF(answer);
  return answer == Py_True;
}

static PyObject *caller_run(PyObject *object, PyObject *const *arguments, Py_ssize_t count) {
  if (count != 4) return PyErr_Format(PyExc_TypeError, "it takes arguments, targets, a stream and the adopted bits");
  return run_locked((caller *)object, arguments, false);
}

static PyObject *caller_hurry(PyObject *object, PyObject *const *arguments, Py_ssize_t count) {
  caller *self = (caller *)object;
  PyObject *given[] = {Py_None, Py_None, Py_None, Py_None};
  for (int i = 0; i < count && i < 3; i++) given[i] = arguments[i];
  if (!self->release || !call_lock(self->acquire, python.without_waiting))
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_NotImplemented);
  PyObject *result = run_locked(self, given, true), *type = NULL, *error = NULL, *traceback = NULL;
  PyErr_Fetch(&type, &error, &traceback);
  call_lock(self->release, NULL);
  PyErr_Restore(type, error, traceback);
  return result;
}

// Appends the pair of a hone_dtype and a shape for each leaf.
static bool list_leaves(PyObject *list, const hone_type *type, int rank, int64_t (*sizes)[HONE_MAX_RANK]) {
  if (type->kind == HONE_ARRAY) return list_leaves(list, type->element, rank + type->rank, sizes);
  for (int i = 0; i < type->count; i++)
    if (!list_leaves(list, type->members[i], rank, sizes)) return false;
  if (type->kind != HONE_SCALAR) return true;
  PyObject *form = Py_BuildValue("iN", (int)type->dtype, shape_of(rank, sizes[PyList_Size(list)]));
  bool is_added = form && PyList_Append(list, form) == 0;
  Py_XDECREF(form);
  return is_added;
}

static PyObject *caller_forms(PyObject *object, PyObject *arguments) {
  caller *self = (caller *)object;
  hone_value values[MOST_LEAVES];
  int64_t sizes[MOST_LEAVES][HONE_MAX_RANK];
  if (!takes(self, arguments)) Py_RETURN_NOTIMPLEMENTED;
  if (!values_of(self->ctx, arguments, PyBytes_AsString(self->codes), 0, values)) Py_RETURN_NOTIMPLEMENTED;
  const char *source = PyBytes_AsString(self->source);
  int count = (int)PyTuple_Size(arguments);
  PyThreadState *thread = PyEval_SaveThread();
  const hone_type *type = hone_result_type(self->ctx, source, count, values, sizes, MOST_LEAVES);
  PyEval_RestoreThread(thread);
  if (!type) return raise_failure();
  PyObject *leaves = PyList_New(0);
  if (leaves && list_leaves(leaves, type, 0, sizes))
    return Py_BuildValue("NN", PyLong_FromVoidPtr((void *)type), leaves);
  Py_XDECREF(leaves);
  return NULL;
}

static PyObject *configure(PyObject *module, PyObject *arguments) {
  (void)module;
  unsigned long main_thread = 0;
  if (!PyArg_ParseTuple(arguments, "O!O!OO!O!O!Ok", &PyType_Type, &python.ndarray, &PyType_Type, &python.generic,
                        &python.empty, &PyTuple_Type, &python.dtypes, &PyTuple_Type, &python.scalar_types, &PyType_Type,
                        &python.memory, &python.failure, &main_thread))
    return NULL;
  Py_INCREF(arguments); // for good
  python.array_struct = PyUnicode_InternFromString("__array_struct__");
  python.without_waiting = PyTuple_Pack(1, Py_False);
  watchdog_configure(main_thread);
  return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static void *on_host(void *frame) { return xla_handler(frame, false); }
static void *on_cuda(void *frame) { return xla_handler(frame, true); }

static PyObject *xla_target(PyObject *module, PyObject *is_cuda) {
  (void)module;
  return PyCapsule_New(__extension__(void *)(is_cuda == Py_True ? on_cuda : on_host), NULL, NULL);
}

#define FAST(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL
#define SLOT(name, function)                                                                                           \
  { name, __extension__(void *)(function) }

static PyMethodDef caller_methods[] = {
    {"run", FAST(caller_run), NULL}, {"hurry", FAST(caller_hurry), NULL}, {"forms", caller_forms, METH_O, NULL}, {0}};
static PyType_Slot caller_slots[] = {
    SLOT(Py_tp_init, caller_init), SLOT(Py_tp_dealloc, caller_free), {Py_tp_methods, caller_methods}, {0}};
static PyType_Spec caller_spec = {"hone._native.Caller", sizeof(caller), 0, Py_TPFLAGS_DEFAULT, caller_slots};
static PyMethodDef functions[] = {
    {"configure", configure, METH_VARARGS, NULL}, {"xla_target", xla_target, METH_O, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "hone._native", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
  PyObject *module = PyModule_Create(&definition), *type = module ? PyType_FromSpec(&caller_spec) : NULL;
  if (!type || PyModule_AddObjectRef(module, "Caller", type) != 0) Py_CLEAR(module);
  Py_XDECREF(type);
  return module;
}
