- op: filter
  doc: Lanes along the outputs, with a check that cannot be proved.
  types: {T: floating}
  args:
    x: T[..., n]
    taps: T[k]
    count: int
  output:
    y: T[..., count]
  kernel: |
    for i in range(count):
        y[i] = sum(x[i + j] * taps[j] for j in range(k - 1, -1, -1))

- op: distances
  doc: Several reductions that share a stream.
  args:
    point: float32[..., d]
    centres: float32[k, d]
  output:
    y: float32[..., k]
    total: float32[...]
  kernel: |
    for c in range(k):
        y[c] = sum((point[j] - centres[c, j]) ** 2 for j in range(d))
        total += y[c]

- op: smooth
  doc: Recurrences that overlap.
  args:
    x: float64[..., n]
    alpha: float
  output:
    y: float64[..., n]
  kernel: |
    level = 0
    for i in range(n):
        level = alpha * level + x[i]
        y[i] = level

- op: collatz
  doc: Lanes that leave a loop at different times.
  args:
    start: int64[...]
  output:
    steps: int64[...]
    harmonic: float32[...]
  kernel: |
    value = start
    if value % 5 != 0:
        while value != 1:
            if value < 1:
                raise ValueError(f"{start} never reaches 1")
            value = value // 2 if value % 2 == 0 else 3 * value + 1
            steps += 1
            harmonic += 1 / steps

- op: nearest
  doc: A best element and its place.
  types: {T: [float32, int64]}
  args:
    x: T[..., n]
    target: T[...]
  output:
    index: int64[...]
    signed: T[...]
  kernel: |
    least, index = 1000, -1
    for i in range(1, n):
        gap = x[i] - target
        if abs(gap) < least:
            least, index, signed = abs(gap), i, gap

- op: find
  doc: A search, and a filter.
  args:
    x: int32[..., n]
    wanted: int
  output:
    first: int64[...]
    places: int64[..., n]
  kernel: |
    first = -1
    for i in range(n):
        if x[i] == wanted:
            first = i
            break
    found = 0
    for i in range(n - 1, -1, -1):
        if x[i] == wanted:
            places[found] = i
            found += 1

- op: pool_rows
  doc: Lanes along the columns of rows that data picks.
  args:
    table: float32[v, d]
    ids: int32[..., k]
  output:
    y: float32[..., d]
  kernel: |
    for j in range(d):
        y[j] = sum(table[ids[p], j] for p in range(k))

- op: padded
  doc: Edges that are split off, round a window.
  args:
    x: float32[..., n]
    taps: float32[k]
    pad: int
  output:
    y: float32[..., n]
    slope: float32[..., n]
  kernel: |
    for i in range(n):
        y[i] = sum(x[i + j - pad] * taps[j] for j in range(k) if 0 <= i + j - pad < n)
    for i in range(n):
        slope[i] = (0 if i == n - 1 else x[i + 1]) - x[max(i - 2, 0)]

- op: diffusion
  doc: Two buffers that change places.
  args:
    x: float64[n]
    steps: int
    shared: bool
  output:
    y: float64[n]
  kernel: |
    old, new = zeros(n), zeros(n)
    for i in range(n):
        old[i] = x[i]
    for _ in range(steps):
        for i in prange(1, n):
            new[i] = old[i] + old[i - 1]
        old, new = new, old
    either = old
    if shared:
        either = y
    for i in range(1, n):
        y[i] = either[i - 1] + old[i]

- op: mix_rows
  doc: Several rows added in one pass.
  args:
    table: float32[v, d]
    ids: int64[k]
  output:
    y: float32[d]
  kernel: |
    for p in range(k):
        row = table[ids[p]]
        for j in range(d):
            y[j] = 0.5 * y[j] + row[j]

- op: guarded
  doc: An index that is only right because the other branch raises.
  args:
    x: float64[n]
    k: int
  output:
    y: float64[n]
  kernel: |
    for i in range(n):
        if x[i] >= 0:
            j = i + k
        else:
            raise ValueError("negative")
        y[i] = x[j - k]

- op: changes
  doc: A half float that is read back.
  args:
    x: float32[n]
  output:
    last: float16[1]
    count: int64[]
  kernel: |
    for i in range(n):
        count += float16(x[i]) != last[0]
        last[0] = x[i]

- op: shares
  doc: Lanes along the batch, some of them idle.
  types: {T: [float32, float16]}
  args:
    x: T[..., n]
    weight: T[n]
    floor: T[...]
  output:
    y: T[..., n]
    total: float32[...]
  kernel: |
    total = sum(x[i] * weight[i] for i in range(n))
    if total < floor:
        raise ValueError(f"{total} is too low")
    if total > 0:
        for i in range(1, n):
            y[i] += x[i - 1] + y[i - 1]
