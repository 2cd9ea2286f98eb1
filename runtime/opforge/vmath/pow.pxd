# cython: cdivision=True
# |x|**y = exp(y log|x|). The error before the last rounding is under half an ULP, so a result that
# the type can hold exactly, such as 3**2 or x**1, is exact.

from opforge.vmath.basic cimport INFINITY, NAN, abs_f32, abs_f64
from opforge.vmath.bits cimport (
    OPAQUE_ZERO, at_least_f32, at_least_f64, at_most_f32, at_most_f64, fma_f64,
    from_bits_f32, from_bits_f64, to_bits_f32, to_bits_f64,
)
from opforge.vmath.extended cimport product_error, sum_error
from opforge.vmath.fits.expm1 cimport expm1_fit_f64
from opforge.vmath.fits.pow cimport atanh_tail_fit_f64, short_atanh_fit_f64, short_exp2_fit_f64
from opforge.vmath.rounding cimport rint_f32, rint_f64
from opforge.vmath.scaling cimport HOLD_F64, LOG2_E, inverse_power_f64, scale_f64
from opforge.vmath.splitting cimport Split32, Split64, split_f32, split_f64


# a**y for a positive, finite a. It works in float64, with short polynomials.
cdef inline float positive_power_f32(float a, float y) noexcept nogil:
    cdef Split32 split = split_f32(a)
    cdef double f = split.fraction, s = f / (2 + f)
    y = at_least_f32(at_most_f32(y, 1e30), -1e30)
    cdef double power = y * fma_f64(s, short_atanh_fit_f64(s * s), split.exponent)
    power = at_least_f64(at_most_f64(power, 200), -200)
    cdef double held = HOLD_F64 - power, r = power + (held - HOLD_F64)
    return <float>(fma_f64(short_exp2_fit_f64(r), r, 1) * inverse_power_f64(held))


# A number with more than 53 bits.
cdef struct Pair:
    double high
    double low


# log(1 + f) = 2 s + 2/3 s**3 + ..., s = f / (2 + f). The first two terms keep their errors.
cdef inline Pair precise_log(double a) noexcept nogil:
    cdef Split64 split = split_f64(a)
    cdef double f = split.fraction, divisor = 2 + f, inverse = 1 / divisor, s = f * inverse
    cdef double excess = fma_f64(s, sum_error(2, f, divisor), product_error(s, divisor, f))
    cdef double z = s * s, cube = z * s
    cdef double cube_low = fma_f64(product_error(s, s, z), s, product_error(z, s, cube))
    cdef double two_thirds = 0.6666666666666666, second = cube * two_thirds
    cdef double low = cube * fma_f64(z, atanh_tail_fit_f64(z), 3.700743415417188e-17)
    cdef double small = fma_f64(cube_low, two_thirds, product_error(cube, two_thirds, second))
    small = fma_f64(excess * inverse, fma_f64(-2 * z, 1 + z, -2), small)
    low += fma_f64(split.exponent, -1.7239444525614835e-13, small)
    cdef double lead = split.exponent * 0.6931471805601177, series = 2 * s + second
    cdef double total = lead + series
    low += sum_error(2 * s, second, series) + sum_error(lead, series, total)
    cdef Pair log
    log.high = total + low
    log.low = sum_error(total, low, log.high)
    return log


cdef inline double positive_power_f64(double a, double y) noexcept nogil:
    cdef Pair log = precise_log(a)
    y = at_least_f64(at_most_f64(y, 1e30), -1e30)
    cdef double high = y * log.high, low = fma_f64(y, log.low, product_error(y, log.high, high))
    high = at_least_f64(at_most_f64(high, 711), -1418)
    low = at_least_f64(at_most_f64(low, 1e-9), -1e-9)  # larger only if `high` was clamped
    cdef double held = fma_f64(high, LOG2_E, HOLD_F64), k = held - HOLD_F64
    high = fma_f64(k, -0.6931471805601177, high)
    low = fma_f64(k, 1.7239444525614835e-13, low)
    cdef double r = high + low, lead = 1 + r
    low = sum_error(high, low, r)
    cdef double rest = fma_f64(expm1_fit_f64(r), r * r, fma_f64(low, lead, sum_error(1, r, lead)))
    return scale_f64(lead + rest, held)


cdef inline float pow_f32(float x, float y) noexcept nogil:
    cdef float a = abs_f32(x), zero = 0, half = y * <float>0.5
    # A base of 0 or infinity gives one of the two, and any NaN gives NaN.
    cdef float limit = at_least_f32((a - <float>1) * y * INFINITY, 0)
    limit = <float>1 + OPAQUE_ZERO if y == zero else limit
    # Tests of y become numbers: gcc cannot combine a loop-invariant test with a vector of them.
    cdef float unless_whole = OPAQUE_ZERO if rint_f32(y) == y else NAN
    cdef bint is_odd = abs_f32(rint_f32(half) - half) == <float>0.5
    cdef float odd_sign = -OPAQUE_ZERO if is_odd else OPAQUE_ZERO
    cdef float value = positive_power_f32(a, y) + (unless_whole if x < zero else OPAQUE_ZERO)
    value = value if a + a > a else limit  # doubling grows all but 0, infinity and NaN
    value = from_bits_f32(to_bits_f32(value) | to_bits_f32(x) & to_bits_f32(odd_sign))
    return <float>1 if x == <float>1 else value


cdef inline double pow_f64(double x, double y) noexcept nogil:
    cdef double a = abs_f64(x), zero = 0, half = y * 0.5
    cdef double limit = at_least_f64((a - 1) * y * INFINITY, 0)
    limit = 1 + OPAQUE_ZERO if y == zero else limit
    cdef double unless_whole = OPAQUE_ZERO if rint_f64(y) == y else NAN
    cdef bint is_odd = abs_f64(rint_f64(half) - half) == 0.5
    cdef double odd_sign = -OPAQUE_ZERO if is_odd else OPAQUE_ZERO
    cdef double value = positive_power_f64(a, y) + (unless_whole if x < zero else OPAQUE_ZERO)
    value = value if a + a > a else limit
    value = from_bits_f64(to_bits_f64(value) | to_bits_f64(x) & to_bits_f64(odd_sign))
    return 1 if x == 1 else value
