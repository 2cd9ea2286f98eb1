- op: moving_median
  doc: The median of each run of `width` neighbours; NaN for a run that holds one.
  types: {T: floating}
  args:
    x: T[..., n]
    width: int = 3
  output:
    y: T[..., m]
  infer_meta:
    let: {m: n - width + 1}
    require: [1 <= width <= n]
  kernel: |
    window = zeros(width, T)
    for j in range(width):
        window[j] = x[j]
    sort(window)
    for i in range(m):
        if i > 0:
            replace_in_order(window, x[i - 1], x[i + width - 1])
        middle = (window[(width - 1) // 2] + window[width // 2]) / 2
        y[i] = nan if isnan(window[width - 1]) else middle
  reference: np.median(np.lib.stride_tricks.sliding_window_view(x, width, axis=-1), axis=-1)
  samples:
    x: np.where(rng.random(shape) < 0.03, np.nan, rng.integers(-20, 20, shape) / 4)

- function: replace_in_order
  doc: Put `new` in the place of `old` in a sorted vector, and keep it sorted.
  args: [values, old, new]
  body: |
    at = 0
    while sorts_before(values[at], old):
        at += 1
    while at > 0 and sorts_before(new, values[at - 1]):
        values[at] = values[at - 1]
        at -= 1
    while at < len(values) - 1 and sorts_before(values[at + 1], new):
        values[at] = values[at + 1]
        at += 1
    values[at] = new

- function: sorts_before
  doc: The order of `sort`, which puts NaN last.
  args: [a, b]
  body: return a < b or (isnan(b) and not isnan(a))

- op: iir_filter
  doc: |
    Filter `x`, starting from rest, with the transfer function whose numerator is `b` and whose
    denominator is `a`. Pad the shorter of the two with zeros.
  types: {T: floating}
  args:
    b: T[taps]
    a: T[taps]
    x: T[..., n]
  output:
    y: T[..., n]
  infer_meta:
    require: [taps >= 1]
  kernel: |
    if a[0] == 0:
        raise ValueError("a[0] must not be zero")
    gain = 1 / a[0]
    # Transposed direct form II. The last delay stays zero.
    delay = zeros(taps, T)
    for i in range(n):
        result = (b[0] * x[i] + delay[0]) * gain
        for k in range(1, taps):
            delay[k - 1] = delay[k] + b[k] * x[i] - a[k] * result
        y[i] = result
  reference: scipy.signal.lfilter(b, a, x) if x.size else x
  samples:
    # The filter is stable, since a[0] outweighs the rest.
    a: np.append(rng.uniform(1, 2), rng.uniform(-0.9, 0.9, taps - 1) / taps)

- op: interpolate
  doc: |
    The broken line through the points (`knots`, `values`) at `x`, level beyond both ends.
    `knots` must increase.
  types: {T: floating}
  args:
    x: T[...]
    knots: T[n]
    values: T[n]
  output:
    y: T[...]
  infer_meta:
    require: [n >= 1]
  kernel: |
    if x <= knots[0]:
        y = values[0]
    elif x >= knots[n - 1]:
        y = values[n - 1]
    else:
        low, high = 0, n - 1
        while high - low > 1:
            middle = (low + high) // 2
            if knots[middle] <= x:
                low = middle
            else:
                high = middle
        share = (x - knots[low]) / (knots[high] - knots[low])
        y = values[low] + share * (values[high] - values[low])
  reference: np.interp(x, knots, values)
  samples:
    x: rng.uniform(-3, 3, shape)
    knots: 4 * (np.arange(n) + rng.uniform(0, 0.5, n)) / n - 2

- op: viterbi
  doc: |
    The likeliest states of a hidden Markov model, and their log-probability. All arguments are
    log-probabilities: `emission[t, j]` of observation `t` in state `j`, and `transition[i, j]` of
    a move from `i` to `j`. A tie goes to the lower state.
  types: {T: floating}
  args:
    start: T[states]
    transition: T[states, states]
    emission: T[..., steps, states]
  output:
    path: int64[..., steps]
    score: T[...]
  infer_meta:
    require: [steps >= 1, states >= 1]
  kernel: |
    came_from = zeros((steps, states), int32)
    old, new = zeros(states, T), zeros(states, T)
    for j in range(states):
        old[j] = start[j] + emission[0, j]
    for t in range(1, steps):
        for j in range(states):
            best, origin = old[0] + transition[0, j], 0
            for i in range(1, states):
                if old[i] + transition[i, j] > best:
                    best, origin = old[i] + transition[i, j], i
            new[j] = best + emission[t, j]
            came_from[t, j] = origin
        old, new = new, old
    state = 0
    for j in range(1, states):
        if old[j] > old[state]:
            state = j
    score = old[state]
    for t in range(steps - 1, -1, -1):
        path[t] = state
        state = came_from[t, state]
  reference: |
    scores = [start + emission[..., 0, :]]
    for t in range(1, steps):
        scores.append((scores[-1][..., None] + transition).max(-2) + emission[..., t, :])
    backwards = [scores[-1].argmax(-1)]
    for earlier in scores[-2::-1]:
        backwards.append((earlier + transition.T[backwards[-1]]).argmax(-1))
    return np.stack(backwards[::-1], axis=-1), scores[-1].max(-1)
  samples:
    # Sums of sixteenths are exact, so rounding never chooses the path.
    start: &log_probabilities rng.integers(-64, 0, shape) / 16
    transition: *log_probabilities
    emission: *log_probabilities
