/* The module, and its choice of instructions. core.pyi describes what it offers. */
#include "core.h"

int vector_bits;

/* Takes the widest loops that the CPU runs, of at most `bits` bits a vector. */
static void choose_loops(long bits) {
    vector_bits = 0;
#ifdef CHOOSE_FOR_X86
    if (bits >= 256 && __builtin_cpu_supports("avx2")) vector_bits = 256;
    if (bits >= 512 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        vector_bits = 512;
#else
    (void)bits;
#endif
}

static PyObject *instructions(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyUnicode_FromString(WIDEST("baseline", "avx2", "avx512"));
}

static PyObject *choose(PyObject *module, PyObject *number) {
    long bits = PyLong_AsLong(number);
    if (bits == -1 && PyErr_Occurred()) return NULL;
    choose_loops(bits);
    return instructions(module, NULL);
}

static PyMethodDef methods[] = {
    {"instructions", instructions, METH_NOARGS, NULL},
    {"choose", choose, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static int add_all(PyObject *module) {
    if (add_pictures(module) || add_scanning(module) || add_small(module)) return -1;
    if (add_arithmetic(module) || add_standing(module) || add_walking(module)) return -1;
    return add_counting(module) || add_records(module) || add_reducing(module) ? -1 : 0;
}

/* All that threads share is `vector_bits`, which only tests change, and constant tables. */
static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, (void *)add_all},
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL},
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "core",
    .m_doc = "The native core of tracing.",
    .m_methods = methods,
    .m_slots = slots,
};

PyMODINIT_FUNC PyInit_core(void) {
    choose_loops(512);
    return PyModuleDef_Init(&definition);
}
