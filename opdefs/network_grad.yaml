- op: rms_norm_grad
  doc: The gradients of `rms_norm`.
  types: &reals {T: [floating, half]}
  args:
    x: T[..., n]
    weight: T[n]
    grad_y: T[..., n]
    eps: float = 1e-6
  output:
    grad_x: T[..., n]
    grad_weight: T[n]
  infer_meta: &eps_is_valid
    require: [eps >= 0]
  parallel: &linear
    linear: [grad_y]
  kernel: |
    squares, along = 0, 0
    for i in range(n):
        squares += x[i] * x[i]
        along += grad_y[i] * weight[i] * x[i]
    inverse = 1 / sqrt(squares / n + eps)
    along *= inverse / n
    for i in range(n):
        unit = x[i] * inverse
        grad_x[i] = (grad_y[i] * weight[i] - unit * along) * inverse
        grad_weight[i] += grad_y[i] * unit
  reference: |
    rms = np.sqrt(np.square(x).sum(-1, keepdims=True) / n + eps)
    g, terms = grad_y * weight, grad_y * x / rms
    grad_x = g / rms - x * (g * x).sum(-1, keepdims=True) / (n * rms**3)
    return grad_x, terms.sum(tuple(range(terms.ndim - 1)))

- op: layer_norm_grad
  doc: The gradients of `layer_norm`.
  types: *reals
  args:
    x: T[..., n]
    grad_y: T[..., n]
    weight: T[n] = None
    eps: float = 1e-5
  output:
    grad_x: T[..., n]
    grad_weight: T[n]
    grad_bias: T[n]
  infer_meta: *eps_is_valid
  parallel: *linear
  kernel: |
    mean = sum(x[i] for i in range(n)) / n
    squares, level, along = 0, 0, 0
    for i in range(n):
        grad = grad_y[i] if weight is None else grad_y[i] * weight[i]
        squares += (x[i] - mean) ** 2
        level += grad
        along += grad * (x[i] - mean)
    inverse = 1 / sqrt(squares / n + eps)
    level, along = level / n, along * inverse / n
    for i in range(n):
        grad = grad_y[i] if weight is None else grad_y[i] * weight[i]
        unit = (x[i] - mean) * inverse
        grad_x[i] = (grad - level - unit * along) * inverse
        grad_weight[i] += grad_y[i] * unit
        grad_bias[i] += grad_y[i]
  reference: |
    x, grad_y = np.broadcast_arrays(x, grad_y)
    deviation = np.sqrt(x.var(-1, keepdims=True) + eps)
    z, g = (x - x.mean(-1, keepdims=True)) / deviation, grad_y * (1 if weight is None else weight)
    grad_x = (g - g.mean(-1, keepdims=True) - z * (g * z).mean(-1, keepdims=True)) / deviation
    batch = tuple(range(x.ndim - 1))
    return grad_x, (grad_y * z).sum(batch), grad_y.sum(batch)

- op: cross_entropy_grad
  doc: The gradient of `cross_entropy`.
  types: *reals
  args:
    logits: T[..., classes]
    label: int64[...]
    grad_loss: T[...]
    ignore_index: int = -100
  output:
    grad_logits: T[..., classes]
  parallel:
    linear: [grad_loss]
  kernel: |
    if label == ignore_index:
        return
    check_label(label, classes)
    top, scale = softmax_terms(logits)
    for i in range(classes):
        grad_logits[i] = exp(logits[i] - top) * (scale * grad_loss)
    grad_logits[label] = (exp(logits[label] - top) * scale - 1) * grad_loss
  reference: |
    error = scipy.special.softmax(logits, axis=-1) - (label[..., None] == np.arange(classes))
    return np.where((label == ignore_index)[..., None], 0, error * grad_loss[..., None])
  samples:
    label: np.where(rng.random(shape) < 0.2, ignore_index, rng.integers(0, classes, shape))

- op: rope_angle_grad
  doc: The gradients of `rope` for `cos` and `sin`.
  types: *reals
  args:
    x: T[..., n]
    cos: T[..., m]
    grad_y: T[..., n]
    interleaved: bool = False
  output:
    grad_cos: T[..., m]
    grad_sin: T[..., m]
  infer_meta:
    require: [2 * m <= n]
  parallel:
    linear: [x, grad_y]
  kernel: |
    for i in range(m):
        first = 2 * i if interleaved else i
        second = 2 * i + 1 if interleaved else m + i
        grad_cos[i] = grad_y[first] * x[first] + grad_y[second] * x[second]
        grad_sin[i] = grad_y[second] * x[first] - grad_y[first] * x[second]
  reference: |
    first, second = np.arange(2 * m).reshape(m, 2).T if interleaved else np.arange(2 * m).reshape(2, m)
    z = (grad_y[..., first] + 1j * grad_y[..., second]) * (x[..., first] - 1j * x[..., second])
    return z.real + np.zeros_like(cos), z.imag + np.zeros_like(cos)
