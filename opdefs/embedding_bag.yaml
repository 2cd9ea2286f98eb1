- function: check_bags
  args: [offsets, count, include_last_offset]
  body: |
    if len(offsets) > 0 and offsets[0] != 0:
        raise ValueError(f"offsets starts at {offsets[0]}, not at 0")
    for i in range(1, len(offsets)):
        if offsets[i] < offsets[i - 1]:
            raise ValueError(f"offsets decreases from {offsets[i - 1]} to {offsets[i]}")
    if len(offsets) > 0:
        last = offsets[len(offsets) - 1]
        if last > count or (include_last_offset and last < count):
            raise ValueError(f"offsets ends at {last}, but there are {count} ids")

- op: embedding_bag
  doc: |
    The sum, mean or maximum of the rows of `weight` for each bag of `ids`; zeros for an empty bag.

    `offsets` says where each bag starts. With `include_last_offset`, it also holds `len(ids)` at
    its end. In a sum, `per_sample_weights` scales each row.
  types: &summed
    T: [floating, half]
    A: {of: T, half: float32}
  args:
    weight: T[v, d]
    ids: int64[k]
    offsets: int64[b]
    mode: enum(sum, mean, max) = mean
    per_sample_weights: T[k] = None
    include_last_offset: bool = False
  output:
    out: T[bags, d]
  infer_meta: &bags
    let:
      bags: b - 1 if include_last_offset else b
    require:
      - b > 0 or not include_last_offset
      - bags > 0 or k == 0
      - per_sample_weights is None or mode == "sum"
  parallel:
    split: [d]
    linear: [per_sample_weights]
  kernel: |
    check_bags(offsets, k, include_last_offset)
    check_ids(ids, v)
    for bag in prange(bags):
        start, stop = span_of(offsets, bag, k)
        total = zeros(d, A)
        if mode == "max":
            for p in range(start, stop):
                row = ids[p]
                for j in range(d):
                    total[j] = weight[row, j] if p == start else max(total[j], weight[row, j])
        elif per_sample_weights is None:
            for p in range(start, stop):
                row = ids[p]
                for j in range(d):
                    total[j] += weight[row, j]
        else:
            for p in range(start, stop):
                row, scale = ids[p], per_sample_weights[p]
                for j in range(d):
                    total[j] += scale * weight[row, j]
        share = 1 / max(stop - start, 1) if mode == "mean" else 1
        for j in range(d):
            out[bag, j] = total[j] * share
  backward:
    weight: embedding_bag_grad(weight, ids, offsets, grad_out, mode, per_sample_weights, include_last_offset)
    per_sample_weights: embedding_bag_sample_grad(weight, ids, offsets, grad_out, include_last_offset)
  reference: |
    rows = weight[ids] * (1 if per_sample_weights is None else per_sample_weights[:, None])
    pieces = np.split(rows, offsets[1:])[:bags]
    pooled = [getattr(np, mode)(piece, axis=0) if len(piece) else np.zeros(d) for piece in pieces]
    return np.reshape(pooled, (bags, d))
  samples: &valid_bags
    ids: rng.integers(0, v, shape)
    offsets: np.sort([0, k if include_last_offset else 0, *rng.integers(0, k + 1, b)][:b])

- function: spread_over_ids
  doc: For each id, its bag and its weight there; for a maximum, the winning position in each column.
  args: [weight, ids, offsets, bags, mode, per_sample_weights, dtype]
  body: |
    d = weight.shape[1]
    owners, shares = owners_of(offsets, bags, len(ids)), zeros(len(ids), dtype)
    for bag in range(bags):
        start, stop = span_of(offsets, bag, len(ids))
        share = 1 / (stop - start) if mode == "mean" else 1
        for p in range(start, stop):
            shares[p] = share if per_sample_weights is None else per_sample_weights[p]
    winners = zeros((bags if mode == "max" else 0, d), int64)
    for bag in prange(len(winners)):
        start, stop = span_of(offsets, bag, len(ids))
        best = zeros(d, dtype)
        for p in range(start, stop):
            row = ids[p]
            for j in range(d):
                if p == start or ranks_above(weight[row, j], best[j]):
                    best[j], winners[bag, j] = weight[row, j], p
    return owners, shares, winners

- function: gradient_of_group
  args: [grad_out, order, start, stop, owners, shares, winners, mode, dtype]
  body: |
    total = zeros(grad_out.shape[1], dtype)
    for at in range(start, stop):
        p = order[at]
        bag, share = owners[p], shares[p]
        if mode == "max":
            for j in range(len(total)):
                total[j] += grad_out[bag, j] if winners[bag, j] == p else 0
        else:
            for j in range(len(total)):
                total[j] += share * grad_out[bag, j]
    return total

- function: group_by_row
  doc: As `group_equal`, with a group for every row of the table, by counting.
  args: [ids, height]
  body: |
    order, starts = zeros(len(ids), int64), zeros(height + 1, int64)
    for p in range(len(ids)):
        starts[ids[p]] += 1
    for row in range(height):
        starts[row + 1] += starts[row]
    for p in range(len(ids) - 1, -1, -1):
        starts[ids[p]] -= 1
        order[starts[ids[p]]] = p
    return order, starts

- op: embedding_bag_grad
  doc: The gradient of `embedding_bag` for `weight`, as a whole table.
  types: *summed
  args: &with_gradient
    weight: T[v, d]
    ids: int64[k]
    offsets: int64[b]
    grad_out: T[bags, d]
    mode: enum(sum, mean, max) = mean
    per_sample_weights: T[k] = None
    include_last_offset: bool = False
  output:
    grad_weight: T[v, d]
  infer_meta: &bags_of_gradient
    require:
      - b == (bags + 1 if include_last_offset else bags)
      - bags > 0 or k == 0
      - per_sample_weights is None or mode == "sum"
  parallel: &by_columns
    split: [d]
    linear: [grad_out]
  kernel: |
    check_bags(offsets, k, include_last_offset)
    check_ids(ids, v)
    owners, shares, winners = spread_over_ids(weight, ids, offsets, bags, mode, per_sample_weights, A)
    order, starts = group_by_row(ids, v)
    for row in prange(v):
        total = gradient_of_group(grad_out, order, starts[row], starts[row + 1], owners, shares, winners, mode, A)
        for j in range(d):
            grad_weight[row, j] = total[j]
  reference: |
    table = np.zeros((v, d))
    for positions, grad in zip(np.split(np.arange(k), offsets[1:]), grad_out):
        rows = ids[positions]
        if mode == "max" and len(rows):
            table[rows[weight[rows].argmax(0)], np.arange(d)] += grad
        elif len(rows):
            scales = np.ones(len(rows)) if per_sample_weights is None else per_sample_weights[positions]
            np.add.at(table, rows, np.outer(scales, grad) / (len(rows) if mode == "mean" else 1))
    return table
  samples: *valid_bags

- op: embedding_bag_sparse_grad
  doc: The gradient of `embedding_bag` for `weight`, as the rows that `ids` names, sorted and unique.
  types: *summed
  args: *with_gradient
  output:
    grad_weight: SelectedRows[T[u, d], v]
  infer_meta:
    <<: *bags_of_gradient
    dynamic: {u: k}
  parallel: *by_columns
  kernel: |
    check_bags(offsets, k, include_last_offset)
    check_ids(ids, v)
    owners, shares, winners = spread_over_ids(weight, ids, offsets, bags, mode, per_sample_weights, A)
    order, starts, u = group_equal(ids)
    for g in prange(u):
        total = gradient_of_group(grad_out, order, starts[g], starts[g + 1], owners, shares, winners, mode, A)
        grad_weight.rows[g] = ids[order[starts[g]]]
        for j in range(d):
            grad_weight.value[g, j] = total[j]
  reference: |
    from opforge import SelectedRows
    terms = np.zeros((k, d))
    for positions, grad in zip(np.split(np.arange(k), offsets[1:]), grad_out):
        if mode == "max" and len(positions):
            terms[positions[weight[ids[positions]].argmax(0)], np.arange(d)] = grad
        elif len(positions):
            terms[positions] = grad / (len(positions) if mode == "mean" else 1)
    if per_sample_weights is not None:
        terms *= per_sample_weights[:, None]
    rows = np.unique(ids)
    return SelectedRows(rows, (rows[:, None] == ids) @ terms, v)
  samples: *valid_bags

- op: embedding_bag_sample_grad
  doc: The gradient of `embedding_bag` for `per_sample_weights`.
  types: {T: [floating, half]}
  args:
    weight: T[v, d]
    ids: int64[k]
    offsets: int64[b]
    grad_out: T[bags, d]
    include_last_offset: bool = False
  output:
    grad_per_sample_weights: T[k]
  infer_meta:
    require:
      - b == (bags + 1 if include_last_offset else bags)
      - bags > 0 or k == 0
  parallel:
    reduce: {d: sum}
    linear: [weight, grad_out]
  kernel: |
    check_bags(offsets, k, include_last_offset)
    check_ids(ids, v)
    owners = owners_of(offsets, bags, k)
    for p in prange(k):
        row, bag = ids[p], owners[p]
        grad_per_sample_weights[p] = sum(weight[row, j] * grad_out[bag, j] for j in range(d))
  reference: (weight[ids] * grad_out[np.searchsorted(offsets, np.arange(k), "right") - 1]).sum(-1)
  samples: *valid_bags
