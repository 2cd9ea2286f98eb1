- op: sum
  doc: The sum along an axis. Integers are summed as int64.
  types: &summed
    T: [floating, half, integer, complex, bool]
    A: {of: T, integer: int64, bool: int64}
  args: &row
    x: T[..., n]
  output:
    out: A[...]
  parallel: &partial_sums
    reduce: {n: sum}
    linear: [x]
  kernel: out = sum(x[i] for i in range(n))
  backward:
    x: sum_grad(x, grad_out)
  reference: x.sum(-1)

- op: mean
  doc: The mean along an axis; NaN if that is empty.
  types: {T: [floating, half, complex]}
  args: *row
  output: &one
    out: T[...]
  parallel: *partial_sums
  kernel: out = sum(x[i] for i in range(n)) / extent(n)
  backward:
    x: mean_grad(x, grad_out)
  reference: x.sum(-1) / n

- op: max
  doc: The greatest value along an axis; NaN if there is one.
  types: &numbers {T: [floating, half, integer]}
  args: *row
  output: *one
  infer_meta: &not_empty
    require: [n > 0]
  parallel:
    reduce: {n: max}
  kernel: out = max(x[i] for i in range(n))
  backward:
    x: max_grad(x, grad_out)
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
  types: &reals {T: [floating, half]}
  args: *row
  output: *one
  kernel: |
    out = peak(x) if n > 0 else -inf
    if isfinite(out):
        top = out
        out = top + log(sum(exp(x[i] - top) for i in range(n)))
  backward:
    x: logsumexp_grad(x, grad_out)
  reference: scipy.special.logsumexp(x, axis=-1)

- op: cumsum
  doc: The running sum along an axis. Integers are summed as int64.
  types: *summed
  args: *row
  output:
    out: A[..., n]
  parallel:
    linear: [x]
  kernel: |
    total = 0
    for i in range(n):
        total += x[i]
        out[i] = total
  backward:
    x: cumsum_grad(grad_out)
  reference: x.cumsum(-1)

- function: normalise_exponentials
  args: [x, top, weights, out]
  body: |
    total = 0
    for i in range(len(x)):
        weight = exp(x[i] - top)
        weights[i] = weight
        total += weight
    scale = 1 / total
    for i in range(len(x)):
        out[i] = weights[i] * scale

- &softmax
  op: softmax
  doc: "`exp(x)`, scaled to sum to 1 along an axis."
  types: {T: floating}
  args: *row
  output: &same
    out: T[..., n]
  kernel: normalise_exponentials(x, peak(x), out, out)
  backward:
    x: softmax_grad(out, grad_out)
  reference: scipy.special.softmax(x, axis=-1)

- <<: *softmax
  overload: half
  types: {T: half}
  kernel: |
    wide = zeros(n, float32)
    for i in range(n):
        wide[i] = x[i]
    normalise_exponentials(wide, peak(wide), wide, out)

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
  backward:
    x: log_softmax_grad(x, grad_out)
  reference: scipy.special.log_softmax(x, axis=-1)

- function: sift_down
  args: [values, indices, size, at, value, index]
  body: |
    # Puts an entry at or below `at`, in a heap whose root is the entry that ranks last.
    for _ in range(48):  # no heap is deeper
        child = 2 * at + 1
        if child >= size:
            break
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
  args: [x, values, indices, is_long]
  body: |
    k, width = len(values), len(x) // len(values)
    for i in range(k):
        insert(values, indices, i, x[i], i)
    bar = last = values[k - 1]
    if is_long:
        # Each of k stretches has a value that reaches this, so nothing below it is wanted.
        bar = min(max(x[j * width + i] for i in range(width)) for j in range(k))
    for i in range(k, len(x)):
        if ranks_above(x[i], last) and not (is_long and x[i] < bar):
            insert(values, indices, k - 1, x[i], i)
            last = values[k - 1]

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
    if k > 32:
        best_by_heap(x, values, indices)
    elif 0 < 40 * k < n:
        best_by_insertion(x, values, indices, True)
    elif k > 0:
        best_by_insertion(x, values, indices, False)
  backward:
    x: topk_grad(x, indices, grad_values)
  reference: |
    order = n - 1 - np.argsort(x[..., ::-1], axis=-1, kind="stable")[..., ::-1][..., :k]
    return np.take_along_axis(x, order, -1), order
  samples:
    k: rng.integers(0, n + 1)

- op: unique
  doc: The distinct values of a vector, in ascending order. Each NaN is distinct, and they come last.
  types: *numbers
  args:
    x: T[n]
  output:
    values: T[k]
  infer_meta:
    dynamic: {k: n}
  kernel: |
    ordered = sort(x)
    k = 0
    for i in range(n):
        if i == 0 or ordered[i] != ordered[i - 1]:
            values[k] = ordered[i]
            k += 1
  reference: np.unique(x, equal_nan=False)
  samples:
    x: rng.integers(-n, n + 1, shape)
