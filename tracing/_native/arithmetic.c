/* `+`, `-`, `*` and `/` on small NumPy arrays of floats. Its twin is NumPy's own operator. */
#include "core.h"

#include <float.h>

#include "../../tracetype/ndarray.h"

enum { ADD, SUBTRACT, MULTIPLY, DIVIDE };
/* Beyond this many values, NumPy's wider loops make up for the way to them. */
enum { MAX_SIZE = 128 };
/* The parts of the tuple that a function holds. */
enum { OPERATION, ITEM_SIZE, CLASS, DTYPE, COPY };

/* An array's values or, without `data`, a number that stands for each. */
typedef struct { const char *data; double number; } Operand;

/* Tells an exact zero from an underflow. */
INLINE int is_zero(long operation, double a, double b) {
    return operation == ADD ? a == -b : operation == SUBTRACT ? a == b : a == 0 || b == 0;
}

#define EACH for (size_t i = 0; i < size; i++)

/* Fills `out`, and tells whether NumPy would have had nothing to warn of.
 * `ONE` is the exponent's lowest bit. The top bit of `huge` or `tiny` says that one was at its end.
 */
#define DEFINE(name, REAL, BITS, ONE)                                                       \
    static int name(long operation, const Operand *operands, char *out, size_t size) {      \
        REAL values[2][MAX_SIZE], *a = values[0], *b = values[1], c[MAX_SIZE];              \
        for (int k = 0; k < 2; k++) {                                                       \
            if (operands[k].data) memcpy(values[k], operands[k].data, size * sizeof *a);    \
            else EACH values[k][i] = (REAL)operands[k].number;                              \
        }                                                                                   \
        if (operation == ADD) EACH c[i] = a[i] + b[i];                                      \
        else if (operation == SUBTRACT) EACH c[i] = a[i] - b[i];                            \
        else if (operation == MULTIPLY) EACH c[i] = a[i] * b[i];                            \
        else EACH c[i] = a[i] / b[i];                                                       \
        memcpy(out, c, size * sizeof *c);                                                   \
        BITS bits[MAX_SIZE], top = ~(~(BITS)0 >> 1), huge = 0, tiny = 0;                    \
        memcpy(bits, c, size * sizeof *c);                                                  \
        EACH huge |= (bits[i] & ~top) + ONE, tiny |= (bits[i] & ~top) - 2 * ONE;            \
        if (tiny & top)                                                                     \
            EACH if ((bits[i] & ~top) < 2 * ONE && !is_zero(operation, a[i], b[i])) return 0; \
        return !(huge & top);                                                               \
    }
DEFINE(of_floats, float, uint32_t, ((uint32_t)1 << 23))
DEFINE(of_doubles, double, uint64_t, ((uint64_t)1 << 52))

/* Counts the values of an array in C order, if it has a rank, the model's shape and few enough. */
static size_t size_of(const Array *array, const Array *model, size_t item) {
    size_t size = array->rank && array->rank == model->rank;
    for (int i = array->rank; size && i--;) {
        size_t length = (size_t)array->sizes[i];
        if (length != (size_t)model->sizes[i] || (size_t)array->strides[i] != size * item) return 0;
        if (length > MAX_SIZE || (size *= length) > MAX_SIZE) return 0;
    }
    return size;
}

/* Takes one of Python's numbers that every NumPy converts to the array's dtype, without a warning. */
static int take_number(PyObject *given, size_t item, Operand *operand) {
    int overflow = 0;
    double number = PyFloat_CheckExact(given)  ? PyFloat_AsDouble(given)
                    : PyLong_CheckExact(given) ? (double)PyLong_AsLongLongAndOverflow(given, &overflow)
                                               : NAN;
    if (overflow || !(number == 0 || (fabs(number) > 1e-30 && fabs(number) < 1e15))) return 0;
    /* NumPy 1 takes a wide int for a reason to widen the result. */
    if (item == 4 && PyLong_CheckExact(given) && fabs(number) > INT16_MAX) return 0;
    *operand = (Operand){NULL, number};
    return 1;
}

static long number_in(PyObject *held, int part) { return PyLong_AsLong(PyTuple_GetItem(held, part)); }

static PyObject *run(PyObject *held, PyObject *const *args, Py_ssize_t given) {
    if (given != 2) return PyErr_Format(PyExc_TypeError, "This takes two operands.");
    PyTypeObject *cls = (PyTypeObject *)PyTuple_GetItem(held, CLASS);
    PyObject *dtype = PyTuple_GetItem(held, DTYPE), *first = args[Py_TYPE(args[0]) != cls];
    if (Py_TYPE(first) != cls || FLT_EVAL_METHOD != 0) Py_RETURN_NONE;
    const Array *model = (const Array *)first;
    size_t item = (size_t)number_in(held, ITEM_SIZE), size = 0;
    Operand operands[2];
    for (int i = 0; i < 2; i++) {
        const Array *array = (const Array *)args[i];
        if (Py_TYPE(args[i]) != cls) {
            if (!take_number(args[i], item, operands + i)) Py_RETURN_NONE;
        } else if (array->dtype == dtype && (size = size_of(array, model, item))) {
            operands[i] = (Operand){array->data, 0};
        } else Py_RETURN_NONE;
    }
    /* No Python runs for so small a copy, which is the quickest way to a new array. */
    PyObject *result = PyObject_CallFunctionObjArgs(PyTuple_GetItem(held, COPY), first, NULL);
    if (!result) return NULL;
    char *out = ((Array *)result)->data;
    if ((item == 4 ? of_floats : of_doubles)(number_in(held, OPERATION), operands, out, size))
        return result;
    Py_DECREF(result);
    Py_RETURN_NONE;
}

static PyMethodDef RUN = {"arithmetic", (PyCFunction)(void (*)(void))run, METH_FASTCALL, NULL};

static PyObject *arithmetic(PyObject *Py_UNUSED(module), PyObject *args) {
    int operation;
    PyObject *cls, *dtype;
    if (!PyArg_ParseTuple(args, "iOO", &operation, &cls, &dtype)) return NULL;
    PyObject *size = PyObject_GetAttrString(dtype, "itemsize");
    long item = size ? PyLong_AsLong(size) : -1;
    Py_XDECREF(size);
    if (PyErr_Occurred()) return NULL;
    if ((unsigned)operation > DIVIDE || (item != 4 && item != 8) || !is_array_class(cls))
        return PyErr_Format(PyExc_ValueError, "There is no such arithmetic.");
    PyObject *held = Py_BuildValue("ilOON", operation, item, cls, dtype, PyObject_GetAttrString(cls, "copy"));
    PyObject *function = held ? PyCFunction_New(&RUN, held) : NULL;
    Py_XDECREF(held);
    return function;
}

static PyMethodDef methods[] = {
    {"arithmetic", arithmetic, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

int add_arithmetic(PyObject *module) { return PyModule_AddFunctions(module, methods); }
