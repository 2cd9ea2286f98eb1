- function: group_equal
  doc: Group `g` is the positions `order[starts[g]]` up to `order[starts[g + 1]]`. Keys ascend.
  args: [keys]
  body: |
    count = len(keys)
    order = argsort(keys)
    starts = zeros(count + 1, int64)
    groups = min(count, 1)
    for p in range(1, count):
        starts[groups] = p
        groups += keys[order[p]] != keys[order[p - 1]]
    starts[groups] = count
    return order, starts, groups

- function: add_up_group
  doc: Adds in the order given, so that every op merges repeated rows to the same bits.
  args: [value, order, start, stop, total]
  body: |
    first = order[start]
    for j in range(len(total)):
        total[j] = value[first, j]
    for p in range(start + 1, stop):
        repeat = order[p]
        for j in range(len(total)):
            total[j] += value[repeat, j]

- function: merge_rows
  doc: Keeps the `height` rows from `start` on, and counts them from there.
  args: [rows, value, start, height, merged_rows, merged_value, dtype]
  body: |
    order, starts, groups = group_equal(rows)
    first = 0
    while first < groups and rows[order[starts[first]]] < start:
        first += 1
    while first < groups and rows[order[starts[groups - 1]]] >= start + height:
        groups -= 1
    groups -= first
    for g in prange(groups):
        total = zeros(value.shape[1], dtype)
        add_up_group(value, order, starts[first + g], starts[first + g + 1], total)
        merged_rows[g] = rows[order[starts[first + g]]] - start
        for j in range(len(total)):
            merged_value[g, j] = total[j]
    return groups

- op: merge_selected_rows
  doc: The same matrix with sorted, unique rows. Repeated rows add up.
  types:
    T: [floating, half]
    A: {of: T, half: float32}
  args:
    x: SelectedRows[T[k, d], h]
  output:
    out: SelectedRows[T[u, d], h]
  infer_meta:
    dynamic: {u: k}
  parallel:
    split: [h, d]
    linear: [x]
  kernel: u = merge_rows(x.rows, x.value, 0, h, out.rows, out.value, A)
  backward:
    x: grad_out
  reference: |
    rows = np.unique(x.rows)
    return type(x)(rows, (rows[:, None] == x.rows) @ x.value, h)

- op: add_n
  overload: dense
  doc: |
    The sum of a list of arrays, of `SelectedRows`, or of both.

    `SelectedRows` alone give one that lists the rows of all. Otherwise the result is an array.
  types: &reals {T: [floating, half]}
  args:
    xs: list[T[...]]
  output:
    out: T[...]
  infer_meta: &not_empty
    require: [len(xs) > 0]
  parallel:
    split: [...]
    linear: [xs]
  python: |
    wide = np.promote_types(T, np.float32)
    total = np.broadcast_to(xs[0], np.broadcast_shapes(*(x.shape for x in xs))).astype(wide, order="C")
    for x in xs[1:]:
        add(total, x, out=total)
    return total.astype(T, copy=False)
  backward:
    xs: grad_out
  reference: sum(xs)

- op: add_n
  overload: sparse
  types: *reals
  args:
    xs: list[SelectedRows[T[k, d], h]]
  output:
    out: SelectedRows[T[sum(k), d], h]
  infer_meta: *not_empty
  parallel: &as_matrices
    split: [h, d]
    linear: [xs]
  python: |
    rows, value = np.concatenate([x.rows for x in xs]), np.concatenate([x.value for x in xs])
    return SelectedRows(rows, value, h)
  backward:
    xs: |
      [
          SelectedRows(x.rows, grad_out.value[stop - len(x.rows) : stop], h)
          for x, stop in zip(xs, cumsum([len(x.rows) for x in xs]))
      ]
  reference: sum(xs[1:], xs[0])

- op: add_n
  overload: mixed
  types: *reals
  args:
    xs: list[T[h, d] | SelectedRows[T[k, d], h]]
  output:
    out: T[h, d]
  infer_meta: *not_empty
  parallel: *as_matrices
  python: |
    total = np.zeros((h, d), np.promote_types(T, np.float32))
    for x in xs:
        if isinstance(x, SelectedRows):
            merged = merge_selected_rows(SelectedRows(x.rows, x.value.astype(total.dtype, copy=False), h))
            total[merged.rows] += merged.value
        else:
            add(total, x, out=total)
    return total.astype(T, copy=False)
  backward:
    xs: grad_out
  reference: sum(x if isinstance(x, np.ndarray) else x.to_dense() for x in xs)
