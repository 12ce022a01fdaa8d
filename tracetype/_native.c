/* Runs the checks of checks.py, whose text is its twin, outlines plain values for values.py, and
 * hashes them for function_cache's fingerprints.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <string.h>

#include "dlpack.h"
#include "ndarray.h"

#define MAX_DEPTH 200

/* Gives new references, since a check may run Python code and another thread may change the dict. */
static int next_item(PyObject *dict, Py_ssize_t *position, PyObject **key, PyObject **value) {
    int found;
#ifdef Py_GIL_DISABLED
    Py_BEGIN_CRITICAL_SECTION(dict);
#endif
    if ((found = PyDict_Next(dict, position, key, value))) Py_INCREF(*key), Py_INCREF(*value);
#ifdef Py_GIL_DISABLED
    Py_END_CRITICAL_SECTION();
#endif
    return found;
}

/* Checks. */

enum { CLASS, IS, EQUALS, REFERENT, PASSES, SHAPE, NDARRAY, TENSOR, ATTRIBUTE, ALL, ANY, ITEMS, MAPPING };
static const char *const TESTS[] = {"class",  "is",        "equals", "referent", "passes", "shape",  "ndarray",
                                    "tensor", "attribute", "all",    "any",      "items",  "mapping"};

/* Its objects are borrowed from the check, which the function holds beside it. */
typedef struct Node {
    int test, ordered;
    PyObject *operand, *dtype, *key;
    Py_ssize_t rank, *sizes; /* -1 is any rank, or any size. */
    Py_ssize_t count;
    struct Node *parts;
    const DLExchange *exchange;
    int code, bits;
} Node;

static void clear(Node *node) {
    for (Py_ssize_t i = 0; i < node->count; i++) clear(node->parts + i);
    PyMem_Free(node->parts);
    PyMem_Free(node->sizes);
}

static void destroy(PyObject *capsule) {
    Node *root = PyCapsule_GetPointer(capsule, NULL);
    clear(root);
    PyMem_Free(root);
}

static int malformed(void) {
    if (!PyErr_Occurred()) PyErr_SetString(PyExc_TypeError, "not a well-formed Check");
    return -1;
}

static int is_tuple_of(PyObject *value, Py_ssize_t size) {
    return PyTuple_Check(value) && Py_SIZE(value) == size;
}

static int parse_sizes(Node *node, PyObject *sizes) {
    node->rank = -1;
    if (sizes == Py_None) return 0;
    if (!PyTuple_Check(sizes)) return malformed();
    node->rank = Py_SIZE(sizes);
    if (!(node->sizes = PyMem_Calloc(node->rank, sizeof(Py_ssize_t)))) return PyErr_NoMemory(), -1;
    for (Py_ssize_t i = 0; i < node->rank; i++) {
        PyObject *size = PyTuple_GetItem(sizes, i);
        /* A size that no array can have is clipped, and then fits none. */
        node->sizes[i] = size == Py_None ? -1 : PyNumber_AsSsize_t(size, NULL);
        if (size != Py_None && node->sizes[i] < 0) return malformed();
    }
    return 0;
}

static int parse(Node *node, PyObject *check, int depth) {
    if (depth > MAX_DEPTH || !is_tuple_of(check, 3)) return malformed();
    PyObject *test = PyTuple_GetItem(check, 0), *parts = PyTuple_GetItem(check, 2);
    PyObject *operand = node->operand = PyTuple_GetItem(check, 1);
    if (!PyUnicode_Check(test) || !PyTuple_Check(parts)) return malformed();
    while (PyUnicode_CompareWithASCIIString(test, TESTS[node->test]))
        if (++node->test > MAPPING) return malformed();
    if (Py_SIZE(parts) && !(node->parts = PyMem_Calloc(Py_SIZE(parts), sizeof(Node))))
        return PyErr_NoMemory(), -1;
    node->count = Py_SIZE(parts);
    for (Py_ssize_t i = 0; i < node->count; i++)
        if (parse(node->parts + i, PyTuple_GetItem(parts, i), depth + 1)) return -1;
    switch (node->test) {
    case SHAPE:
        return parse_sizes(node, operand);
    case NDARRAY:
        if (!is_tuple_of(operand, 3) || !is_array_class(PyTuple_GetItem(operand, 0)))
            return malformed();
        node->operand = PyTuple_GetItem(operand, 0);
        node->dtype = PyTuple_GetItem(operand, 1);
        return parse_sizes(node, PyTuple_GetItem(operand, 2));
    case TENSOR: {
        PyObject *capsule, *sizes;
        if (!PyTuple_Check(operand) || !PyArg_ParseTuple(operand, "OiiO", &capsule, &node->code, &node->bits, &sizes))
            return malformed();
        if (!(node->exchange = PyCapsule_GetPointer(capsule, "dlpack_exchange_api"))) return -1;
        return parse_sizes(node, sizes);
    }
    case ITEMS:
        if (operand == (PyObject *)&PyList_Type || operand == (PyObject *)&PyTuple_Type) return 0;
        return malformed();
    case MAPPING:
        if (!is_tuple_of(operand, 2) || !is_tuple_of(PyTuple_GetItem(operand, 0), node->count))
            return malformed();
        node->ordered = PyTuple_GetItem(operand, 1) == Py_True;
        for (Py_ssize_t i = 0; i < node->count; i++) {
            node->parts[i].key = PyTuple_GetItem(PyTuple_GetItem(operand, 0), i);
            if (!PyUnicode_CheckExact(node->parts[i].key)) return malformed();
        }
    }
    return 0;
}

/* Each of these gives 1 if the value passes, 0 if it does not, and -1 with an exception. */
static int passes(const Node *node, PyObject *value);

static int all_pass(const Node *node, PyObject *value) {
    int found = 1;
    for (Py_ssize_t i = 0; found == 1 && i < node->count; i++) found = passes(node->parts + i, value);
    return found;
}

/* Takes over the reference to `value`, which is NULL if reading it has raised. */
static int taken(int (*test)(const Node *, PyObject *), const Node *node, PyObject *value) {
    int found = value ? test(node, value) : -1;
    Py_XDECREF(value);
    return found;
}

static int fits_shape(const Node *node, PyObject *shape) {
    if (node->rank < 0) return 1;
    if (!is_tuple_of(shape, node->rank)) return 0;
    for (Py_ssize_t i = 0; i < node->rank; i++) {
        if (node->sizes[i] < 0) continue;
        PyObject *size = PyTuple_GetItem(shape, i);
        if (!PyLong_CheckExact(size)) return 0;
        int overflow;
        if (PyLong_AsLongLongAndOverflow(size, &overflow) != node->sizes[i]) return 0;
    }
    return 1;
}

static int fits_array(const Node *node, PyObject *value) {
    if ((PyObject *)Py_TYPE(value) != node->operand) return 0;
    const Array *array = (const Array *)value;
    if (node->rank >= 0 && array->rank != node->rank) return 0;
    for (Py_ssize_t i = 0; i < node->rank; i++)
        if (node->sizes[i] >= 0 && node->sizes[i] != array->sizes[i]) return 0;
    return array->dtype == node->dtype ? 1 : PyObject_RichCompareBool(array->dtype, node->dtype, Py_EQ);
}

/* One call in place of five attributes. The parts decide about a tensor that cannot be described. */
static int fits_tensor(const Node *node, PyObject *value) {
    DLTensor t;
    if (node->exchange->major != 1 || !node->exchange->describe) return all_pass(node, value);
    if (node->exchange->describe(value, &t)) {
        if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)) return -1;
        PyErr_Clear();
        return all_pass(node, value);
    }
    if (t.device_type != DL_CPU || t.code != node->code || t.bits != node->bits || t.lanes != 1) return 0;
    if (node->rank >= 0 && t.rank != node->rank) return 0;
    for (Py_ssize_t i = 0; i < node->rank; i++)
        if (node->sizes[i] >= 0 && node->sizes[i] != t.shape[i]) return 0;
    return 1;
}

static int fits_mapping(const Node *node, PyObject *dict) {
    if (!PyDict_CheckExact(dict) || PyDict_Size(dict) != node->count) return 0;
    PyObject *key, *value;
    Py_ssize_t position = 0, at = 0;
    int found = 1;
    for (; found == 1 && at < node->count && next_item(dict, &position, &key, &value); at++) {
        const Node *part = node->parts + at;
        if (!PyUnicode_CheckExact(key)) found = 0;
        else if (key == part->key || !PyUnicode_Compare(key, part->key)) found = passes(part, value);
        else if (node->ordered) found = 0;
        else { /* Every key is tested in its turn, so this part's must be somewhere else. */
            PyObject *moved = PyObject_GetItem(dict, part->key);
            if (!moved && PyErr_ExceptionMatches(PyExc_KeyError)) PyErr_Clear(), found = 0;
            else found = taken(passes, part, moved);
        }
        Py_DECREF(key), Py_DECREF(value);
    }
    return found == 1 ? at == node->count : found;
}

static int passes(const Node *node, PyObject *value) {
    PyObject *result;
    int found;
    switch (node->test) {
    case CLASS:
        return (PyObject *)Py_TYPE(value) == node->operand;
    case IS:
        return value == node->operand;
    case EQUALS:
        return PyObject_RichCompareBool(value, node->operand, Py_EQ);
    case REFERENT:
        if (!(result = PyObject_CallNoArgs(node->operand))) return -1;
        found = result == value && value != Py_None;
        Py_DECREF(result);
        return found;
    case PASSES:
        if (!(result = PyObject_CallFunctionObjArgs(node->operand, value, NULL))) return -1;
        found = PyObject_IsTrue(result);
        Py_DECREF(result);
        return found;
    case SHAPE:
        return fits_shape(node, value);
    case NDARRAY:
        return fits_array(node, value);
    case TENSOR:
        return fits_tensor(node, value);
    case ATTRIBUTE:
        return taken(all_pass, node, PyObject_GetAttr(value, node->operand));
    case ALL:
        return all_pass(node, value);
    case ANY:
        found = 0;
        for (Py_ssize_t i = 0; !found && i < node->count; i++) found = passes(node->parts + i, value);
        return found;
    case ITEMS:
        found = (PyObject *)Py_TYPE(value) == node->operand;
        /* The length is read anew for each item, as a list may change while Python code runs. */
        for (Py_ssize_t i = 0; found == 1 && (found = Py_SIZE(value) == node->count) && i < node->count; i++)
            found = taken(passes, node->parts + i, PySequence_GetItem(value, i));
        return found;
    default:
        return fits_mapping(node, value);
    }
}

static PyObject *run(PyObject *held, PyObject *value) {
    int found = passes(PyCapsule_GetPointer(PyTuple_GetItem(held, 0), NULL), value);
    return found < 0 ? NULL : Py_NewRef(found ? Py_True : Py_False);
}

static PyMethodDef RUN = {"check", run, METH_O, NULL};

static PyObject *compile(PyObject *Py_UNUSED(module), PyObject *check) {
    Node *root = PyMem_Calloc(1, sizeof(Node));
    if (!root) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(root, NULL, destroy);
    if (!capsule) return PyMem_Free(root), NULL;
    /* In a tuple, so that the collector sees what the check holds. */
    PyObject *held = parse(root, check, 0) ? NULL : PyTuple_Pack(2, capsule, check);
    PyObject *function = held ? PyCFunction_New(&RUN, held) : NULL;
    Py_XDECREF(held), Py_DECREF(capsule);
    return function;
}

/* Outlines. Each function gives 0 once the value has proved too large, or not plain. */

#define OUTLINE_BYTES 16384
#define OUTLINE_DEPTH 16
#define OUTLINE_DTYPES 16

typedef struct {
    PyObject *ndarray, *dtypes[OUTLINE_DTYPES];
    Py_ssize_t dtype_count, size;
    char bytes[OUTLINE_BYTES];
} Outline;

static int put(Outline *out, char kind, const void *bytes, Py_ssize_t size) {
    if (size > OUTLINE_BYTES - 3 - out->size) return 0;
    char *end = out->bytes + out->size;
    end[0] = kind, end[1] = (char)(size & 255), end[2] = (char)(size >> 8);
    if (size) memcpy(end + 3, bytes, size);
    out->size += size + 3;
    return 1;
}

static int put_array(Outline *out, const Array *array) {
    Py_ssize_t at = 0;
    while (at < out->dtype_count && out->dtypes[at] != array->dtype) at++;
    if (at == OUTLINE_DTYPES) return 0;
    if (at == out->dtype_count) out->dtypes[out->dtype_count++] = Py_NewRef(array->dtype);
    return put(out, (char)('A' + at), array->sizes, array->rank * (Py_ssize_t)sizeof(Py_ssize_t));
}

static int put_value(Outline *out, PyObject *value, int depth) {
    PyTypeObject *cls = Py_TYPE(value);
    if ((PyObject *)cls == out->ndarray) return put_array(out, (const Array *)value);
    if (cls == &PyUnicode_Type) {
        Py_ssize_t size = PyUnicode_GetLength(value);
        const char *text = size < OUTLINE_BYTES ? PyUnicode_AsUTF8AndSize(value, &size) : NULL;
        return text && put(out, 's', text, size);
    }
    if (cls == &PyFloat_Type) {
        double number = PyFloat_AsDouble(value);
        return put(out, 'f', &number, sizeof number);
    }
    if (cls == &PyLong_Type) {
        int overflow;
        long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
        return !overflow && put(out, 'i', &number, sizeof number);
    }
    if (value == Py_None || cls == &PyBool_Type)
        return put(out, value == Py_None ? 'n' : value == Py_True ? '1' : '0', NULL, 0);
    int is_dict = cls == &PyDict_Type;
    if (depth == OUTLINE_DEPTH || !(is_dict || cls == &PyList_Type || cls == &PyTuple_Type)) return 0;
    int fits = put(out, is_dict ? '{' : cls == &PyList_Type ? '[' : '(', NULL, 0);
    PyObject *key, *item;
    for (Py_ssize_t at = 0; fits && is_dict && next_item(value, &at, &key, &item);) {
        fits = PyUnicode_CheckExact(key) && put_value(out, key, depth) && put_value(out, item, depth + 1);
        Py_DECREF(key), Py_DECREF(item);
    }
    for (Py_ssize_t at = 0; fits && !is_dict && at < Py_SIZE(value); at++) {
        fits = (item = PySequence_GetItem(value, at)) && put_value(out, item, depth + 1);
        Py_XDECREF(item);
    }
    return fits && put(out, ')', NULL, 0);
}

static PyObject *outline(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    if (count != 2 || (args[1] != Py_None && !is_array_class(args[1])))
        return PyErr_Format(PyExc_TypeError, "outline() takes a value, and numpy.ndarray or None");
    Outline out;
    out.ndarray = args[1], out.dtype_count = out.size = 0;
    PyObject *result, *bytes;
    if (!put_value(&out, args[0], 0)) {
        PyErr_Clear(); /* A lone surrogate, say. The walker takes it from here. */
        result = Py_NewRef(Py_None);
    } else if ((result = PyTuple_New(1 + out.dtype_count))) {
        for (Py_ssize_t i = 0; i < out.dtype_count; i++)
            PyTuple_SetItem(result, 1 + i, Py_NewRef(out.dtypes[i]));
        if ((bytes = PyBytes_FromStringAndSize(out.bytes, out.size))) PyTuple_SetItem(result, 0, bytes);
        else Py_CLEAR(result);
    }
    for (Py_ssize_t i = 0; i < out.dtype_count; i++) Py_DECREF(out.dtypes[i]);
    return result;
}

/* Fingerprints. Each function gives -1 with an exception. */

typedef struct {
    PyObject *rules; /* A tuple with, for each depth, the rules by the id of a class. */
    int widening;
    Py_ssize_t width;
    uint64_t hash;
} Print;

static int mix(Print *print, uint64_t number) {
    print->hash = (print->hash ^ number) * 0x9e3779b97f4a7c15u;
    print->hash ^= print->hash >> 29;
    return 0;
}

static int mix_hash(Print *print, PyObject *value) {
    Py_hash_t hash = PyObject_Hash(value);
    return hash == -1 ? -1 : mix(print, (uint64_t)hash);
}

static int mix_by_rule(Print *print, PyObject *value, Py_ssize_t depth) {
    PyObject *key = PyLong_FromVoidPtr(Py_TYPE(value));
    PyObject *rule = key ? PyObject_GetItem(PyTuple_GetItem(print->rules, depth), key) : NULL;
    PyObject *found = rule ? PyObject_CallFunctionObjArgs(rule, value, NULL) : NULL;
    int failed = found ? mix_hash(print, found) : -1;
    Py_XDECREF(key), Py_XDECREF(rule), Py_XDECREF(found);
    return failed;
}

static int mix_value(Print *print, PyObject *value, Py_ssize_t depth) {
    PyTypeObject *cls = Py_TYPE(value);
    int is_number = cls == &PyLong_Type || cls == &PyFloat_Type;
    if (is_number && print->widening) return mix(print, (uintptr_t)cls);
    if (cls == &PyUnicode_Type || cls == &PyLong_Type || cls == &PyBool_Type || value == Py_None)
        return mix_hash(print, value);
    int is_dict = cls == &PyDict_Type, failed = 0;
    if (!(is_dict || cls == &PyList_Type || cls == &PyTuple_Type) || depth + 1 == Py_SIZE(print->rules))
        return mix_by_rule(print, value, depth);
    Py_ssize_t width = print->width >> 2 * depth, count = 0;
    PyObject *key, *item;
    for (Py_ssize_t at = 0; !failed && is_dict && next_item(value, &at, &key, &item); count++) {
        failed = mix_hash(print, key) || (count < width && mix_value(print, item, depth + 1));
        Py_DECREF(key), Py_DECREF(item);
    }
    for (; !failed && !is_dict && count < Py_SIZE(value) && count < width; count++) {
        failed = !(item = PySequence_GetItem(value, count)) || mix_value(print, item, depth + 1);
        Py_XDECREF(item);
    }
    return failed ? -1 : mix(print, (uint64_t)(is_dict ? ~count : Py_SIZE(value)));
}

static PyObject *fingerprint(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    if (count != 4 || !PyTuple_Check(args[0]) || !PyTuple_Check(args[1]) || Py_SIZE(args[1]) < 1 ||
        Py_SIZE(args[1]) > 8 || !PyLong_Check(args[3]))
        return PyErr_Format(PyExc_TypeError, "fingerprint() takes values, rules, a flag and a width");
    Print print = {args[1], args[2] == Py_True, PyLong_AsSsize_t(args[3]), 1};
    int failed = print.width == -1 && PyErr_Occurred();
    for (Py_ssize_t i = 0; !failed && i < Py_SIZE(args[0]); i++)
        failed = mix_value(&print, PyTuple_GetItem(args[0], i), 0);
    return failed ? NULL : PyLong_FromLong((long)(print.hash >> 33));
}

static PyMethodDef methods[] = {
    {"fingerprint", (PyCFunction)(void (*)(void))fingerprint, METH_FASTCALL, NULL},
    {"compile", compile, METH_O, NULL},
    {"outline", (PyCFunction)(void (*)(void))outline, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL},
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "_native",
    .m_doc = "The optional native guards of tracetype.",
    .m_methods = methods,
    .m_slots = slots,
};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&definition); }
