- function: copy_held_row
  args: [weight, row, out]
  body: |
    if 0 <= row < len(weight):
        for j in range(len(out)):
            out[j] = weight[row, j]
    else:
        for j in range(len(out)):
            out[j] = 0

- function: add_to_held_row
  args: [table, row, terms]
  body: |
    if 0 <= row < len(table):
        for j in range(len(terms)):
            table[row, j] += terms[j]

- function: check_id
  args: [id, height]
  body: |
    if not 0 <= id < height:
        raise IndexError(f"ids holds {id}, which is outside the {height} rows of weight")

- function: check_ids
  args: [ids, height]
  body: |
    for i in range(len(ids)):
        check_id(ids[i], height)

- op: embedding
  doc: The row of `weight` for each of `ids`.
  types: {T: [floating, half], I: integer}
  args:
    weight: T[v, d]
    ids: I[...]
  output:
    out: T[..., d]
  parallel:
    split: [d]
    reduce: {v: sum}
    linear: [weight]
  kernel: |
    check_id(ids, extent(v))
    copy_held_row(weight, ids - offset(v), out)
  backward:
    weight: embedding_grad(weight, ids, grad_out)
  reference: weight[ids]
  samples: &ids
    ids: rng.integers(0, v, shape)

- op: embedding_grad
  doc: The gradient of `embedding` for `weight`, as a whole table.
  types: {T: [floating, half]}
  args:
    weight: T[v, d]
    ids: int64[...]
    grad_out: T[..., d]
  output:
    grad_weight: T[v, d]
  parallel:
    split: [v, d]
    linear: [grad_out]
  kernel: |
    check_id(ids, extent(v))
    add_to_held_row(grad_weight, ids - offset(v), grad_out)
  reference: |
    terms = (ids[..., None] == np.arange(v))[..., None] * grad_out[..., None, :]
    return terms.sum(tuple(range(terms.ndim - 2)))
  samples: *ids

- op: embedding_sparse_grad
  doc: The gradient of `embedding` for `weight`, as the rows that `ids` names, sorted and unique.
  types:
    T: [floating, half]
    A: {of: T, half: float32}
  args:
    weight: T[v, d]
    ids: int64[k]
    grad_out: T[k, d]
  output:
    grad_weight: SelectedRows[T[u, d], v]
  infer_meta:
    dynamic: {u: k}
  parallel:
    split: [v, d]
    reduce: {k: sum}
    linear: [grad_out]
  kernel: |
    check_ids(ids, extent(v))
    u = merge_rows(ids, grad_out, offset(v), v, grad_weight.rows, grad_weight.value, A)
  reference: |
    from opforge import SelectedRows
    rows = np.unique(ids)
    return SelectedRows(rows, (rows[:, None] == ids) @ grad_out, v)
  samples: *ids
