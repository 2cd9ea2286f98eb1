- function: logistic
  args: [z]
  body: return 1 / (1 + exp(-z))

- op: gate
  doc: An elementwise op with a helper and an enum.
  types: {T: floating}
  args:
    x: T[...]
    mode: enum(soft, hard) = soft
  output:
    y: T[...]
  kernel: y = logistic(x) if mode == "soft" else min(max(x, 0), 1)

- op: normalise
  doc: A reduction and a map over each row, with every check proved.
  args:
    x: float32[..., n]
  output:
    y: float32[..., n]
    norm: float32[...]
  kernel: |
    norm = sqrt(sum(x[i] ** 2 for i in range(n)))
    for i in range(n):
        y[i] = x[i] / norm

- op: resample
  doc: A `prange` with one check that is hoisted and one that stays.
  args:
    x: float64[m, n]
    rows: int64[k]
    width: int
    stride: int = 1
  output:
    y: float64[k, width]
  kernel: |
    for i in prange(k):
        source = x[rows[i]]
        for j in range(width):
            y[i, j] = source[j * stride]
