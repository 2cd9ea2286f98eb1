- op: add
  doc: The sum of two arrays.
  types: &numbers {T: [floating, half, integer, complex]}
  args: &pair
    x: T[...]
    y: T[...]
  output: &result
    out: T[...]
  parallel:
    linear: [[x, y]]
  kernel: out = x + y
  backward:
    x: grad_out
    y: grad_out
  reference: x + y

- op: subtract
  doc: The difference of two arrays.
  types: *numbers
  args: *pair
  output: *result
  parallel:
    linear: [[x, y]]
  kernel: out = x - y
  backward:
    x: grad_out
    y: subtract(0, grad_out)
  reference: x - y

- op: multiply
  doc: The product of two arrays.
  types: *numbers
  args: *pair
  output: *result
  parallel:
    linear: [x, y]
  kernel: out = x * y
  backward:
    x: multiply(grad_out, y.conjugate())
    y: multiply(grad_out, x.conjugate())
  reference: x * y

- op: divide
  doc: The quotient of two arrays. Dividing by zero gives an infinity or NaN.
  types: {T: [floating, half, complex]}
  args: *pair
  output: *result
  parallel:
    linear: [x]
  kernel: out = x / y
  backward:
    x, y: divide_grad(x, y, grad_out)
  reference: x / y

- op: exp
  doc: The exponential function.
  types: &reals {T: [floating, half]}
  args: &single
    x: T[...]
  output: *result
  kernel: out = exp(x)
  backward:
    x: multiply(grad_out, out)
  reference: np.exp(x)

- op: log
  doc: The natural logarithm.
  types: *reals
  args: *single
  output: *result
  kernel: out = log(x)
  backward:
    x: divide(grad_out, x)
  reference: np.log(x)
  samples:
    x: rng.lognormal(0, 2, shape)

- op: tanh
  doc: The hyperbolic tangent.
  types: *reals
  args: *single
  output: *result
  kernel: out = tanh(x)
  backward: auto
  reference: np.tanh(x)

- op: erf
  doc: The error function.
  types: *reals
  args: *single
  output: *result
  kernel: out = erf(x)
  backward: auto
  reference: scipy.special.erf(x)

- function: logistic
  args: [z]
  body: return 1 / (1 + exp(-z))

- op: sigmoid
  doc: The logistic function, `1 / (1 + exp(-x))`.
  types: *reals
  args: *single
  output: *result
  kernel: out = logistic(x)
  backward:
    x: sigmoid_grad(x, grad_out)
  reference: scipy.special.expit(x)

- op: relu
  doc: The positive part, `max(x, 0)`.
  types: &ordered {T: [floating, half, integer]}
  args: *single
  output: *result
  kernel: out = 0 if x <= 0 else x
  backward: auto
  reference: np.maximum(x, 0)

- function: gated
  args: [x, z]
  body: return x / (1 + exp(-z))

- op: silu
  doc: "`x * sigmoid(x)`."
  types: *reals
  args: *single
  output: *result
  kernel: out = gated(x, x)
  backward:
    x: silu_grad(x, grad_out)
  reference: x * scipy.special.expit(x)

- op: gelu
  doc: |
    `x` times the normal distribution function of `x`.

    `approximate="tanh"` selects the approximation by Hendrycks and Gimpel.
  types: *reals
  args:
    x: T[...]
    approximate: enum(none, tanh) = none
  output: *result
  kernel: |
    if approximate == "tanh":
        # (1 + tanh(u)) / 2 is the logistic function of 2u, which is quicker and does not cancel.
        out = gated(x, x * (2 * sqrt(2 / pi) + 0.08943 * sqrt(2 / pi) * x * x))
    else:
        out = 0.5 * x * (1 + erf(x * sqrt(0.5)))
  backward:
    x: gelu_grad(x, grad_out, approximate)
  reference: |
    if approximate == "tanh":
        return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    return x * scipy.special.ndtr(x)

- op: swiglu
  doc: "`silu(x) * gate`."
  types: *reals
  args:
    x: T[...]
    gate: T[...]
  output: *result
  parallel:
    linear: [gate]
  kernel: out = gated(x, x) * gate
  backward:
    x, gate: swiglu_grad(x, gate, grad_out)
  reference: x * scipy.special.expit(x) * gate

- op: clip
  doc: Limit `x` to the range from `low` to `high`. Where `low` is the greater, the result is `high`.
  types: *ordered
  args:
    x: T[...]
    low: T[...]
    high: T[...]
  output: *result
  kernel: out = min(max(x, low), high)
  backward:
    x, low, high: clip_grad(x, low, high, grad_out)
  reference: np.clip(x, low, high)

- op: where
  doc: "`x` where `condition` holds, and `y` elsewhere."
  types: *numbers
  args:
    condition: bool[...]
    x: T[...]
    y: T[...]
  output: *result
  parallel:
    linear: [[x, y]]
  kernel: out = x if condition else y
  backward:
    x: where(condition, grad_out, 0)
    y: where(condition, 0, grad_out)
  reference: np.where(condition, x, y)
