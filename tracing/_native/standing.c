/* Runs a replay's standing guards, which engine/compile/standing/program.py lists. It runs no Python code,
 * and its twin is the replay that makes every guard in its place.
 */
#include "core.h"

/* As `Do` has them. Those up to LOOKUP give a value. */
enum { KEEP, MEMBER, NAMES, ITEM, LOOKUP, UNDEFINED, LACKS, HOLDS, OPERATIONS };
enum { MAX_PLACES = 1024, NO_PLACE = -1 };

/* The constants take the first places, the referents the next, and then each step's result. */
typedef struct {
    short operation, a, b, same, cls, offset;
    union { descrgetfunc get; PyTypeObject *holder; };
} Step;
typedef struct {
    int constants, referents, steps, outputs;
    PyObject **given; /* Borrowed from the tuples that the function holds beside this. */
    Step *step;
    short *output;
} Program;

static int is_immutable_class(PyObject *value) {
    return PyType_Check(value) && PyType_GetFlags((PyTypeObject *)value) & Py_TPFLAGS_IMMUTABLETYPE;
}

/* A static class may keep its dict elsewhere, and to ask for it would make an empty one. */
static PyObject *names_of(PyObject *value) {
    return is_immutable_class(value) ? NULL : PyObject_GenericGetDict(value, NULL);
}

/* Gives the member of the first class that has one, of those that can change. */
static PyObject *look_up(PyObject *bases, PyObject *name) {
    PyObject *found = NULL;
    for (Py_ssize_t i = 0; !found && i < Py_SIZE(bases); i++) {
        PyObject *base = PyTuple_GetItem(bases, i);
        if (is_immutable_class(base)) continue;
        PyObject *names = PyObject_GenericGetDict(base, NULL);
        if (!names) break;
#ifdef Py_GIL_DISABLED
        PyDict_GetItemRef(names, name, &found);
#else
        found = Py_XNewRef(PyDict_GetItem(names, name));
#endif
        Py_DECREF(names);
    }
    return found;
}

/* Tells whether a step succeeds. One that reads leaves a new reference in `result`. */
INLINE int succeeds(const Step *step, PyObject **places, PyObject **result) {
    PyObject *a = places[step->a], *b = places[step->b], *found;
    switch (step->operation) {
    case HOLDS:
        return Py_TYPE(a) == step->holder && *(PyObject **)((char *)a + step->offset) == places[step->same];
    case LACKS:
        return PyDict_CheckExact(a) && !PyDict_Contains(a, b);
    case UNDEFINED:
        return PyTuple_CheckExact(a) && !(*result = look_up(a, b)) && !PyErr_Occurred();
    case ITEM:
        found = PyDict_CheckExact(a) || PyTuple_CheckExact(a) ? PyObject_GetItem(a, b) : NULL;
        break;
    case MEMBER:
        found = step->get(b, a, NULL);
        break;
    case NAMES:
        found = names_of(a);
        break;
    case LOOKUP:
        found = PyTuple_CheckExact(a) ? look_up(a, b) : NULL;
        break;
    default: /* KEEP */
        found = Py_NewRef(a);
    }
    return (*result = found) && (step->same == NO_PLACE || found == places[step->same]) &&
           (step->cls == NO_PLACE || (PyObject *)Py_TYPE(found) == places[step->cls]);
}

static PyObject *outcome(const Program *program, PyObject **places, int holds) {
    PyObject *flag = Py_NewRef(holds ? Py_True : Py_False);
    if (!program->outputs) return flag;
    PyObject *all = PyTuple_New(1 + program->outputs);
    if (!all) return Py_DECREF(flag), NULL;
    PyTuple_SetItem(all, 0, flag);
    for (int i = 0; i < program->outputs; i++)
        PyTuple_SetItem(all, 1 + i, Py_NewRef(holds ? places[program->output[i]] : Py_None));
    return all;
}

static PyObject *run(PyObject *held, PyObject *const *Py_UNUSED(args), Py_ssize_t Py_UNUSED(given)) {
    const Program *program = PyCapsule_GetPointer(PyTuple_GetItem(held, 0), NULL);
    PyObject *places[MAX_PLACES], **first = places + program->constants, **next = first;
    memcpy(places, program->given, (size_t)program->constants * sizeof *places);
    int holds = 1;
    for (int i = 0; holds && i < program->referents; i++)
        holds = (*next++ = PyObject_CallNoArgs(program->given[program->constants + i])) != NULL;
    for (const Step *step = program->step; holds && step < program->step + program->steps; step++) {
        *next = NULL;
        holds = succeeds(step, places, next++);
    }
    if (!holds && PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_Exception)) PyErr_Clear();
    PyObject *result = !holds && PyErr_Occurred() ? NULL : outcome(program, places, holds);
    while (next > first) Py_XDECREF(*--next);
    return result;
}

static PyMethodDef RUN = {"standing", (PyCFunction)(void (*)(void))run, METH_FASTCALL, NULL};

static void destroy(PyObject *capsule) {
    Program *program = PyCapsule_GetPointer(capsule, NULL);
    PyMem_Free(program->given), PyMem_Free(program->step), PyMem_Free(program->output);
    PyMem_Free(program);
}

/* Tells whether a place holds a value once the steps so far have been made. */
static int is_filled(const Program *program, long place) {
    long step = place - program->constants - program->referents;
    return place >= 0 && step < program->steps && (step < 0 || program->step[step].operation <= LOOKUP);
}

/* Finds where the objects of a sample's class keep what it has. To ask a function for its code
 * would call the audit hooks, and the stable ABI does not give the layout.
 */
static int find_offset(Step *step, PyObject *pair) {
    PyObject *sample, *value;
    if (!PyTuple_Check(pair) || !PyArg_ParseTuple(pair, "OO", &sample, &value)) return 0;
    step->holder = Py_TYPE(sample);
    PyObject *number = PyObject_GetAttrString((PyObject *)step->holder, "__basicsize__");
    long size = number ? PyLong_AsLong(number) : 0;
    Py_XDECREF(number);
    for (long at = 0; at + (long)sizeof value <= size && at < 1024; at += sizeof value)
        if (*(PyObject **)((char *)sample + at) == value) return step->offset = (short)at, 1;
    return 0;
}

static int parse_step(Program *program, PyObject *given) {
    Step *step = program->step + program->steps;
    if (!PyTuple_Check(given) ||
        !PyArg_ParseTuple(given, "hhhhh", &step->operation, &step->a, &step->b, &step->same, &step->cls))
        return 0;
    if (step->operation < 0 || step->operation >= OPERATIONS) return 0;
    if (!is_filled(program, step->a) || !is_filled(program, step->b)) return 0;
    if (step->same != NO_PLACE && !is_filled(program, step->same)) return 0;
    if (step->cls != NO_PLACE && !is_filled(program, step->cls)) return 0;
    if (step->operation != MEMBER && step->operation != HOLDS) return 1;
    if (step->b >= program->constants) return 0;
    PyObject *b = program->given[step->b];
    if (step->operation == HOLDS) return step->same != NO_PLACE && find_offset(step, b);
    if (Py_TYPE(b) != &PyMemberDescr_Type && Py_TYPE(b) != &PyGetSetDescr_Type) return 0;
    step->get = (descrgetfunc)PyType_GetSlot(Py_TYPE(b), Py_tp_descr_get);
    return 1;
}

static int parse(Program *program, PyObject *constants, PyObject *references, PyObject *steps, PyObject *outputs) {
    Py_ssize_t given = Py_SIZE(constants) + Py_SIZE(references);
    if (given + Py_SIZE(steps) > MAX_PLACES || Py_SIZE(outputs) > MAX_PLACES) return 0;
    program->given = PyMem_Calloc((size_t)given, sizeof(PyObject *));
    program->step = PyMem_Calloc((size_t)Py_SIZE(steps), sizeof(Step));
    program->output = PyMem_Calloc((size_t)Py_SIZE(outputs), sizeof(short));
    if (!program->given || !program->step || !program->output) return PyErr_NoMemory(), 0;
    for (; program->constants < Py_SIZE(constants); program->constants++)
        program->given[program->constants] = PyTuple_GetItem(constants, program->constants);
    for (; program->referents < Py_SIZE(references); program->referents++) {
        PyObject *reference = PyTuple_GetItem(references, program->referents);
        if (!PyWeakref_CheckRefExact(reference)) return 0;
        program->given[program->constants + program->referents] = reference;
    }
    for (; program->steps < Py_SIZE(steps); program->steps++)
        if (!parse_step(program, PyTuple_GetItem(steps, program->steps))) return 0;
    for (; program->outputs < Py_SIZE(outputs); program->outputs++) {
        long place = PyLong_AsLong(PyTuple_GetItem(outputs, program->outputs));
        if (!is_filled(program, place)) return 0;
        program->output[program->outputs] = (short)place;
    }
    return 1;
}

static PyObject *standing(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *constants, *references, *steps, *outputs;
    PyTypeObject *tuple = &PyTuple_Type;
    if (!PyArg_ParseTuple(args, "O!O!O!O!", tuple, &constants, tuple, &references, tuple, &steps, tuple, &outputs))
        return NULL;
    Program *program = PyMem_Calloc(1, sizeof(Program));
    if (!program) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(program, NULL, destroy), *held = NULL;
    if (!capsule) return PyMem_Free(program), NULL;
    /* In a tuple, so that the collector sees the constants. */
    if (parse(program, constants, references, steps, outputs)) held = PyTuple_Pack(3, capsule, constants, references);
    else if (!PyErr_Occurred()) PyErr_SetString(PyExc_TypeError, "These are not well-formed standing guards.");
    PyObject *function = held ? PyCFunction_New(&RUN, held) : NULL;
    Py_XDECREF(held), Py_DECREF(capsule);
    return function;
}

static PyMethodDef methods[] = {
    {"standing", standing, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

int add_standing(PyObject *module) { return PyModule_AddFunctions(module, methods); }
