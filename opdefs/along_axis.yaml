- op: sum
  doc: The sum along an axis. Integers are summed as int64.
  types: &summed
    T: [floating, integer, bool]
    A: {of: T, integer: int64, bool: int64}
  args: &row
    x: T[..., n]
  output:
    out: A[...]
  kernel: out = sum(x[i] for i in range(n))
  reference: x.sum(-1)

- op: mean
  doc: The mean along an axis; NaN if that is empty.
  types: &reals {T: floating}
  args: *row
  output: &one
    out: T[...]
  kernel: out = sum(x[i] for i in range(n)) / n
  reference: x.sum(-1) / n

- op: max
  doc: The greatest value along an axis; NaN if there is one.
  types: &numbers {T: [floating, integer]}
  args: *row
  output: *one
  infer_meta: &not_empty
    require: [n > 0]
  kernel: out = max(x[i] for i in range(n))
  reference: x.max(-1)

- op: argmax
  doc: The index of the first greatest value along an axis, or of the first NaN.
  types: *numbers
  args: *row
  output:
    index: int64[...]
  infer_meta: *not_empty
  kernel: |
    best, has_nan = x[0], False
    for i in range(n):
        has_nan |= isnan(x[i])
        if x[i] > best:
            best, index = x[i], i
    if has_nan:
        index = min(i for i in range(n) if isnan(x[i]))
  reference: x.argmax(-1)

- function: ranks_above
  args: [a, b]
  body: return not (a <= b or isnan(b))

- function: peak
  args: [x]
  body: return max(x[i] for i in range(len(x)))

- op: logsumexp
  doc: "`log(sum(exp(x)))` along an axis, without overflow."
  types: *reals
  args: *row
  output: *one
  kernel: |
    out = peak(x) if n > 0 else -inf
    if isfinite(out):
        top = out
        out = top + log(sum(exp(x[i] - top) for i in range(n)))
  reference: scipy.special.logsumexp(x, axis=-1)

- op: cumsum
  doc: The running sum along an axis. Integers are summed as int64.
  types: *summed
  args: *row
  output:
    out: A[..., n]
  kernel: |
    total = 0
    for i in range(n):
        total += x[i]
        out[i] = total
  reference: x.cumsum(-1)

- op: softmax
  doc: "`exp(x)`, scaled to sum to 1 along an axis."
  types: *reals
  args: *row
  output: &same
    out: T[..., n]
  kernel: |
    top = peak(x)
    total = 0
    for i in range(n):
        weight = exp(x[i] - top)
        out[i] = weight
        total += weight
    scale = 1 / total
    for i in range(n):
        out[i] *= scale
  reference: scipy.special.softmax(x, axis=-1)

- op: log_softmax
  doc: The logarithm of `softmax`, without underflow.
  types: *reals
  args: *row
  output: *same
  kernel: |
    top = peak(x)
    spread = log(sum(exp(x[i] - top) for i in range(n)))
    for i in range(n):
        out[i] = x[i] - top - spread
  reference: scipy.special.log_softmax(x, axis=-1)

- function: sift_down
  args: [values, indices, size, at, value, index]
  body: |
    # Puts an entry at or below `at`, in a heap whose root is the entry that ranks last.
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += comes_before(values[child], indices[child], values[child + 1], indices[child + 1])
        if not comes_before(value, index, values[child], indices[child]):
            break
        values[at], indices[at] = values[child], indices[child]
        at = child
    values[at], indices[at] = value, index

- function: comes_before
  args: [a, i, b, j]
  body: return ranks_above(a, b) | ((i < j) & (not ranks_above(b, a)))

- function: best_by_heap
  args: [x, values, indices]
  body: |
    k = len(values)
    for at in range(k - 1, -1, -1):
        sift_down(values, indices, k, at, x[at], at)
    last = values[0]
    for i in range(k, len(x)):
        if ranks_above(x[i], last):
            sift_down(values, indices, k, 0, x[i], i)
            last = values[0]
    for size in range(k - 1, 0, -1):
        value, index = values[size], indices[size]
        values[size], indices[size] = values[0], indices[0]
        sift_down(values, indices, size, 0, value, index)

- function: insert
  args: [values, indices, free, value, index]
  body: |
    for at in range(free, -1, -1):
        if at == 0 or not ranks_above(value, values[at - 1]):
            values[at], indices[at] = value, index
            return
        values[at], indices[at] = values[at - 1], indices[at - 1]

- function: best_by_insertion
  args: [x, values, indices]
  body: |
    # Each of k stretches has a value that reaches `bar`, so nothing below it is wanted.
    k, kept = len(values), 0
    width = len(x) // k
    bar = min(max(x[j * width + i] for i in range(width)) for j in range(k))
    for i in range(len(x)):
        if not x[i] < bar:
            if kept < k or ranks_above(x[i], values[k - 1]):
                insert(values, indices, min(kept, k - 1), x[i], i)
                kept += 1

- op: topk
  doc: |
    The `k` greatest values along an axis, greatest first, and their indices.

    Of equal values, the one with the lower index comes first. NaN is above every number.
  types: *numbers
  args:
    x: T[..., n]
    k: int
  output:
    values: T[..., k]
    indices: int64[..., k]
  infer_meta:
    require: [0 <= k <= n]
  kernel: |
    if 0 < k <= 32:
        best_by_insertion(x, values, indices)
    elif k > 32:
        best_by_heap(x, values, indices)
  reference: |
    order = n - 1 - np.argsort(x[..., ::-1], axis=-1, kind="stable")[..., ::-1][..., :k]
    return np.take_along_axis(x, order, -1), order
  samples:
    k: rng.integers(0, n + 1)
