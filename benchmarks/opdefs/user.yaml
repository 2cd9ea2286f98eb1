# Kernels as a user would first write them. Do not tune them: they measure the compiler.

- function: normal_cdf
  args: [z]
  body: return 0.5 * (1 + erf(z / sqrt(2)))

- op: black_scholes
  doc: The price of a European call option.
  types: &reals {T: floating}
  args:
    spot: T[...]
    strike: T[...]
    years: T[...]
    rate: float
    volatility: float
  output:
    price: T[...]
  kernel: |
    spread = volatility * sqrt(years)
    d1 = (log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    price = spot * normal_cdf(d1) - strike * exp(-rate * years) * normal_cdf(d1 - spread)

- op: cosine_similarity
  doc: The cosine of the angle between two rows.
  types: *reals
  args:
    x: T[..., n]
    y: T[..., n]
  output:
    out: T[...]
  kernel: |
    xy, xx, yy = 0, 0, 0
    for i in range(n):
        xy += x[i] * y[i]
        xx += x[i] * x[i]
        yy += y[i] * y[i]
    out = xy / sqrt(xx * yy)

- op: laplacian
  doc: The five-point Laplacian at the inner points of a grid.
  types: *reals
  args:
    u: T[h, w]
  output:
    out: T[h - 2, w - 2]
  kernel: |
    for i in prange(h - 2):
        for j in range(w - 2):
            around = u[i, j + 1] + u[i + 2, j + 1] + u[i + 1, j] + u[i + 1, j + 2]
            out[i, j] = around - 4 * u[i + 1, j + 1]

- op: distances
  doc: The Euclidean distance from a point to each centre.
  types: *reals
  args:
    point: T[..., d]
    centres: T[k, d]
  output:
    out: T[..., k]
  kernel: |
    for c in range(k):
        out[c] = sqrt(sum((point[j] - centres[c, j]) ** 2 for j in range(d)))

- op: fir_filter
  doc: Slide `taps` along each row, wherever all of them fit.
  types: *reals
  args:
    x: T[..., n]
    taps: T[k]
  output:
    out: T[..., n - k + 1]
  kernel: |
    for i in range(n - k + 1):
        out[i] = sum(x[i + j] * taps[j] for j in range(k))

- op: gather
  doc: The entries of `table` at the given indices.
  types: {T: floating, I: integer}
  args:
    table: T[n]
    index: I[...]
  output:
    out: T[...]
  kernel: out = table[index]
