# True rules that a careless trial would reject.
- op: mean_in_halves
  types: {T: half}
  args:
    x: T[..., n]
  output:
    out: T[...]
  parallel:
    reduce: {n: sum}
    linear: [x]
  kernel: out = sum(x[i] for i in range(n)) / extent(n)

- op: cancels
  args:
    x: float32[..., n]
  output:
    out: float32[...]
  parallel:
    reduce: {n: sum}
    linear: [x]
  python: ((x + np.float32(300) * x).sum(-1) - (np.float32(300) * x).sum(-1))

- op: least_logarithm
  args:
    x: float64[..., n]
  output:
    out: float64[...]
  infer_meta:
    require: [n >= 10]
  parallel:
    reduce: {n: min}
  python: |
    if (x <= 0).any():
        raise ValueError("x must be positive")
    return np.log(x).min(-1)

- op: lookup
  args:
    weight: float32[v, d]
    ids: int64[...]
  output:
    out: float32[..., d]
  parallel:
    split: [d]
    reduce: {v: sum}
    linear: [weight]
  kernel: |
    if not 0 <= ids < extent(v):
        raise IndexError("no such row")
    if 0 <= ids - offset(v) < v:
        for j in range(d):
            out[j] = weight[ids - offset(v), j]

- op: widening_sum
  args:
    x: uint8[..., n]
  output:
    out: int64[...]
  parallel:
    reduce: {n: sum}
    linear: [x]
  python: x.sum(-1, dtype=np.int64)

- op: overflows
  args:
    x: float16[...]
    gain: float16[...]
  output:
    out: float16[...]
  parallel:
    linear: [x]
  python: x * np.exp(gain)

- op: ramp_in_place
  args:
    x: inout float64[n]
  parallel:
    split: [n]
  python: x += offset(n) + np.arange(n)

- op: totals
  args:
    xs: list[float64[..., n]]
  output:
    out: float64[n]
  parallel:
    split: [n]
    linear: [xs]
  python: sum(x.sum(tuple(range(x.ndim - 1))) for x in xs)
  reference: 1 / 0
