- function: span_of
  doc: Where a piece starts and stops. Clamping changes no valid offset, and proves later indices.
  args: [offsets, piece, count]
  body: |
    stop = offsets[piece + 1] if piece + 1 < len(offsets) else count
    return max(offsets[piece], 0), min(stop, count)

- function: owners_of
  args: [offsets, pieces, count]
  body: |
    owners = zeros(count, int64)
    for piece in range(pieces):
        start, stop = span_of(offsets, piece, count)
        for p in range(start, stop):
            owners[p] = piece
    return owners

- function: share_of_each
  args: [mode, length]
  body: return 1 / length if mode == "mean" else 1 / sqrt(length) if mode == "sqrt" else 1

- function: pooled_span
  args: [mode, start, stop]
  body: |
    first = max(start, stop - 1) if mode == "last" else start
    return first, min(stop, start + 1) if mode == "first" else stop

- op: sequence_pool
  doc: |
    One row for each sequence of `x`; `pad_value` for an empty one.

    `mode="sqrt"` is the sum over the square root of the length.
  types: &reals {T: [floating, half]}
  args:
    x: LoDTensor[T[t, d], b]
    mode: enum(sum, mean, sqrt, max, first, last) = sum
    pad_value: float = 0
  output:
    out: T[b, d]
  parallel: &by_columns
    split: [d]
  kernel: |
    for s in prange(b):
        start, stop = span_of(x.offsets, s, t)
        start, stop = pooled_span(mode, start, stop)
        if stop <= start:
            for j in range(d):
                out[s, j] = pad_value
        elif mode == "max":
            for j in range(d):
                out[s, j] = max(x.values[p, j] for p in range(start, stop))
        else:
            share = share_of_each(mode, stop - start)
            for j in range(d):
                out[s, j] = sum(x.values[p, j] for p in range(start, stop)) * share
  backward:
    x: sequence_pool_grad(x, grad_out, mode)
  reference: |
    pool = {
        "sum": lambda rows: rows.sum(0),
        "mean": lambda rows: rows.mean(0),
        "sqrt": lambda rows: rows.sum(0) / np.sqrt(len(rows)),
        "max": lambda rows: rows.max(0),
        "first": lambda rows: rows[0],
        "last": lambda rows: rows[-1],
    }[mode]
    pieces = np.split(x.values, x.offsets)[1:-1]
    return np.reshape([pool(rows) if len(rows) else np.full(d, pad_value) for rows in pieces], (b, d))

- op: sequence_pool_grad
  doc: The gradient of `sequence_pool`. Of equal maxima, the first takes it all.
  types: *reals
  args:
    x: LoDTensor[T[t, d], b]
    grad_out: T[b, d]
    mode: enum(sum, mean, sqrt, max, first, last) = sum
  output: &gradient
    grad_x: LoDTensor[T[t, d], b]
  parallel:
    split: [d]
    linear: [grad_out]
  kernel: |
    for s in range(b):
        grad_x.offsets[s + 1] = x.offsets[s + 1]
        start, stop = span_of(x.offsets, s, t)
        start, stop = pooled_span(mode, start, stop)
        if mode != "max":
            share = share_of_each(mode, stop - start)
            for p in range(start, stop):
                for j in range(d):
                    grad_x.values[p, j] = grad_out[s, j] * share
        elif start < stop:
            for j in range(d):
                best, winner = x.values[start, j], start
                for p in range(start, stop):
                    if ranks_above(x.values[p, j], best):
                        best, winner = x.values[p, j], p
                grad_x.values[winner, j] = grad_out[s, j]
  reference: |
    values = np.zeros((t, d))
    for start, stop, grad in zip(x.offsets, x.offsets[1:], grad_out):
        if start < stop and mode in ("max", "first", "last"):
            chosen = {"max": start + x.values[start:stop].argmax(0), "first": start, "last": stop - 1}
            values[chosen[mode], np.arange(d)] = grad
        elif start < stop:
            values[start:stop] = grad / (stop - start) ** {"sum": 0, "sqrt": 0.5, "mean": 1}[mode]
    return type(x)(values, x.lod)

- function: column_softmax_terms
  doc: The softmax of a column of a sequence is `exp(value - top) * scale`.
  args: [values, start, stop, j]
  body: |
    top = max(values[p, j] for p in range(start, stop))
    return top, 1 / sum(exp(values[p, j] - top) for p in range(start, stop))

- op: sequence_softmax
  doc: The softmax over each sequence of `x`, column by column.
  types: *reals
  args:
    x: LoDTensor[T[t, d], b]
  output:
    out: LoDTensor[T[t, d], b]
  parallel: *by_columns
  kernel: |
    for s in range(b):
        out.offsets[s + 1] = x.offsets[s + 1]
        start, stop = span_of(x.offsets, s, t)
        if start < stop:
            for j in range(d):
                top, scale = column_softmax_terms(x.values, start, stop, j)
                for p in range(start, stop):
                    out.values[p, j] = exp(x.values[p, j] - top) * scale
  backward:
    x: sequence_softmax_grad(x, grad_out)
  reference: |
    pieces = np.split(x.values, x.offsets)
    pieces = [scipy.special.softmax(rows, axis=0) if rows.size else rows for rows in pieces]
    return type(x)(np.concatenate(pieces), x.lod)

- op: sequence_softmax_grad
  doc: The gradient of `sequence_softmax`. `grad_out` has the offsets of `x`.
  types: *reals
  args:
    x: LoDTensor[T[t, d], b]
    grad_out: LoDTensor[T[t, d], b]
  output: *gradient
  parallel:
    split: [d]
    linear: [grad_out]
  kernel: |
    for s in range(b + 1):
        if grad_out.offsets[s] != x.offsets[s]:
            raise ValueError(f"grad_out.offsets has {grad_out.offsets[s]} where x.offsets has {x.offsets[s]}")
    for s in range(b):
        grad_x.offsets[s + 1] = x.offsets[s + 1]
        start, stop = span_of(x.offsets, s, t)
        if start < stop:
            for j in range(d):
                top, scale = column_softmax_terms(x.values, start, stop, j)
                mean = scale * sum(exp(x.values[p, j] - top) * grad_out.values[p, j] for p in range(start, stop))
                for p in range(start, stop):
                    grad_x.values[p, j] = exp(x.values[p, j] - top) * scale * (grad_out.values[p, j] - mean)
  reference: |
    values = np.zeros((t, d))
    for start, stop in zip(x.offsets, x.offsets[1:]):
        if start < stop and d:
            p, grad = scipy.special.softmax(x.values[start:stop], axis=0), grad_out.values[start:stop]
            values[start:stop] = p * grad - p * (p * grad).sum(0)
    return type(x)(values, x.lod)
  samples:
    grad_out.offsets: x.offsets
