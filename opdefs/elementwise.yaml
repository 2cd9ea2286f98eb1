- op: add
  doc: The sum of two arrays.
  types: &numbers {T: [floating, integer]}
  args: &pair
    x: T[...]
    y: T[...]
  output: &result
    out: T[...]
  kernel: out = x + y
  reference: x + y

- op: subtract
  doc: The difference of two arrays.
  types: *numbers
  args: *pair
  output: *result
  kernel: out = x - y
  reference: x - y

- op: multiply
  doc: The product of two arrays.
  types: *numbers
  args: *pair
  output: *result
  kernel: out = x * y
  reference: x * y

- op: divide
  doc: The quotient of two arrays. Dividing by zero gives an infinity or NaN.
  types: &reals {T: floating}
  args: *pair
  output: *result
  kernel: out = x / y
  reference: x / y

- op: exp
  doc: The exponential function.
  types: *reals
  args: &single
    x: T[...]
  output: *result
  kernel: out = exp(x)
  reference: np.exp(x)

- op: log
  doc: The natural logarithm.
  types: *reals
  args: *single
  output: *result
  kernel: out = log(x)
  reference: np.log(x)
  samples:
    x: rng.lognormal(0, 2, shape)

- op: tanh
  doc: The hyperbolic tangent.
  types: *reals
  args: *single
  output: *result
  kernel: out = tanh(x)
  reference: np.tanh(x)

- op: erf
  doc: The error function.
  types: *reals
  args: *single
  output: *result
  kernel: out = erf(x)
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
  reference: scipy.special.expit(x)

- op: relu
  doc: The positive part, `max(x, 0)`.
  types: *numbers
  args: *single
  output: *result
  kernel: out = 0 if x <= 0 else x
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
  kernel: out = gated(x, x) * gate
  reference: x * scipy.special.expit(x) * gate

- op: clip
  doc: Limit `x` to the range from `low` to `high`. Where `low` is the greater, the result is `high`.
  types: *numbers
  args:
    x: T[...]
    low: T[...]
    high: T[...]
  output: *result
  kernel: out = min(max(x, low), high)
  reference: np.clip(x, low, high)

- op: where
  doc: "`x` where `condition` holds, and `y` elsewhere."
  types: *numbers
  args:
    condition: bool[...]
    x: T[...]
    y: T[...]
  output: *result
  kernel: out = x if condition else y
  reference: np.where(condition, x, y)
