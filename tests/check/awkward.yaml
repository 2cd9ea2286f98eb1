# Every op here is right, and hard to tell so.

- op: one_pass_variance
  types: &reals {T: floating}
  args: &row
    x: T[..., n]
  output: &one
    y: T[...]
  kernel: |
    mean = sum(x[i] for i in range(n)) / n
    y = sum(x[i] * x[i] for i in range(n)) / n - mean * mean
  reference: x.var()
  samples:
    x: rng.normal(10, 1, shape)

- op: cancelling
  types: *reals
  args: &single
    x: T[...]
  output:
    a: T[...]
    b: T[...]
    c: T[...]
  kernel: |
    a = (1 - cos(x)) / (x * x) if x != 0 else 0.5
    b = log(1 + exp(x))
    c = sqrt(x * x + 1) - abs(x)
  reference: 0.5 * np.sinc(x / (2 * np.pi)) ** 2, np.logaddexp(0, x), 1 / (np.hypot(x, 1) + abs(x))

- op: above_the_mean
  args: {x: "float32[..., n]"}
  output: {count: "int64[...]", bins: "int32[..., n]"}
  kernel: |
    mean = sum(x[i] for i in range(n)) * (1 / n)
    for i in range(n):
        count += x[i] > mean
        bins[i] = int(floor(x[i] / 0.1))
  reference: (x > x.mean()).sum(), np.floor(x * 10)

- op: kinks
  types: {T: [floating, float16]}
  args: {x: "T[...]", low: "T[...]"}
  output: *one
  kernel: y = abs(x) + max(x, low) * min(x, 0.5) + floor(low)
  backward: auto
  reference: abs(x) + np.maximum(x, low) * np.minimum(x, 0.5) + np.floor(low)

- op: half_running_sum
  types: {T: half}
  args: {x: "T[..., m, n]"}
  output: {y: "T[..., n]", total: "T[]"}
  kernel: |
    for i in range(m):
        for j in range(n):
            y[j] += x[i, j]
            total += x[i, j] / 16
  reference: x.sum(0), x.sum() / 16

- op: leaves_its_domain
  args: {x: "float32[...]", w: "float32[...]"}
  output: {root: "float32[...]", ratio: "float32[...]"}
  kernel: |
    if x < 0:
        raise ValueError(f"{x} is negative")
    root, ratio = sqrt(x), log(w) / x + exp(exp(w))
  reference: np.sqrt(x), np.log(w) / x + np.exp(np.exp(w))

- op: lookup
  args: {table: "float64[v, d]", ids: "int32[...]", shift: "int8[...]"}
  output: {y: "float64[..., d]", counts: "int64[v]"}
  kernel: |
    counts[ids] += 1
    for j in range(d):
        y[j] = table[ids, j] + shift
  reference: table[ids] + shift, np.arange(v) == ids

- op: unchecked_lookup
  args: {table: "float64[v]", ids: "int64[k]"}
  output: {y: "float64[k]"}
  cython: |
    cdef Py_ssize_t i
    for i in range(k):
        y[i] = table[ids[i]]
  reference: table[ids]

- op: tight
  args: {x: "float64[n]", w: "float64[m]", g: int, p: float, q: float}
  output: {y: "float64[n // g]"}
  infer_meta:
    require: [n == 3 * m, g > 1, n % g == 0, m >= 11, 0.9 < p < 0.95, q < -p]
  python: return (x * np.repeat(w, 3)).reshape(-1, g).sum(1) * p / q
  reference: |
    return [sum(x[i] * w[i // 3] for i in range(at, at + g)) * p / q for at in range(0, n, g)]

- op: wrapping
  types: {T: [uint8, int64, uint64]}
  args: {x: "T[..., n]"}
  output: {h: "uint64[...]", low: "T[...]", ordered: "bool[...]"}
  kernel: |
    h, ordered = 14695981039346656037, True
    for i in range(n):
        h = (h ^ x[i]) * 1099511628211
        low += x[i] ** 3 // 7 - (x[i] << 60 >> 3) % 5
        ordered &= i == 0 or -1 < x[i - 1] <= x[i] < 2**63

- function: middle
  args: [values]
  body: |
    ordered = sort(values)
    return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2

- op: above_the_median
  args: {x: "float32[n]", seen: "inout int64[]"}
  output: {where: "int64[k]"}
  infer_meta: {require: [n > 0], dynamic: {k: n}}
  kernel: |
    order, level = argsort(x), middle(x)
    for i in range(n):
        if x[order[i]] > level:
            where[k] = order[i]
            k += 1
    seen += k
  reference: |
    order = np.argsort(x, kind="stable")
    return order[x[order] > np.median(x)], seen + (x > np.median(x)).sum()

- op: rotate
  types: {T: complex}
  args: {z: "T[..., n]", turn: float = None}
  output: {y: "T[...]"}
  kernel: y = sum(conj(z[i]) * exp(1j * (i if turn is None else turn)) for i in range(n))
  reference: z.conj() @ np.exp(1j * (np.arange(n) if turn is None else np.full(n, turn)))
  tolerance: {atol: 1e-3}

- op: scale_complex
  args: {z: "complex128[...]", w: "complex128[...]"}
  output: {y: "complex128[...]"}
  python: return z * w
  backward:
    z, w: (grad_y * w.conj(), grad_y * z.conj())

- op: solve
  types: *reals
  args: {a: "T[n, n]", b: "T[n]"}
  output: {x: "T[n]"}
  infer_meta: {require: [n <= 40]}
  python: return np.linalg.inv(a) @ b
  reference: np.linalg.solve(a, b)
  samples:
    a: rng.normal(size=shape)

- op: whole_array_sum
  args: {x: "float32[...]"}
  output: {y: "float32[...]"}
  python: return x - x.sum()
  reference: x - np.sum(x)

- op: concatenate
  args: {xs: "list[float64[..., n]]"}
  output: {y: "float64[..., sum(n)]"}
  infer_meta: {require: [len(xs) > 1]}
  python: |
    batch = np.broadcast_shapes(*(x.shape[:-1] for x in xs))
    return np.concatenate([np.broadcast_to(x, batch + x.shape[-1:]) for x in xs], -1)
  reference: np.array([value for x in xs for value in x])

- op: approximate
  args: {x: "float64[...]"}
  output: {y: "float64[...]"}
  python: return x * 3.1412
  reference: x * np.pi
  tolerance: {rtol: 1e-3}

- op: chained_samples
  args: {high: "float64[...]", low: "float64[...]", twice: int, once: int}
  output: {y: "float64[...]"}
  python: return np.abs(high - low) * twice
  reference: (high - low) * 2 * once
  samples:
    high: low + rng.random(shape)
    low: rng.normal(size=shape)
    twice: 2 * once
    once: rng.integers(1, 9)
