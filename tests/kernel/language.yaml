- op: gather
  args:
    x: float64[n]
    at: int64[...]
  output:
    y: float64[...]
  kernel: y = x[at]

- op: strided_read
  args:
    x: float64[n]
    count: int
    first: int
    stride: int
  output:
    y: float64[count]
  kernel: |
    for i in range(count):
        y[i] = x[first + i * stride]

- op: divmod
  types: {T: [int64, float64]}
  args:
    a: T[...]
    b: T[...]
  output:
    quotient: T[...]
    rest: T[...]
  kernel: quotient, rest = a // b, a % b

- op: literals
  args:
    which: int
  output:
    y: int64[4]
  kernel: |
    y[0], y[1], y[2], y[3] = -1 % 3, -7 // 2, (2**64 - 1) // 2**62, -(2**63)
    if which:
        y[0] = 1 // 0

- op: bits
  args:
    a: int32[...]
    b: int32[...]
  output:
    left: int64[...]
    right: int64[...]
    power: int64[...]
  kernel: left, right, power = a << b, a >> b, a**b

- op: fnv
  args:
    data: uint8[..., n]
  output:
    h: uint64[...]
  kernel: |
    h = 14695981039346656037
    for i in range(n):
        h = (h ^ data[i]) * 1099511628211
    h ^= h >> 33

- op: below
  args:
    a: int64[...]
    b: uint64[...]
  output:
    y: bool[...]
  kernel: y = a < b

- op: truncate
  args:
    x: float64[...]
  output:
    y: int64[...]
  kernel: y = int(x)

- op: decay
  args:
    x: float32[...]
    beta: float
  output:
    y: float64[...]
    wide: float64[...]
  kernel: |
    y = (1 - beta) * x
    product: float64 = x
    wide = product * (1 - beta)

- op: extremes
  args:
    x: float32[..., n]
  output:
    least: float32[...]
    greatest: float32[...]
    record: float32[...]
  kernel: |
    least = min(x[i] for i in range(n))
    greatest = max(x[i] for i in range(n))
    record = -inf
    for i in range(n):
        if x[i] > record:
            record = x[i]

- op: sums
  doc: The same sum through each shape of loop.
  types: {T: floating}
  args:
    x: T[m, n]
  output:
    y: T[5]
  kernel: |
    y[0] = sum(x[i, j] for i in range(m) for j in range(n))
    total = 0
    for j in prange(n):
        for i in range(m):
            if x[i, j] > 0:
                total += x[i, j]
    y[1] = total
    total, at = 0, 0
    while at < m * n:
        total += x[at // n, at % n]
        at += 1
    y[2] = total
    total = 0
    for at in range(m * n):
        if x[at // n, at % n] < 0:
            break
        total += x[at // n, at % n]
    y[3] = total
    for j in range(n):
        y[4] += x[0, j] * m

- op: last_positive
  args:
    x: float64[..., n]
  output:
    y: float64[...]
  kernel: |
    for i in range(n):
        if x[i] > 0:
            found = x[i]
    y = found

- op: checked_root
  args:
    x: float32[...]
    mode: enum(on, off) = on
  output:
    y: float32[...]
  kernel: |
    if x < 0:
        raise ArithmeticError(f"{{{x:.2f}}} is negative with {mode} \"{x < -5}\"")
    y = sqrt(x)

- op: waves
  args:
    x: float64[..., n]
  output:
    y: float64[..., n]
    total: float64[...]
  kernel: |
    for i in range(n):
        y[i] = sin(x[i])
        total += cos(x[i])

- op: wave
  args:
    x: float64[...]
  output:
    y: float64[...]
  kernel: y = sin(x)

- op: blur
  args:
    x: float64[m, n]
  output:
    y: float64[m, n]
  kernel: |
    for i in prange(1, m - 1):
        window = zeros(n)
        for j in range(n):
            window[j] += x[i - 1, j] + x[i][j] + x[i + 1, j]
        row = y[i]
        for j in range(1, n - 1):
            row[j] = window[j - 1] + window[j] + window[j + 1]

- op: pascal
  args:
    rows: int
  output:
    y: int64[rows]
  kernel: |
    old, new = zeros(rows, int64), zeros(rows, int64)
    for r in range(rows):
        new[0] = 1
        for j in range(1, r + 1):
            new[j] = old[j - 1] + old[j]
        old, new = new, old
    for j in range(rows):
        y[j] = old[j]

- op: huge_scratch
  args:
    size: int
  output:
    y: float64[]
  kernel: |
    room = zeros((size, size))
    y = room[size - 1, size - 1]

- op: scaled
  args:
    x: float64[..., n]
    weight: float64[n] = None
    scale: float = None
    careless: bool = False
  output:
    y: float64[..., n]
  kernel: |
    if scale is None:
        scale = 1 / n
    for i in range(n):
        y[i] = x[i] * scale * (weight[i] if careless or weight is not None else 1)

- op: awkward_names
  args:
    cdef: float64[..., include]
    frame: float64[..., include]
    errno: int
    NULL: int
    e: float
  output:
    out: float64[...]
  kernel: |
    status, fuel, größe, __x, lane, float32 = 1, 2, 3, 4, 5, 6
    maximum = sum(cdef[first] * frame[first] * errno * NULL for first in range(include))
    out = max(maximum, e) + status + fuel + größe + __x + lane + float32

- function: spread
  args: [row]
  body: |
    low, high = inf, -inf
    for i in range(len(row)):
        if isnan(row[i]):
            return nan, nan
        low, high = min(low, row[i]), max(high, row[i])
    return low, high

- op: widest_row
  types: {T: [float32, int32]}
  args:
    x: T[m, n]
  output:
    y: float64[]
  kernel: |
    for i in range(m):
        low, high = spread(x[i])
        y = max(y, high - low)

- op: complex_functions
  types: {T: complex, R: {of: T, complex64: float32, complex128: float64}}
  args:
    a: T[...]
    b: T[...]
  output:
    y: T[..., 12]
    size: R[...]
  kernel: |
    y[0], y[1], y[2], y[3] = a * b - 2 * a + 1j, a / b, sqrt(a), exp(a) / 3
    y[4], y[5], y[6], y[7] = log(b), a**b, sin(a) + cos(b), sinh(a) - cosh(b)
    y[8], y[9] = tan(a), tanh(b) ** 3
    a = complex(a.imag, a.real)
    y[10] = a if a.real > 0 and a != b else b.conjugate()
    a *= a
    y[11] = a
    size = abs(b)

- op: inner
  types: {T: complex}
  args:
    a: T[..., n]
    b: T[..., n]
  output:
    y: T[...]
  kernel: |
    conjugates = zeros(n, T)
    for i in range(n):
        conjugates[i] += conj(a[i])
    y = sum(conjugates[i] * b[i] for i in range(n))

- op: ordering
  types: {T: [floating, float16, int8, int64, uint64]}
  args:
    x: T[..., n]
  output:
    copied: T[..., n]
    in_place: T[..., n]
    order: int64[..., n]
  kernel: |
    values, places = sort(x), argsort(x)
    for i in range(n):
        copied[i], in_place[i], order[i] = values[i], x[i], places[i]
    sort(in_place)

- op: halves
  types: {T: half}
  args:
    x: T[..., n]
  output:
    y: T[..., n]
    total: T[...]
  kernel: |
    for i in range(n):
        y[i] = x[i] * x[i] + 0.1
        total += x[i]
    for i in range(1, n):
        y[i] *= 3
