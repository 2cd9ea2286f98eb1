- op: sum_grad
  doc: The gradient of `sum`.
  types: &fields {T: [floating, half, complex]}
  args: &reduced
    x: T[..., n]
    grad_out: T[...]
  output: &gradient
    grad_x: T[..., n]
  parallel: &spread
    split: [n]
    linear: [grad_out]
  kernel: |
    for i in range(n):
        grad_x[i] = grad_out
  reference: np.ones_like(x) * grad_out[..., None]

- op: mean_grad
  doc: The gradient of `mean`.
  types: *fields
  args: *reduced
  output: *gradient
  parallel: *spread
  kernel: |
    share = grad_out / extent(n)
    for i in range(n):
        grad_x[i] = share
  reference: np.ones_like(x) * grad_out[..., None] / n

- op: max_grad
  doc: The gradient of `max`. Equal maxima share it evenly.
  types: &reals {T: [floating, half]}
  args: *reduced
  output: *gradient
  parallel: &linear
    linear: [grad_out]
  kernel: |
    top = peak(x)
    share = grad_out / sum(x[i] == top for i in range(n))
    for i in range(n):
        grad_x[i] = share if x[i] == top else nan if isnan(top) else 0
  reference: |
    wins = x == x.max(-1, keepdims=True, initial=-np.inf)
    return grad_out[..., None] * wins / wins.sum(-1, keepdims=True)

- function: softmax_terms
  doc: The softmax of `x` is `exp(x[i] - top) * scale`.
  args: [x]
  body: |
    top = peak(x)
    return top, 1 / sum(exp(x[i] - top) for i in range(len(x)))

- op: logsumexp_grad
  doc: The gradient of `logsumexp`.
  types: *reals
  args: *reduced
  output: *gradient
  parallel: *linear
  kernel: |
    top, scale = softmax_terms(x)
    for i in range(n):
        grad_x[i] = exp(x[i] - top) * (scale * grad_out)
  reference: scipy.special.softmax(x, axis=-1) * grad_out[..., None]

- op: cumsum_grad
  doc: The gradient of `cumsum`, which is the running sum from the other end.
  types: *fields
  args:
    grad_out: T[..., n]
  output: *gradient
  parallel: *linear
  kernel: |
    total = 0
    for i in range(n - 1, -1, -1):
        total += grad_out[i]
        grad_x[i] = total
  reference: grad_out[..., ::-1].cumsum(-1)[..., ::-1]

- op: softmax_grad
  doc: The gradient of `softmax`, from its result `y`.
  types: *reals
  args:
    y: T[..., n]
    grad_out: T[..., n]
  output: *gradient
  parallel: *linear
  kernel: |
    mean = sum(y[i] * grad_out[i] for i in range(n))
    for i in range(n):
        grad_x[i] = y[i] * (grad_out[i] - mean)
  reference: y * grad_out - y * np.vecdot(y, grad_out)[..., None]

- op: log_softmax_grad
  doc: The gradient of `log_softmax`.
  types: *reals
  args:
    x: T[..., n]
    grad_out: T[..., n]
  output: *gradient
  parallel: *linear
  kernel: |
    top, scale = softmax_terms(x)
    scale *= sum(grad_out[i] for i in range(n))
    for i in range(n):
        grad_x[i] = grad_out[i] - exp(x[i] - top) * scale
  reference: grad_out - scipy.special.softmax(x, axis=-1) * grad_out.sum(-1, keepdims=True)

- op: topk_grad
  doc: The gradient of `topk`, from the `indices` that it gave.
  types: *reals
  args:
    x: T[..., n]
    indices: int64[..., k]
    grad_values: T[..., k]
  output: *gradient
  infer_meta:
    require: [k <= n]
  parallel:
    linear: [grad_values]
  kernel: |
    for i in range(k):
        if not 0 <= indices[i] < n:
            raise IndexError(f"indices holds {indices[i]}, which is outside the {n} elements of x")
        grad_x[indices[i]] += grad_values[i]
  reference: np.zeros_like(x) + ((indices[..., None] == np.arange(n)) * grad_values[..., None]).sum(-2)
  samples:
    indices: rng.random((*shape[:-1], n)).argsort(-1)[..., :k]
