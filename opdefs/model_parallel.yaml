- function: check_vocabulary
  args: [id, vocab_size]
  body: |
    if id < 0:
        raise IndexError(f"x holds the negative id {id}")
    if 0 <= vocab_size <= id:
        raise IndexError(f"x holds {id}, which is outside a vocab_size of {vocab_size}")

- op: c_embedding
  doc: |
    `embedding` in a piece of a table: `weight` holds the rows from `start_index` on.

    Any other id gives zeros, so the results of all pieces add up to the whole lookup. A negative id
    is an error, and so is one from `vocab_size` on, unless that is negative.
  types: {T: [floating, half], I: integer}
  args:
    weight: T[v, d]
    x: I[...]
    start_index: int = 0
    vocab_size: int = -1
  output:
    out: T[..., d]
  infer_meta: &starts_in_the_table
    require: [start_index >= 0]
  parallel:
    split: [d]
    reduce: {v: sum}
    linear: [weight]
  kernel: |
    check_vocabulary(x, vocab_size)
    copy_held_row(weight, x - start_index - offset(v), out)
  backward:
    weight: c_embedding_grad(weight, x, grad_out, start_index)
  reference: (x[..., None] == start_index + np.arange(v)) @ weight
  samples:
    start_index: rng.integers(0, 4)
    vocab_size: rng.choice([-1, v + 6])
    x: rng.integers(0, v + 6, shape)

- op: c_embedding_grad
  doc: The gradient of `c_embedding` for `weight`. Ids of other pieces are skipped.
  types: {T: [floating, half]}
  args:
    weight: T[v, d]
    x: int64[...]
    out_grad: T[..., d]
    start_index: int = 0
  output:
    weight_grad: T[v, d]
  infer_meta: *starts_in_the_table
  parallel:
    split: [v, d]
    linear: [out_grad]
  kernel: |
    check_vocabulary(x, -1)
    add_to_held_row(weight_grad, x - start_index - offset(v), out_grad)
  reference: |
    terms = (x[..., None] == start_index + np.arange(v))[..., None] * out_grad[..., None, :]
    return terms.sum(tuple(range(terms.ndim - 2)))
  samples:
    start_index: rng.integers(0, 4)
    x: rng.integers(0, v + 6, shape)
