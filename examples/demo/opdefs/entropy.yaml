- op: entropy
  doc: The entropy, in nats, of the softmax of `logits / temperature` along the last axis.
  types: {T: floating}
  args:
    logits: T[..., n]
    temperature: float = 1
  output:
    nats: T[...]
  infer_meta:
    require: [n > 0, temperature > 0]
  kernel: |
    peak = max(logits[i] for i in range(n))
    scale = 1 / temperature
    total = T(0)
    moment = T(0)
    for i in range(n):
        z = (logits[i] - peak) * scale
        weight = exp(z)
        total += weight
        moment += weight * z
    nats = log(total) - moment / total
  reference: |
    z = logits / temperature
    log_p = z - np.logaddexp.reduce(z, axis=-1, keepdims=True)
    return -(np.exp(log_p) * log_p).sum(axis=-1)
