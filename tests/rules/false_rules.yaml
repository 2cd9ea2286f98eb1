# Each rule on a line marked "planted" is false, or cannot be tried. The others are true.
- op: mean_of_piece
  args: &row
    x: float64[..., n]
  output: &one
    out: float64[...]
  parallel:
    reduce: {n: sum}  # planted
    linear: [x]
  kernel: out = sum(x[i] for i in range(n)) / n

- op: softmax_on_its_axis
  args: *row
  output: &same
    out: float64[..., n]
  parallel:
    split: [n]  # planted
  kernel: |
    total = sum(exp(x[i]) for i in range(n))
    for i in range(n):
        out[i] = exp(x[i]) / total

- op: lookup_without_offset
  args:
    weight: float32[v, d]
    ids: int64[...]
  output:
    out: float32[..., d]
  parallel:
    split: [d]
    reduce: {v: sum}  # planted
    linear: [weight]
  kernel: |
    if not 0 <= ids < extent(v):
        raise IndexError("no such row")
    if ids < v:
        for j in range(d):
            out[j] = weight[ids, j]

- op: max_as_sum
  args: *row
  output: *one
  infer_meta:
    require: [n > 0]
  parallel:
    reduce: {n: sum}  # planted
  python: x.max(-1)

- op: sum_as_max
  args: *row
  output: *one
  parallel:
    reduce: {n: max}  # planted
  python: x.sum(-1)

- op: affine
  args:
    x: float64[...]
    weight: float64[...]
    bias: float64[...] = None
  output: *one
  parallel:
    split: [...]
    linear:
      - x  # planted
      - [weight, bias]
  python: x * weight + (0 if bias is None else bias)

- op: product_of_both
  args: &pair
    x: float64[...]
    y: float64[...]
  output: *one
  parallel:
    linear: [[x, y]]  # planted
  python: x * y

- op: linear_if_positive
  args:
    x: float64[...]
  output: *one
  parallel:
    linear: [x]  # planted
  python: np.abs(x)
  samples:
    x: rng.random(shape)

- op: linear_near_zero
  args:
    x: float64[...]
  output: *one
  parallel:
    linear: [x]  # planted
  python: np.clip(x, -200, 200)

- op: linear_in_most_modes
  args:
    x: float64[...]
    mode: enum(a, b, c, d, e, f, g, h) = a
  output: *one
  parallel:
    linear: [x]  # planted
  python: x * x if mode == "g" else x

- op: linear_in_floats
  types: {T: [floating, integer]}
  args:
    x: T[...]
  output:
    out: T[...]
  parallel:
    linear: [x]  # planted
  python: (x / 2).astype(T)

- op: bias_in_halves
  args:
    x: float16[...]
  output:
    out: float16[...]
  parallel:
    linear: [x]  # planted
  python: x + np.float16(1)

- op: centred_over_the_batch
  args: *row
  output: *same
  parallel:
    split: [...]  # planted
  python: x - x.sum() / (x.size or 1)

- op: fails_on_an_empty_piece
  args: *row
  output: *same
  infer_meta:
    require: [n > 0]
  parallel:
    split: [n]  # planted
  python: x + 0 * x[..., [0]]

- op: ramp_in_place
  args:
    x: inout float64[n]
  parallel:
    split: [n]  # planted
  python: x += np.arange(n)

- op: rows_by_number
  args:
    x: SelectedRows[float64[k, d], h]
  output:
    out: SelectedRows[float64[k, d], h]
  parallel:
    split:
      - h  # planted
      - d
    linear: [x]
  python: SelectedRows(x.rows, x.value * x.rows[:, None], h)

- op: always_raises
  args: *row
  output: *same
  parallel:
    split: [n]  # planted
  python: raise ValueError("no such luck")

- op: never_finite
  args: *row
  output: *same
  parallel:
    split: [n]  # planted
  python: x * np.nan

- op: crashes_on_a_piece
  args: *row
  output: *same
  parallel:
    linear: [x]
    split: [n]  # planted
  python: |
    import os
    if offset(n):
        os.abort()
    return x
