"""The bodies of `label_regions` in images.yaml. The imports are for editors and linters."""

from numpy import int64, zeros


def find_root(parent, label):
    while parent[label] != label:
        parent[label] = parent[parent[label]]
        label = parent[label]
    return label


def label_regions(mask, labels, count, h, w):
    # A chequerboard needs the most provisional labels.
    parent = zeros((h * w + 1) // 2 + 1, int64)
    used = 0
    for i in range(h):
        for j in range(w):
            if not mask[i, j]:
                continue
            above = labels[i - 1, j] if i > 0 else 0
            left = labels[i, j - 1] if j > 0 else 0
            if above and left:
                above, left = find_root(parent, above), find_root(parent, left)
                labels[i, j] = min(above, left)
                parent[max(above, left)] = min(above, left)
            elif above or left:
                labels[i, j] = max(above, left)
            else:
                used += 1
                parent[used] = used
                labels[i, j] = used

    # A parent is lower than its children, so it has its final number before they ask for it.
    final = zeros(used + 1, int64)
    for label in range(1, used + 1):
        if parent[label] == label:
            count += 1
            final[label] = count
        else:
            final[label] = final[parent[label]]
    for i in range(h):
        for j in range(w):
            labels[i, j] = final[labels[i, j]]
