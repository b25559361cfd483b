"""Softmax regression and k-means. With `import numpy as np`, it prints the same."""

import jumar.numpy as np

CLASSES, POINTS, FEATURES = 3, 200, 8

rng = np.random.default_rng(0)
centres = rng.normal(0, 1.2, (CLASSES, FEATURES))
x = np.concatenate([centre + rng.normal(0, 1, (POINTS, FEATURES)) for centre in centres])
x = (x - x.mean(axis=0)) / x.std(axis=0)
labels = np.concatenate([np.full(POINTS, k) for k in range(CLASSES)])
targets = labels[:, None] == np.arange(CLASSES)

weight, bias = np.zeros((FEATURES, CLASSES)), np.zeros(CLASSES)
for step in range(31):
    logits = x @ weight + bias
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities = powers / powers.sum(axis=1, keepdims=True)
    error = (probabilities - targets) / len(x)
    weight -= x.T @ error
    bias -= error.sum(axis=0)
    if step % 10 == 0:
        loss = -np.where(targets, np.log(probabilities), 0).sum() / len(x)
        accuracy = (logits.argmax(axis=1) == labels).mean()
        print(f"softmax regression, step {step}: loss {loss:.3f}, accuracy {accuracy:.3f}")

means = x[::POINTS].copy()
for _ in range(10):
    distances = ((x[:, None] - means) ** 2).sum(axis=2)
    members = (distances.argmin(axis=1)[:, None] == np.arange(CLASSES)).astype(np.float32)
    means = members.T @ x / np.maximum(members.sum(axis=0), 1)[:, None]
sizes = members.sum(axis=0).astype(np.int32).tolist()
print(f"k-means: clusters of {sizes}, mean squared distance {distances.min(axis=1).mean():.3f}")
