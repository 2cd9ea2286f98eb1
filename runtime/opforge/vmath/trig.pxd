# cython: cdivision=True
# |x| = k pi + r, for a k that is whole (sin), half-odd (cos) or either (tan). Past a limit, the
# parts of pi run out: such an x is far, and goes to libm.
#
# Adding HOLD rounds to an integer, and leaves its parity in the lowest bit.

from libc.stdint cimport uint32_t, uint64_t

from opforge.vmath.basic cimport abs_f32, abs_f64
from opforge.vmath.bits cimport (
    HAS_FMA, at_least_f32, at_least_f64, at_most_f32, at_most_f64, fma_f32, fma_f64,
    from_bits_f32, from_bits_f64, to_bits_f32, to_bits_f64,
)
from opforge.vmath.extended cimport sum_error
from opforge.vmath.fits.trig cimport cos_fit_f32, cos_fit_f64, sin_fit_f32, sin_fit_f64


cdef extern from * nogil:
    const float HOLD_F32 "0x1.8p23f"
    const double HOLD_F64 "0x1.8p52"
    const double INVERSE_PI "0.3183098861837907"
    double libm_sin "__builtin_sin"(double)
    double libm_cos "__builtin_cos"(double)
    double libm_tan "__builtin_tan"(double)


# x - k pi
cdef inline float reduce_f32(float x, float k) noexcept nogil:
    if not HAS_FMA:
        return <float>((x - k * 3.1415926534682512) - k * 1.2154201013012384e-10)
    cdef float r = fma_f32(k, -3.1415927410125732, x)
    return fma_f32(k, 3.4302490200117637e-15, fma_f32(k, 8.742277657347586e-08, r))


cdef inline double reduce_f64(double x, double k) noexcept nogil:
    cdef double r, step
    if HAS_FMA:
        r = fma_f64(k, -3.141592653589793, x)
        return fma_f64(k, 2.9947698097183397e-33, fma_f64(k, -1.2246467991473532e-16, r))
    # Parts of 29 bits, whose products with k are exact.
    x -= k * 3.141592651605606
    step = k * -1.9841871617964912e-09
    r = x + step
    return (r + (sum_error(x, step, r) + k * 2.4354103561755643e-18)) - k * 5.807711947958721e-28


cdef inline float sine_f32(float r) noexcept nogil:
    cdef float z = r * r
    return fma_f32(sin_fit_f32(z), z * r, r)


cdef inline double sine_f64(double r) noexcept nogil:
    cdef double z = r * r
    return fma_f64(sin_fit_f64(z), z * r, r)


# x, negated if the top bit is set.
cdef inline float flip_f32(float x, uint32_t bits) noexcept nogil:
    return from_bits_f32(to_bits_f32(x) ^ bits & 0x80000000U)


cdef inline double flip_f64(double x, uint64_t bits) noexcept nogil:
    return from_bits_f64(to_bits_f64(x) ^ bits & 0x8000000000000000ULL)


cdef inline float bounded_sine_f32(float r) noexcept nogil:
    return at_least_f32(at_most_f32(sine_f32(r), 1), -1)


cdef inline double bounded_sine_f64(double r) noexcept nogil:
    return at_least_f64(at_most_f64(sine_f64(r), 1), -1)


cdef inline float sin_near_f32(float x) noexcept nogil:
    cdef float a = abs_f32(x), held = fma_f32(a, INVERSE_PI, HOLD_F32)
    cdef float value = bounded_sine_f32(reduce_f32(a, held - HOLD_F32))
    return flip_f32(value, to_bits_f32(held) << 31 ^ to_bits_f32(x))


cdef inline double sin_near_f64(double x) noexcept nogil:
    cdef double a = abs_f64(x), held = fma_f64(a, INVERSE_PI, HOLD_F64)
    cdef double value = bounded_sine_f64(reduce_f64(a, held - HOLD_F64))
    return flip_f64(value, to_bits_f64(held) << 63 ^ to_bits_f64(x))


cdef inline float cos_near_f32(float x) noexcept nogil:
    cdef float a = abs_f32(x), held = fma_f32(a, INVERSE_PI, 0.5) + HOLD_F32
    cdef float value = bounded_sine_f32(reduce_f32(a, (held - HOLD_F32) - <float>0.5))
    return flip_f32(value, to_bits_f32(held) << 31)


cdef inline double cos_near_f64(double x) noexcept nogil:
    cdef double a = abs_f64(x), held = fma_f64(a, INVERSE_PI, 0.5) + HOLD_F64
    cdef double value = bounded_sine_f64(reduce_f64(a, (held - HOLD_F64) - 0.5))
    return flip_f64(value, to_bits_f64(held) << 63)


# An odd number of quarter turns gives -cos(r) / sin(r).
cdef inline float tan_near_f32(float x) noexcept nogil:
    cdef float a = abs_f32(x), held = fma_f32(a, 2 * INVERSE_PI, HOLD_F32)
    cdef float r = reduce_f32(a, (held - HOLD_F32) * <float>0.5), z = r * r
    cdef uint32_t sine = to_bits_f32(sine_f32(r))
    cdef uint32_t cosine = to_bits_f32(fma_f32(cos_fit_f32(z), z, 1))
    cdef uint32_t swap = (sine ^ cosine) & -(to_bits_f32(held) & 1U)
    cdef float value = from_bits_f32(sine ^ swap) / from_bits_f32(cosine ^ swap)
    return flip_f32(value, to_bits_f32(held) << 31 ^ to_bits_f32(x))


cdef inline double tan_near_f64(double x) noexcept nogil:
    cdef double a = abs_f64(x), held = fma_f64(a, 2 * INVERSE_PI, HOLD_F64)
    cdef double r = reduce_f64(a, (held - HOLD_F64) * 0.5), z = r * r
    cdef uint64_t sine = to_bits_f64(sine_f64(r))
    cdef uint64_t cosine = to_bits_f64(fma_f64(cos_fit_f64(z), z, 1))
    cdef uint64_t swap = (sine ^ cosine) & -(to_bits_f64(held) & 1U)
    cdef double value = from_bits_f64(sine ^ swap) / from_bits_f64(cosine ^ swap)
    return flip_f64(value, to_bits_f64(held) << 63 ^ to_bits_f64(x))


cdef inline bint sin_is_far_f32(float x) noexcept nogil:
    return abs_f32(x) > <float>262144


cdef inline bint sin_is_far_f64(double x) noexcept nogil:
    return abs_f64(x) > 16777216


cdef inline bint cos_is_far_f32(float x) noexcept nogil:
    return sin_is_far_f32(x)


cdef inline bint cos_is_far_f64(double x) noexcept nogil:
    return sin_is_far_f64(x)


cdef inline bint tan_is_far_f32(float x) noexcept nogil:
    return sin_is_far_f32(x)


cdef inline bint tan_is_far_f64(double x) noexcept nogil:
    return sin_is_far_f64(x)


cdef inline float sin_f32(float x) noexcept nogil:
    return <float>libm_sin(x) if sin_is_far_f32(x) else sin_near_f32(x)


cdef inline double sin_f64(double x) noexcept nogil:
    return libm_sin(x) if sin_is_far_f64(x) else sin_near_f64(x)


cdef inline float cos_f32(float x) noexcept nogil:
    return <float>libm_cos(x) if cos_is_far_f32(x) else cos_near_f32(x)


cdef inline double cos_f64(double x) noexcept nogil:
    return libm_cos(x) if cos_is_far_f64(x) else cos_near_f64(x)


cdef inline float tan_f32(float x) noexcept nogil:
    return <float>libm_tan(x) if tan_is_far_f32(x) else tan_near_f32(x)


cdef inline double tan_f64(double x) noexcept nogil:
    return libm_tan(x) if tan_is_far_f64(x) else tan_near_f64(x)
