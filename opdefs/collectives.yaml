- op: c_allreduce_sum
  doc: |
    The sum of every rank's `x`. `group=None` is the world of the calling rank.

    With `use_model_parallel`, all ranks go on to compute one and the same loss, so the gradient
    passes through as it is. Otherwise each has a loss of its own, and the gradients are summed.
  types: &numbers {T: [floating, half, integer, complex]}
  args:
    x: T[...]
    group: Group = None
    use_model_parallel: bool = False
  output: &same
    out: T[...]
  python: |
    from opforge.dist import world
    return (group or world()).allreduce(x)
  backward:
    x: grad_out if use_model_parallel else c_allreduce_sum(grad_out, group)
  reference: x

- op: c_identity
  doc: A copy of `x`, whose gradient is summed over the ranks. It opens a model-parallel region.
  types: *numbers
  args: &on_a_group
    x: T[...]
    group: Group = None
  output: *same
  python: x
  backward:
    x: c_allreduce_sum(grad_out, group)
  reference: x

- op: c_split
  doc: This rank's block of the last axis of `x`, cut as by `numpy.array_split`.
  types: *numbers
  args: *on_a_group
  output: &sized_by_the_group
    out: Any
  python: |
    from opforge.dist import world
    group = group or world()
    if x.ndim == 0:
        raise ValueError("c_split: x needs at least 1 dimension")
    return np.array_split(x, group.size, axis=-1)[group.rank].copy()
  backward:
    x: c_concat(grad_out, group)
  reference: x[..., :]

- op: c_concat
  doc: Every rank's `x`, joined along the last axis, on which their lengths may differ.
  types: *numbers
  args: *on_a_group
  output: *sized_by_the_group
  python: |
    from opforge.dist import world
    return (group or world()).allgather(x, axis=-1)
  backward:
    x: c_concat_grad(x, grad_out, group)
  reference: x[..., :]

- op: c_concat_grad
  doc: The gradient of `c_concat`, which is the block of `grad_out` that this rank's `x` went to.
  types: {T: [floating, half, complex]}
  args:
    x: T[...]
    grad_out: Any
    group: Group = None
  output:
    grad_x: T[...]
  python: |
    from opforge.dist import world
    group = group or world()
    bounds = np.cumsum([0, *group.allgather(np.array(x.shape[-1:], int))])
    grad_out, joined = np.asarray(grad_out), (*x.shape[:-1], int(bounds[-1]))
    if grad_out.shape != joined:
        raise ValueError(f"c_concat_grad: grad_out has the shape {grad_out.shape}, but must have {joined}")
    return grad_out[..., bounds[group.rank] : bounds[group.rank + 1]].astype(T, casting="same_kind")
  reference: grad_out[..., :].astype(T)
  samples:
    grad_out: rng.normal(size=x.shape)

- op: c_local_label
  doc: |
    Which of this rank's classes each `label` is; -1 for another rank's, and for `ignore_index`.

    Each rank has a block of the classes in `logits`, and all have the same `label`.
  types: {T: [floating, half]}
  args: &classes_in_blocks
    logits: T[..., classes]
    label: int64[...]
    ignore_index: int = -100
    group: Group = None
  output:
    local: int64[...]
  python: |
    from zlib import crc32
    from opforge.dist import world
    group = group or world()
    group.agree(f"labels with the checksum {crc32(label.tobytes())} and {ignore_index=}")
    bounds = np.cumsum([0, *group.allgather([classes])])
    counted = label != ignore_index
    for wrong in label[counted & ((label < 0) | (label >= bounds[-1]))][:1]:
        raise IndexError(f"label {wrong} is not one of the {bounds[-1]} classes of the ranks' logits")
    local = label - bounds[group.rank]
    held = counted & (local >= 0) & (local < classes)
    return np.where(held, local, np.full(logits.shape[:-1], -1))
  reference: np.where(label == ignore_index, -1, label) + np.zeros(logits.shape[:-1], int)
  samples: &labels
    label: np.where(rng.random(shape) < 0.2, ignore_index, rng.integers(0, classes, shape))

- op: c_softmax_with_cross_entropy
  doc: |
    `softmax` and `cross_entropy` of logits whose classes are in blocks, one on each rank.

    `label` counts over all the classes, and is the same on every rank. Each rank gets its own block
    of `softmax`, and the whole `loss`, which is 0 where `label` is `ignore_index`.
  types: &reals {T: [floating, half]}
  args: *classes_in_blocks
  output:
    softmax: T[..., classes]
    loss: T[...]
  python: |
    from opforge.dist import world
    group = group or world()
    local = c_local_label(logits, label, ignore_index, group)
    wide = np.promote_types(T, np.float32)
    logits = np.broadcast_to(logits.astype(wide, copy=False), (*local.shape, classes))
    top = group.allreduce(logits.max(-1, initial=-np.inf), "max")
    shifted = subtract(logits, top[..., None])
    chosen, held = np.zeros(local.shape, wide), local >= 0
    chosen[held] = shifted[held, local[held]]
    weights = exp(shifted, out=shifted)
    total, chosen = group.allreduce(np.stack([sum(weights), chosen]))
    softmax = divide(weights, total[..., None], out=weights).astype(T, copy=False)
    loss = where(label == ignore_index, 0, subtract(log(total), chosen)).astype(T, copy=False)
  backward:
    logits: c_softmax_with_cross_entropy_grad(softmax, label, grad_softmax, grad_loss, ignore_index, group)
  reference: |
    is_label = label[..., None] == np.arange(classes)
    log_p = scipy.special.log_softmax(logits, axis=-1) + np.zeros(is_label.shape)
    return np.exp(log_p), np.where(label == ignore_index, 0, -(log_p * is_label).sum(-1))
  samples: *labels

- op: c_softmax_with_cross_entropy_grad
  doc: The gradient of `c_softmax_with_cross_entropy` for this rank's block of the logits.
  types: *reals
  args:
    softmax: T[..., classes]
    label: int64[...]
    grad_softmax: T[..., classes]
    grad_loss: T[...]
    ignore_index: int = -100
    group: Group = None
  output:
    grad_logits: T[..., classes]
  python: |
    from opforge.dist import world
    group = group or world()
    wide = np.promote_types(T, np.float32)
    softmax, grad_softmax = softmax.astype(wide, copy=False), grad_softmax.astype(wide, copy=False)
    scale = where(label == ignore_index, 0, grad_loss.astype(wide))
    mean = group.allreduce(np.vecdot(softmax, grad_softmax))
    grad = add(grad_softmax, subtract(scale, mean)[..., None])
    multiply(grad, softmax, out=grad)
    local = c_local_label(grad, label, ignore_index, group)
    held = local >= 0
    grad[held, local[held]] -= np.broadcast_to(scale, local.shape)[held]
    return grad.astype(T, copy=False)
  reference: |
    error = (softmax - (label[..., None] == np.arange(classes))) * grad_loss[..., None]
    through_softmax = softmax * grad_softmax - softmax * (softmax * grad_softmax).sum(-1, keepdims=True)
    return np.where((label == ignore_index)[..., None], 0, error) + through_softmax
  samples: *labels
