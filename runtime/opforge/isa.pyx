"""The instruction sets that kernels are compiled for."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #include <cpuid.h>
    #define OPFORGE_X86_64 1
    /* Older clang has no names for MOVBE, F16C and LZCNT, so CPUID is asked for those. */
    static int opforge_has_v3(void) {
        unsigned a, b, c, d;
        return __builtin_cpu_supports("popcnt") && __builtin_cpu_supports("sse3")
            && __builtin_cpu_supports("ssse3") && __builtin_cpu_supports("sse4.1")
            && __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("avx")
            && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")
            && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")
            && __get_cpuid(1, &a, &b, &c, &d) && (c & bit_MOVBE) && (c & bit_F16C)
            && __get_cpuid(0x80000001, &a, &b, &c, &d) && (c & bit_LZCNT);
    }
    #else
    #define OPFORGE_X86_64 0
    #define opforge_has_v3() 0
    #endif
    """
    const bint X86_64 "OPFORGE_X86_64"
    bint has_v3 "opforge_has_v3"()

LEVELS = ("baseline", "x86-64-v3") if X86_64 else ("baseline",)
cdef tuple supported = LEVELS if has_v3() else LEVELS[:1]


def supported_levels():
    """The levels that this processor runs, lowest first."""
    return supported
