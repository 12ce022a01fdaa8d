/* Reads a NumPy array without NumPy's headers. */
#ifndef TRACETYPE_NDARRAY_H
#define TRACETYPE_NDARRAY_H

#include <Python.h>

/* How a NumPy array begins. NumPy's own macros build this into every extension, so it stays. */
typedef struct {
    PyObject_HEAD
    char *data;
    int rank;
    Py_ssize_t *sizes, *strides;
    PyObject *base, *dtype;
} Array;

static inline int is_array_class(PyObject *cls) {
    if (!PyType_Check(cls) || PyType_GetFlags((PyTypeObject *)cls) & Py_TPFLAGS_HEAPTYPE) return 0;
    PyObject *name = PyType_GetName((PyTypeObject *)cls);
    int found = name && !PyUnicode_CompareWithASCIIString(name, "ndarray");
    Py_XDECREF(name);
    return found;
}

#endif
