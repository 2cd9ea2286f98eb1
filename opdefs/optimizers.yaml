- function: decayed
  args: [grad, param, weight_decay]
  body: return grad + weight_decay * param if weight_decay != 0 else grad

- op: sgd
  overload: dense
  doc: |
    One step of gradient descent, in place: `param -= lr * grad`.

    A `SelectedRows` gradient updates only its rows.
  types: {T: [floating, half]}
  args:
    param: inout T[...]
    grad: T[...]
    lr: float
  infer_meta: &sgd_limits
    require: [lr >= 0]
  kernel: param -= lr * grad
  reference: param - lr * grad
  samples: &sgd_samples
    lr: rng.uniform(0, 1)

# The sparse overloads round each merged row to `T`, as it would be in a merged gradient.
- op: sgd
  overload: sparse
  types: &with_state
    T: [floating, half]
    A: {of: T, half: float32}
  args:
    param: inout T[h, d]
    grad: SelectedRows[T[k, d], h]
    lr: float
  infer_meta: *sgd_limits
  parallel: &by_rows_or_columns
    split: [h, d]
  kernel: |
    order, starts, groups = group_equal(grad.rows)
    total = zeros(d, A)
    for g in range(groups):
        row = grad.rows[order[starts[g]]]
        add_up_group(grad.value, order, starts[g], starts[g + 1], total)
        for j in range(d):
            param[row, j] -= lr * T(total[j])
  reference: param - lr * grad.to_dense().astype(T).astype(param.dtype)
  samples: *sgd_samples

- function: adagrad_step
  args: [param, grad, state_sum, rate, eps]
  body: |
    state_sum += grad * grad
    return param - rate * grad / (sqrt(state_sum) + eps), state_sum

- op: adagrad
  overload: dense
  doc: |
    One step of Adagrad, in place. `state_sum` starts at zero, and `step` counts from 1.

    A `SelectedRows` gradient updates only its rows, and takes no `weight_decay`.
  types: *with_state
  args:
    param: inout T[...]
    grad: T[...]
    state_sum: inout A[...]
    lr: float = 1e-2
    eps: float = 1e-10
    lr_decay: float = 0
    step: int = 1
    weight_decay: float = 0
  infer_meta:
    require: [lr >= 0, eps >= 0, lr_decay >= 0, step >= 1, weight_decay >= 0]
  kernel: |
    rate = lr / (1 + (step - 1) * lr_decay)
    param, state_sum = adagrad_step(param, decayed(grad, param, weight_decay), state_sum, rate, eps)
  reference: |
    g = grad + weight_decay * param
    squares = state_sum + g**2
    return param - lr / (1 + (step - 1) * lr_decay) * g / (np.sqrt(squares) + eps), squares
  samples:
    <<: &adagrad_samples
      state_sum: rng.uniform(0.1, 4, shape)
      lr: rng.uniform(0, 1)
      eps: rng.choice([1e-10, 0.1])
      lr_decay: rng.choice([0, 0.1])
      step: rng.integers(1, 20)
    weight_decay: rng.choice([0, 0.1])

- op: adagrad
  overload: sparse
  types: *with_state
  args:
    param: inout T[h, d]
    grad: SelectedRows[T[k, d], h]
    state_sum: inout A[h, d]
    lr: float = 1e-2
    eps: float = 1e-10
    lr_decay: float = 0
    step: int = 1
  infer_meta:
    require: [lr >= 0, eps >= 0, lr_decay >= 0, step >= 1]
  parallel: *by_rows_or_columns
  kernel: |
    rate = lr / (1 + (step - 1) * lr_decay)
    order, starts, groups = group_equal(grad.rows)
    total = zeros(d, A)
    for g in range(groups):
        row = grad.rows[order[starts[g]]]
        add_up_group(grad.value, order, starts[g], starts[g + 1], total)
        for j in range(d):
            param[row, j], state_sum[row, j] = adagrad_step(
                param[row, j], T(total[j]), state_sum[row, j], rate, eps
            )
  reference: |
    g = grad.to_dense().astype(T).astype(param.dtype)
    squares = state_sum + g**2
    return param - lr / (1 + (step - 1) * lr_decay) * g / (np.sqrt(squares) + eps), squares
  samples: *adagrad_samples

- function: adam_moments
  args: [grad, exp_avg, exp_avg_sq, beta1, beta2]
  body: return beta1 * exp_avg + (1 - beta1) * grad, beta2 * exp_avg_sq + (1 - beta2) * grad * grad

- op: adam
  overload: dense
  doc: |
    One step of Adam, in place. `exp_avg` and `exp_avg_sq` start at zero, and `step` counts from 1.

    A `SelectedRows` gradient updates only its rows, moments included, and takes no `weight_decay`.
  types: *with_state
  args:
    param: inout T[...]
    grad: T[...]
    exp_avg: inout A[...]
    exp_avg_sq: inout A[...]
    step: int
    lr: float = 1e-3
    beta1: float = 0.9
    beta2: float = 0.999
    eps: float = 1e-8
    weight_decay: float = 0
  infer_meta:
    require: [step >= 1, lr >= 0, 0 <= beta1 < 1, 0 <= beta2 < 1, eps >= 0, weight_decay >= 0]
  kernel: |
    rate, correction = lr / (1 - beta1**step), 1 / sqrt(1 - beta2**step)
    exp_avg, exp_avg_sq = adam_moments(decayed(grad, param, weight_decay), exp_avg, exp_avg_sq, beta1, beta2)
    param -= rate * exp_avg / (sqrt(exp_avg_sq) * correction + eps)
  reference: |
    g = grad + weight_decay * param
    mean = exp_avg + (1 - beta1) * (g - exp_avg)
    square = exp_avg_sq + (1 - beta2) * (g**2 - exp_avg_sq)
    change = mean / (1 - beta1**step) / (np.sqrt(square / (1 - beta2**step)) + eps)
    return param - lr * change, mean, square
  samples:
    <<: &adam_samples
      exp_avg_sq: rng.uniform(0.1, 4, shape)
      step: rng.integers(1, 20)
      lr: rng.uniform(0, 1)
      beta1: rng.choice([0, 0.5, 0.9])
      beta2: rng.choice([0.5, 0.999])
      eps: rng.choice([1e-8, 0.1])
    weight_decay: rng.choice([0, 0.1])

- op: adam
  overload: sparse
  types: *with_state
  args:
    param: inout T[h, d]
    grad: SelectedRows[T[k, d], h]
    exp_avg: inout A[h, d]
    exp_avg_sq: inout A[h, d]
    step: int
    lr: float = 1e-3
    beta1: float = 0.9
    beta2: float = 0.999
    eps: float = 1e-8
  infer_meta:
    require: [step >= 1, lr >= 0, 0 <= beta1 < 1, 0 <= beta2 < 1, eps >= 0]
  parallel: *by_rows_or_columns
  kernel: |
    # As in torch's SparseAdam, `eps` is added before the correction for bias.
    rate = lr * sqrt(1 - beta2**step) / (1 - beta1**step)
    order, starts, groups = group_equal(grad.rows)
    total = zeros(d, A)
    for g in range(groups):
        row = grad.rows[order[starts[g]]]
        add_up_group(grad.value, order, starts[g], starts[g + 1], total)
        for j in range(d):
            mean, square = adam_moments(T(total[j]), exp_avg[row, j], exp_avg_sq[row, j], beta1, beta2)
            exp_avg[row, j], exp_avg_sq[row, j] = mean, square
            param[row, j] -= rate * mean / (sqrt(square) + eps)
  reference: |
    g = grad.to_dense().astype(T).astype(param.dtype)
    listed = np.isin(np.arange(h), grad.rows)[:, None]
    mean = exp_avg + listed * (1 - beta1) * (g - exp_avg)
    square = exp_avg_sq + listed * (1 - beta2) * (g**2 - exp_avg_sq)
    change = mean / (1 - beta1**step) * np.sqrt(1 - beta2**step) / (np.sqrt(square) + eps)
    return param - listed * lr * change, mean, square
  samples: *adam_samples
