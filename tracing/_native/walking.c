/* The walks over Python's objects that guards make at every replay. Each has a twin in Python. */
#include "core.h"

enum { MAX_NESTING = 8 };

static int takes(Py_ssize_t given, Py_ssize_t count) {
    if (given != count) PyErr_Format(PyExc_TypeError, "This takes %zd arguments.", count);
    return given == count;
}

static int is_among(PyObject *value, PyObject *classes) {
    return PySet_Contains(classes, (PyObject *)Py_TYPE(value));
}

/* What a walk may meet. `ids`, unless it is None, is a set that gets those of the containers. */
typedef struct { PyObject *leaves, *ndarray, *inner, *ids; } Walk;

/* Each of these gives 1 for yes, 0 for no, and -1 with an exception. */
static int has_no_objects(PyObject *array) {
    PyObject *dtype = PyObject_GetAttrString(array, "dtype");
    PyObject *has = dtype ? PyObject_GetAttrString(dtype, "hasobject") : NULL;
    int found = has ? has == Py_False : -1;
    Py_XDECREF(dtype), Py_XDECREF(has);
    return found;
}

static int only_leaves(const Walk *walk, PyObject *container, int depth);

static int all_leaves(const Walk *walk, PyObject *items, int depth) {
    PyObject *iterator = PyObject_GetIter(items), *item;
    int found = iterator != NULL;
    while (found == 1 && (item = PyIter_Next(iterator))) {
        if (PyFloat_CheckExact(item)) found = 1;
        else if ((PyObject *)Py_TYPE(item) == walk->ndarray) found = has_no_objects(item);
        else if (!(found = is_among(item, walk->leaves)) && (found = is_among(item, walk->inner)) == 1)
            found = only_leaves(walk, item, depth + 1);
        Py_DECREF(item);
    }
    Py_XDECREF(iterator);
    return PyErr_Occurred() ? -1 : found;
}

static int only_leaves(const Walk *walk, PyObject *container, int depth) {
    if (depth == MAX_NESTING) return 0;
    if (walk->ids != Py_None) {
        PyObject *id = PyLong_FromVoidPtr(container);
        int failed = !id || PySet_Add(walk->ids, id);
        Py_XDECREF(id);
        if (failed) return -1;
    }
    int found = all_leaves(walk, container, depth);
    if (found != 1 || !PyDict_Check(container)) return found;
    PyObject *values = PyDict_Values(container);
    found = values ? all_leaves(walk, values, depth) : -1;
    Py_XDECREF(values);
    return found;
}

static PyObject *holds_only(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t given) {
    if (!takes(given, 5)) return NULL;
    int found = only_leaves(&(Walk){args[1], args[2], args[3], args[4]}, args[0], 0);
    return found < 0 ? NULL : PyBool_FromLong(found);
}

static int extend(PyObject *list, PyObject *items) {
    return PyList_SetSlice(list, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, items);
}

/* Gives an attribute, or None if there is none. */
static PyObject *attribute(PyObject *part, PyObject *name) {
    PyObject *value = PyObject_GetAttr(part, name);
    if (value || !PyErr_ExceptionMatches(PyExc_AttributeError)) return value;
    PyErr_Clear();
    return Py_NewRef(Py_None);
}

static int has_none_of(PyObject *part, PyObject *names) {
    if (!Py_SIZE(names)) return 1;
    PyObject *own = PyObject_GenericGetDict(part, NULL);
    if (!own && !PyErr_ExceptionMatches(PyExc_AttributeError)) return -1;
    if (!own) PyErr_Clear();
    int found = 0;
    for (Py_ssize_t i = 0; own && !found && i < Py_SIZE(names); i++)
        found = PyDict_Contains(own, PyTuple_GetItem(names, i));
    Py_XDECREF(own);
    return found < 0 ? -1 : !found;
}

/* Adds the parts that follow one. `kind` is a `_Part` of outputs.py. */
static int follow(PyObject *route, PyObject *part, PyObject *kind) {
    if (PyTuple_Size(kind) != 3) return PyErr_Occurred() ? -1 : 0;
    PyObject *methods = PyTuple_GetItem(kind, 0), *leads = PyTuple_GetItem(kind, 1), *gate = PyTuple_GetItem(kind, 2);
    Py_ssize_t count = PyTuple_Size(leads);
    int found = count < 0 || PyTuple_Size(methods) < 0 ? -1 : has_none_of(part, methods);
    if (found == 1 && gate != Py_None) {
        PyObject *value = attribute(part, gate);
        int is_open = value ? PyObject_IsTrue(value) : -1;
        Py_XDECREF(value);
        if (is_open < 0) return -1;
        count -= !is_open;
    }
    for (Py_ssize_t i = 0; found == 1 && i < count; i++) {
        PyObject *next = attribute(part, PyTuple_GetItem(leads, i));
        if (!next || (next != Py_None && PyList_Append(route, next))) found = -1;
        Py_XDECREF(next);
    }
    return found;
}

static PyObject *route(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t given) {
    Py_ssize_t limit = takes(given, 3) ? PyLong_AsSsize_t(args[2]) : -1;
    PyObject *parts = limit == -1 && PyErr_Occurred() ? NULL : PyList_New(0);
    int found = parts && !PyList_Append(parts, args[0]) ? 1 : -1;
    for (Py_ssize_t i = 0; found == 1 && i < Py_SIZE(parts); i++) {
        PyObject *part = PyList_GetItem(parts, i), *kind;
        if (Py_SIZE(parts) > limit) found = 0;
        else if (i && PyList_CheckExact(part)) found = Py_SIZE(part) && extend(parts, part) ? -1 : 1;
        else if ((kind = PyObject_GetItem(args[1], (PyObject *)Py_TYPE(part)))) {
            found = follow(parts, part, kind);
            Py_DECREF(kind);
        } else if (PyErr_ExceptionMatches(PyExc_KeyError)) PyErr_Clear(), found = 0;
        else found = -1;
    }
    if (found == 1) return parts;
    Py_XDECREF(parts);
    return found ? NULL : Py_NewRef(Py_None);
}

static PyObject *has_keys(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t given) {
    Py_ssize_t at = 0, count = takes(given, 2) ? PyTuple_Size(args[1]) : -1;
    PyObject *iterator = count < 0 ? NULL : PyObject_GetIter(args[0]), *key;
    if (!iterator) return NULL;
    int found = 1;
    for (; found == 1 && (key = PyIter_Next(iterator)); at++) {
        found = at < count && PyUnicode_CheckExact(key);
        if (found) found = PyObject_RichCompareBool(key, PyTuple_GetItem(args[1], at), Py_EQ);
        Py_DECREF(key);
    }
    Py_DECREF(iterator);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(found && at == count);
}

/* Adds a module's table: its keys and then None to `keys`, and its values to `values`. */
static int add_table(PyObject *names, PyObject *name, PyObject *keys, PyObject *values) {
    PyObject *table = PyObject_GetItem(names, name);
    if (!table) return -1;
    int failed = 0;
    if (!PyDict_CheckExact(table) || PyDict_Size(table)) {
        PyObject *own = PyMapping_Keys(table), *members = own ? PyMapping_Values(table) : NULL;
        failed = !members || extend(keys, own) || extend(values, members);
        Py_XDECREF(own), Py_XDECREF(members);
    }
    Py_DECREF(table);
    return failed ? -1 : PyList_Append(keys, Py_None);
}

/* The addresses of the parts, and then of the classes of the first so many. */
static PyObject *addresses(PyObject *parts, Py_ssize_t modules) {
    Py_ssize_t count = Py_SIZE(parts);
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (count + modules) * (Py_ssize_t)sizeof(void *));
    char *at = bytes ? PyBytes_AsString(bytes) : NULL;
    for (Py_ssize_t i = 0; at && i < count + modules; i++, at += sizeof(void *)) {
        void *address = i < count ? (void *)PyList_GetItem(parts, i) : Py_TYPE(PyList_GetItem(parts, i - count));
        memcpy(at, &address, sizeof address);
    }
    return bytes;
}

static PyObject *walk_model(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t given) {
    if (!takes(given, 4)) return NULL;
    Py_ssize_t limit = PyLong_AsSsize_t(args[3]);
    PyObject *parts = Py_BuildValue("[O]", args[0]), *members = PyList_New(0), *keys = PyList_New(0);
    PyObject *result = NULL;
    int failed = PyErr_Occurred() != NULL;
    for (Py_ssize_t i = 0; !failed && i <= limit && i < Py_SIZE(parts); i++) {
        PyObject *module = PyList_GetItem(parts, i);
        if (module == Py_None) continue;
        PyObject *names = PyObject_GenericGetDict(module, NULL);
        failed = !names || add_table(names, args[1], keys, parts) || add_table(names, args[2], keys, members);
        Py_XDECREF(names);
    }
    Py_ssize_t modules = failed ? 0 : Py_SIZE(parts);
    if (!failed && !extend(parts, members))
        result = Py_BuildValue("O[ON]n", parts, keys, addresses(parts, modules), modules);
    Py_XDECREF(parts), Py_XDECREF(members), Py_XDECREF(keys);
    return result;
}

static PyMethodDef methods[] = {
    {"holds_only", (PyCFunction)(void (*)(void))holds_only, METH_FASTCALL, NULL},
    {"has_keys", (PyCFunction)(void (*)(void))has_keys, METH_FASTCALL, NULL},
    {"route", (PyCFunction)(void (*)(void))route, METH_FASTCALL, NULL},
    {"walk_model", (PyCFunction)(void (*)(void))walk_model, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};

int add_walking(PyObject *module) { return PyModule_AddFunctions(module, methods); }
