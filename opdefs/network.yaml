- op: rms_norm
  doc: Divide each row by its root mean square, and multiply by `weight`.
  types: &reals {T: [floating, half]}
  args:
    x: T[..., n]
    weight: T[n]
    eps: float = 1e-6
  output: &rows
    y: T[..., n]
  infer_meta: &eps_is_valid
    require: [eps >= 0]
  parallel:
    linear: [weight]
  kernel: |
    mean_square = sum(x[i] ** 2 for i in range(n)) / n
    inverse = 1 / sqrt(mean_square + eps)
    for i in range(n):
        y[i] = x[i] * inverse * weight[i]
  backward:
    x, weight: rms_norm_grad(x, weight, grad_y, eps)
  reference: weight * x / np.sqrt(np.square(x).sum(-1, keepdims=True) / n + eps)

- op: layer_norm
  doc: Give each row mean 0 and variance 1, then multiply by `weight` and add `bias`.
  types: *reals
  args:
    x: T[..., n]
    weight: T[n] = None
    bias: T[n] = None
    eps: float = 1e-5
  output: *rows
  infer_meta: *eps_is_valid
  kernel: |
    mean = sum(x[i] for i in range(n)) / n
    variance = sum((x[i] - mean) ** 2 for i in range(n)) / n
    inverse = 1 / sqrt(variance + eps)
    for i in range(n):
        value = (x[i] - mean) * inverse
        if weight is not None:
            value *= weight[i]
        if bias is not None:
            value += bias[i]
        y[i] = value
  backward:
    x, weight, bias: layer_norm_grad(x, grad_y, weight, eps)
  reference: |
    y = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)
    return y * (1 if weight is None else weight) + (0 if bias is None else bias)

- function: check_label
  args: [label, classes]
  body: |
    if not 0 <= label < classes:
        raise IndexError(f"label {label} is not one of the {classes} classes of logits")

- op: cross_entropy
  doc: For each row of `logits`, minus the log-probability of `label`; 0 if that is `ignore_index`.
  types: {T: [floating, half], I: integer}
  args:
    logits: T[..., classes]
    label: I[...]
    ignore_index: int = -100
  output:
    loss: T[...]
  kernel: |
    if label == ignore_index:
        return
    check_label(label, classes)
    top = peak(logits)
    loss = log(sum(exp(logits[i] - top) for i in range(classes))) - (logits[label] - top)
  backward:
    logits: cross_entropy_grad(logits, label, grad_loss, ignore_index)
  reference: |
    ignored = label == ignore_index
    log_p = np.broadcast_to(scipy.special.log_softmax(logits, axis=-1), (*np.broadcast_shapes(logits.shape[:-1], label.shape), classes))
    chosen = np.broadcast_to(np.where(ignored, 0, label), log_p.shape[:-1])
    return np.where(ignored, 0, -np.take_along_axis(log_p, chosen[..., None], -1)[..., 0])
  samples:
    label: np.where(rng.random(shape) < 0.2, ignore_index, rng.integers(0, classes, shape))

- function: rotate_pairs
  args: [x, cos, sin, y, step, apart]
  body: |
    for i in range(len(cos)):
        first, second = x[step * i], x[step * i + apart]
        y[step * i] = first * cos[i] - second * sin[i]
        y[step * i + apart] = first * sin[i] + second * cos[i]

- op: rope
  doc: |
    Rotary position embedding: turn `m` pairs of each row by the angles that `cos` and `sin` give.

    Pair `i` is the elements `i` and `m + i`, or with `interleaved`, `2 * i` and `2 * i + 1`. The
    elements from `2 * m` on are copied.
  types: *reals
  args:
    x: T[..., n]
    cos: T[..., m]
    sin: T[..., m]
    interleaved: bool = False
  output: *rows
  infer_meta:
    require: [2 * m <= n]
  parallel:
    linear: [x]
  kernel: |
    if interleaved:
        rotate_pairs(x, cos, sin, y, 2, 1)
    else:
        rotate_pairs(x, cos, sin, y, 1, m)
    for i in range(2 * m, n):
        y[i] = x[i]
  backward:
    x: rope(grad_y, cos, subtract(0, sin), interleaved)
    cos, sin: rope_angle_grad(x, cos, grad_y, interleaved)
  reference: |
    first, second = np.arange(2 * m).reshape(m, 2).T if interleaved else np.arange(2 * m).reshape(2, m)
    turned = (x[..., first] + 1j * x[..., second]) * (cos + 1j * sin)
    y = np.broadcast_to(x, (*turned.shape[:-1], n)).copy()
    y[..., first], y[..., second] = turned.real, turned.imag
    return y

- op: matmul
  doc: The product of two matrices, or of two batches of them, by NumPy's BLAS.
  types: {T: [floating, half, integer, complex]}
  args:
    a: T[..., m, k]
    b: T[..., k, n]
  output:
    out: T[..., m, n]
  parallel:
    split: [..., m, n]
    reduce: {k: sum}
    linear: [a, b]
  python: |
    if a.itemsize == 2:  # BLAS has no half types
        return np.matmul(a.astype(np.float32), b.astype(np.float32)).astype(a.dtype)
    return np.matmul(a, b)
  backward:
    a: matmul(grad_out, b.mT.conj())
    b: matmul(a.mT.conj(), grad_out)
  reference: (a[..., :, :, None] * b[..., None, :, :]).sum(-2)
