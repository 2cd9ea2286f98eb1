- op: rms_norm
  doc: Divide each row by its root mean square, and multiply by `weight`.
  types: &reals {T: floating}
  args:
    x: T[..., n]
    weight: T[n]
    eps: float = 1e-6
  output: &rows
    y: T[..., n]
  infer_meta: &eps_is_valid
    require: [eps >= 0]
  kernel: |
    mean_square = sum(x[i] ** 2 for i in range(n)) / n
    inverse = 1 / sqrt(mean_square + eps)
    for i in range(n):
        y[i] = x[i] * inverse * weight[i]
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
  reference: |
    y = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)
    return y * (1 if weight is None else weight) + (0 if bias is None else bias)

- op: cross_entropy
  doc: For each row of `logits`, minus the log-probability of `label`; 0 if that is `ignore_index`.
  types: {T: floating, I: integer}
  args:
    logits: T[..., classes]
    label: I[...]
    ignore_index: int = -100
  output:
    loss: T[...]
  kernel: |
    if label == ignore_index:
        return
    if not 0 <= label < classes:
        raise IndexError(f"label {label} is not one of the {classes} classes of logits")
    top = peak(logits)
    loss = log(sum(exp(logits[i] - top) for i in range(classes))) - (logits[label] - top)
  reference: |
    ignored = label == ignore_index
    log_p = np.broadcast_to(scipy.special.log_softmax(logits, axis=-1), (*np.broadcast_shapes(logits.shape[:-1], label.shape), classes))
    chosen = np.broadcast_to(np.where(ignored, 0, label), log_p.shape[:-1])
    return np.where(ignored, 0, -np.take_along_axis(log_p, chosen[..., None], -1)[..., 0])
  samples:
    label: np.where(rng.random(shape) < 0.2, ignore_index, rng.integers(0, classes, shape))
