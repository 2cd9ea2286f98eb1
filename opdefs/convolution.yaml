- function: outputs_reached
  doc: The outputs `i`, of `m`, for which `i * stride + shift` is one of the `n` inputs.
  args: [shift, stride, n, m]
  body: return max(-(shift // stride), 0), min((n - 1 - shift) // stride + 1, m)

- op: conv1d
  doc: |
    Cross-correlate the channels of `x` with `weight`, and add `bias`.

    `padding` zeros are added at each end. With `groups`, each output channel sees only the input
    channels of its group.
  types: &summed
    T: [floating, half]
    A: {of: T, half: float32}
  args:
    x: T[..., c_in, n]
    weight: T[c_out, c_group, width]
    bias: T[c_out] = None
    stride: int = 1
    padding: int = 0
    dilation: int = 1
    groups: int = 1
  output:
    y: T[..., c_out, m]
  infer_meta: &valid
    let:
      m: (n + 2 * padding - dilation * (width - 1) - 1) // max(stride, 1) + 1
    require:
      - stride >= 1
      - padding >= 0
      - dilation >= 1
      - groups >= 1
      - c_in == c_group * groups
      - c_out % groups == 0
      - width >= 1
      - dilation * (width - 1) < n + 2 * padding
  parallel:
    split: [c_out]
    linear: [[x, bias], [weight, bias]]
  kernel: |
    for o in prange(c_out):
        total = zeros(m, A)
        base = (offset(c_out) + o) // (extent(c_out) // groups) * c_group
        for tap in range(width):
            shift = tap * dilation - padding
            first, last = outputs_reached(shift, stride, n, m)
            for c in range(c_group):
                factor = weight[o, c, tap]
                for i in range(first, last):
                    total[i] += factor * x[base + c, i * stride + shift]
        for i in range(m):
            y[o, i] = total[i] if bias is None else total[i] + bias[o]
  backward:
    x: conv1d_input_grad(x, weight, grad_y, stride, padding, dilation, groups)
    weight, bias: conv1d_weight_grad(x, weight, grad_y, stride, padding, dilation, groups)
  reference: |
    padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(padding, padding)])
    windows = padded[..., stride * np.arange(m)[:, None] + dilation * np.arange(width)]
    windows = windows.reshape(*x.shape[:-2], groups, c_group, m, width)
    filters = weight.reshape(groups, c_out // groups, c_group, width)
    y = np.einsum("...gcit,goct->...goi", windows, filters).reshape(*x.shape[:-2], c_out, m)
    return y if bias is None else y + bias[:, None]
  samples: &geometry
    stride: rng.integers(1, 4)
    padding: rng.integers(0, 4)
    dilation: rng.integers(1, 3)
    groups: rng.integers(1, 3)

- op: conv1d_input_grad
  doc: The gradient of `conv1d` for `x`.
  types: *summed
  args: &with_gradient
    x: T[..., c_in, n]
    weight: T[c_out, c_group, width]
    grad_y: T[..., c_out, m]
    stride: int = 1
    padding: int = 0
    dilation: int = 1
    groups: int = 1
  output:
    grad_x: T[..., c_in, n]
  infer_meta: *valid
  parallel:
    reduce: {c_out: sum}
    linear: [weight, grad_y]
  kernel: |
    per_group = extent(c_out) // groups
    for c in prange(c_in):
        total = zeros(n, A)
        base = c // c_group * per_group - offset(c_out)
        for tap in range(width):
            shift = tap * dilation - padding
            first, last = outputs_reached(shift, stride, n, m)
            for o in range(max(base, 0), min(base + per_group, c_out)):
                factor = weight[o, c % c_group, tap]
                for i in range(first, last):
                    total[i * stride + shift] += factor * grad_y[o, i]
        for i in range(n):
            grad_x[c, i] = total[i]
  reference: |
    places = stride * np.arange(m)[:, None] + dilation * np.arange(width) - padding
    grads = grad_y.reshape(*grad_y.shape[:-2], groups, c_out // groups, m)
    filters = weight.reshape(groups, c_out // groups, c_group, width)
    terms = np.einsum("...goi,goct->...gcit", grads, filters)
    spread = np.tensordot(terms, places[..., None] == np.arange(n), 2)
    return np.zeros_like(x) + spread.reshape(*grad_y.shape[:-2], c_in, n)
  samples: *geometry

- op: conv1d_weight_grad
  doc: The gradients of `conv1d` for `weight` and `bias`.
  types: {T: [floating, half]}
  args: *with_gradient
  output:
    grad_weight: T[c_out, c_group, width]
    grad_bias: T[c_out]
  infer_meta: *valid
  parallel:
    split: [c_out]
    linear: [grad_y]
  kernel: |
    for o in prange(c_out):
        base = (offset(c_out) + o) // (extent(c_out) // groups) * c_group
        grad_bias[o] += sum(grad_y[o, i] for i in range(m))
        for tap in range(width):
            shift = tap * dilation - padding
            first, last = outputs_reached(shift, stride, n, m)
            for c in range(c_group):
                grads, signal = grad_y[o], x[base + c]
                if stride == 1:  # so that the sum loads whole vectors
                    total = sum(grads[i] * signal[i + shift] for i in range(first, last))
                else:
                    total = sum(grads[i] * signal[i * stride + shift] for i in range(first, last))
                grad_weight[o, c, tap] += total
  reference: |
    batch = np.broadcast_shapes(x.shape[:-2], grad_y.shape[:-2])
    count = int(np.prod(batch))
    signals = np.broadcast_to(x, (*batch, c_in, n)).reshape(count, groups, c_group, n)
    grads = np.broadcast_to(grad_y, (*batch, c_out, m)).reshape(count, groups, c_out // groups, m)
    padded = np.pad(signals, [(0, 0)] * 3 + [(padding, padding)])
    windows = padded[..., stride * np.arange(m)[:, None] + dilation * np.arange(width)]
    return np.einsum("bgcit,bgoi->goct", windows, grads).reshape(weight.shape), grads.sum((0, 3)).ravel()
  samples: *geometry
