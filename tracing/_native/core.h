/* What the files of the native core share.
 *
 * The loops are plain C, shaped so that compilers vectorise them. On x86 each is compiled three
 * times, and the widest form that the CPU supports is chosen at import.
 */
#ifndef TRACING_CORE_H
#define TRACING_CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__)
#define INLINE static inline __attribute__((always_inline))
#define ALIGNED __attribute__((aligned(64)))
#define INTERNAL __attribute__((visibility("hidden"))) /* so that calls are direct */
#else
#define INLINE static __forceinline
#define ALIGNED __declspec(align(64))
#define INTERNAL
#define restrict __restrict
#endif

enum { FLOAT16, BFLOAT16, FLOAT32, FLOAT64 };
enum {
    BLOCK = 1024,       /* values handled at once; their scratch space stays in the L1 cache */
    LONG_WORK = 1 << 16 /* below this, waiting to get the GIL back could outlast the work */
};

/* The widest vectors in use: 512, 256, or 0 for the portable loops and checksum. */
extern int vector_bits;

/* Defining TRACING_PORTABLE builds what other CPUs get. */
#if defined(__GNUC__) && defined(__x86_64__) && !defined(TRACING_PORTABLE)
#define CHOOSE_FOR_X86
#define FOR_AVX2 __attribute__((target("avx2")))
#define FOR_AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))
#define WIDEST(baseline, avx2, avx512) (vector_bits == 512 ? avx512 : vector_bits ? avx2 : baseline)
#else
#define WIDEST(baseline, avx2, avx512) (baseline)
#endif

typedef struct { const char *data; size_t size; int kind; } Values;

static const size_t ITEM_SIZES[] = {2, 2, 4, 8};

INLINE size_t block_size(Values v, size_t at) { return v.size - at < BLOCK ? v.size - at : BLOCK; }

/* A block of any kind but FLOAT64 as floats, in place or in `room`. */
INLINE const float *as_floats(Values v, size_t at, size_t n, float *restrict room) {
    if (v.kind == FLOAT32) return (const float *)v.data + at;
    const uint16_t *restrict halves = (const uint16_t *)v.data + at;
    if (v.kind == BFLOAT16) {
        for (size_t i = 0; i < n; i++) {
            uint32_t bits = (uint32_t)halves[i] << 16;
            memcpy(room + i, &bits, 4);
        }
        return room;
    }
    for (size_t i = 0; i < n; i++) {
        int32_t size = halves[i] & 0x7fff;
        float tiny = (float)size * (1.0f / (1 << 24));
        uint32_t bits, subnormal = 0u - (size < 0x400);
        uint32_t normal = ((uint32_t)size << 13) + (size < 0x7c00 ? 112u << 23 : 224u << 23);
        memcpy(&bits, &tiny, 4);
        bits = (bits & subnormal) | (normal & ~subnormal) | (uint32_t)(halves[i] & 0x8000) << 16;
        memcpy(room + i, &bits, 4);
    }
    return room;
}

INLINE const double *as_doubles(Values v, size_t at, size_t n, double *restrict room) {
    if (v.kind == FLOAT64) return (const double *)v.data + at;
    ALIGNED float narrow[BLOCK];
    const float *floats = as_floats(v, at, n, narrow);
    for (size_t i = 0; i < n; i++) room[i] = floats[i];
    return room;
}

static inline PyThreadState *let_others_run(Values v) {
    return v.size < LONG_WORK ? NULL : PyEval_SaveThread();
}

static inline void resume(PyThreadState *thread) {
    if (thread) PyEval_RestoreThread(thread);
}

/* The CRC-32C of some bytes, in the form that records store. */
INTERNAL uint32_t masked_crc(const uint8_t *at, size_t size);

/* Each file adds its functions and types to the module. */
int add_arithmetic(PyObject *module);
int add_counting(PyObject *module);
int add_pictures(PyObject *module);
int add_records(PyObject *module);
int add_reducing(PyObject *module);
int add_scanning(PyObject *module);
int add_small(PyObject *module);
int add_standing(PyObject *module);
int add_walking(PyObject *module);

#endif
