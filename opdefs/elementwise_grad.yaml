- op: divide_grad
  doc: The gradients of `divide`.
  types: {T: [floating, half, complex]}
  args:
    x: T[...]
    y: T[...]
    grad_out: T[...]
  output:
    grad_x: T[...]
    grad_y: T[...]
  parallel: &linear
    linear: [grad_out]
  kernel: |
    grad_x = grad_out / conj(y)
    grad_y = -grad_x * conj(x / y)
  reference: np.zeros_like(x) + grad_out / y.conj(), -grad_out * (x / y**2).conj()

- function: logistic_and_slope
  doc: "`backward: auto` would give NaN wherever `exp(-z)` overflows."
  args: [z]
  body: |
    small = exp(-abs(z))
    large = 1 / (1 + small)
    return large if z >= 0 else small * large, small * large * large

- op: sigmoid_grad
  doc: The gradient of `sigmoid`.
  types: &reals {T: [floating, half]}
  args: &single
    x: T[...]
    grad_out: T[...]
  output: &gradient
    grad_x: T[...]
  parallel: *linear
  kernel: |
    value, slope = logistic_and_slope(x)
    grad_x = grad_out * slope
  reference: grad_out * scipy.special.expit(x) * scipy.special.expit(-x)

- op: silu_grad
  doc: The gradient of `silu`.
  types: *reals
  args: *single
  output: *gradient
  parallel: *linear
  kernel: |
    value, slope = logistic_and_slope(x)
    grad_x = grad_out * (value + x * slope)
  reference: grad_out * scipy.special.expit(x) * (1 + x * scipy.special.expit(-x))

- op: gelu_grad
  doc: The gradient of `gelu`.
  types: *reals
  args:
    x: T[...]
    grad_out: T[...]
    approximate: enum(none, tanh) = none
  output: *gradient
  parallel: *linear
  kernel: |
    if approximate == "tanh":
        # The gradient is 0 or 1 long before this, and the cubes of larger values overflow.
        near = min(max(x, -100), 100)
        linear, cubic = 2 * sqrt(2 / pi) * near, 0.08943 * sqrt(2 / pi) * near * near * near
        value, slope = logistic_and_slope(linear + cubic)
        grad_x = grad_out * (value + slope * (linear + 3 * cubic))
    else:
        grad_x = grad_out * (0.5 * (1 + erf(x * sqrt(0.5))) + x * exp(-0.5 * x * x) * sqrt(0.5 / pi))
  reference: |
    if approximate == "tanh":
        t = np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))
        return grad_out * (1 + t + x * (1 - t**2) * np.sqrt(2 / np.pi) * (1 + 0.134145 * x**2)) / 2
    return grad_out * (scipy.special.ndtr(x) + x * np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi))

- op: swiglu_grad
  doc: The gradients of `swiglu`.
  types: *reals
  args:
    x: T[...]
    gate: T[...]
    grad_out: T[...]
  output:
    grad_x: T[...]
    grad_gate: T[...]
  parallel: *linear
  kernel: |
    value, slope = logistic_and_slope(x)
    grad_x = grad_out * gate * (value + x * slope)
    grad_gate = grad_out * x * value
  reference: |
    x, gate, grad = np.broadcast_arrays(x, gate, grad_out)
    s = scipy.special.expit(x)
    return grad * gate * s * (1 + x * scipy.special.expit(-x)), grad * x * s

- op: clip_grad
  doc: The gradients of `clip`. Where `x` equals a limit, `x` takes it all.
  types: *reals
  args:
    x: T[...]
    low: T[...]
    high: T[...]
    grad_out: T[...]
  output:
    grad_x: T[...]
    grad_low: T[...]
    grad_high: T[...]
  parallel: *linear
  kernel: |
    grad_x = grad_out if low <= x <= high else 0
    grad_low = grad_out if x < low < high else 0
    grad_high = grad_out if x > high or low > high else 0
  reference: |
    takes = (x >= low) & (x <= high), (x < low) & (low < high), np.maximum(x, low) > high
    return tuple(np.where(each, grad_out, 0) for each in takes)
