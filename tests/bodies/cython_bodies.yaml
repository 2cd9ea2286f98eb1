- op: gamma
  types: {T: [floating, half]}
  args:
    x: T[...]
  output:
    y: T[...]
  preamble: from libc.math cimport tgamma, tgammaf
  libraries: [m]
  cython: |
    if T is float:
        y = tgammaf(x)
        return  # what was assigned still counts
    y = tgamma(x)

- op: flat_dot
  types: {T: [float64, complex128, int32], A: {of: T, float64: float64, complex128: complex128, int32: int64}}
  args:
    a: T[..., n, m]
    b: T[..., n, m]
  output:
    dot: A[...]
    total: A[]
    rows: A[..., n]
  cython: |
    cdef const T* first = &a[0, 0]
    cdef const T* second = &b[0, 0]
    cdef Py_ssize_t i
    with nogil:
        for i in range(n * m):
            dot += <A>first[i] * second[i]
            rows[i // m] += first[i]
    total += dot

- op: show
  args:
    x: float64[n] = None
    scalar: float32[] = None
    count: int = None
    scale: float = 0.5
    mode: enum(sum, mean) = mean
    flag: bool = true
    table: int = -7
  cython: |
    raise LookupError(x is None or list(x), scalar, count, scale, mode, flag, table // 2, """a
      return b""")

- op: bump
  args:
    x: inout float64[..., n]
    calls: inout int64[] = None
  cython: |
    cdef Py_ssize_t i
    if x[0] < 0:
        raise ValueError(f"{x[0]} is negative")
    if calls is not None:
        calls += 1
    for i in range(n):
        x[i] += 1

- op: visit
  args:
    x: int64[...]
  preamble: |
    import threading

    cdef inline int gcd(int a, int b):
        return gcd(b, a % b) if b else a

    table = []
  cython: |
    if x < 0:
        seen = table.copy()
        table.clear()
        raise LookupError(seen)
    table.append((gcd(x, 0), threading.get_ident()))

- op: nonzero
  args:
    x: bool[n]
    extra: int = 0
  output:
    places: int64[k]
    marks: bool[k]
  infer_meta:
    let: {most: n}
    dynamic: {k: most}
  cython: |
    for i in range(most):
        if x[i]:
            places[k] = i
            marks[k] = 2
            k += 1
    k += extra

- op: escape
  args:
    x: float64[..., n]
  output:
    y: float64[..., n]
  preamble: |
    import numpy as np
    cimport numpy as cnp
  cython: |
    y[:] = x
    if x[0] > 0:
        raise LookupError(np.asarray(x), y)

- op: total
  overload: dense
  args:
    x: int64[n]
  output:
    y: int64[]
  kernel: y = sum(x[i] // 2 for i in range(n))

- op: total
  overload: sparse
  types: {T: floating}
  args:
    x: SelectedRows[T[k, d], h]
  output:
    y: T[h]
  cython: |
    for i in range(k):
        if x.value[i, 0] != x.value[i, 0]:
            raise ValueError(f"x.rows has NaN at {x.rows[i]} of {h}")
        y[x.rows[i]] += sum(x.value[i])

- op: total
  overload: complex
  args:
    x: complex128[n]
  output:
    y: complex128[]
  kernel: y = x[0]
