"""Trains a small transformer in MindSpore, and prints its losses and Jumar's launches as JSON.

Usage: mindspore_transformer.py DEVICE MODE:OPTIMIZER:LOSS:swapped|stock...
"""

import json
import sys

import mindspore
import numpy as np
from mindspore import Parameter, Tensor, nn, ops

import jumar

WORDS, WIDTH, HEADS, LENGTH, BATCH, STEPS = 19, 16, 2, 6, 4, 6
MODES = {"pynative": mindspore.PYNATIVE_MODE, "graph": mindspore.GRAPH_MODE}
# The gradient of a key's bias is only rounding error, which Adam magnifies unless eps is large.
OPTIMIZERS = {
    "Adam": lambda parameters: nn.Adam(parameters, 0.02, eps=1e-4),
    "AdamWeightDecay": lambda parameters: nn.AdamWeightDecay(
        parameters, 0.005, eps=1e-4, weight_decay=0.5
    ),
}


class CausalBlock(nn.Cell):
    """Attention as people write it by hand."""

    def __init__(self):
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm((WIDTH,)), nn.Dense(WIDTH, 3 * WIDTH)
        self.out = nn.SequentialCell(nn.Dense(WIDTH, WIDTH), nn.LayerNorm((WIDTH,)), nn.GELU())
        self.future = Tensor(np.triu(np.ones((LENGTH, LENGTH), bool), 1))

    def heads(self, x):
        return x.reshape(BATCH, LENGTH, HEADS, -1).transpose(0, 2, 1, 3)

    def construct(self, x):
        q, k, v = ops.split(self.qkv(self.norm(x)), WIDTH, -1)
        scores = ops.matmul(self.heads(q), self.heads(k).swapaxes(-1, -2)) / WIDTH**0.5
        weights = ops.softmax(scores.masked_fill(self.future, -1e9), -1)
        mixed = ops.matmul(weights, self.heads(v)).transpose(0, 2, 1, 3)
        return x + self.out(mixed.reshape(x.shape))


class Transformer(nn.Cell):
    def __init__(self, loss):
        super().__init__()
        self.words = nn.Embedding(WORDS, WIDTH)
        self.positions = Parameter(Tensor(np.zeros((2 * LENGTH, WIDTH), np.float32)))
        self.block = CausalBlock()
        self.encoder = nn.TransformerEncoderLayer(WIDTH, HEADS, 24, 0.0, "gelu", batch_first=True)
        self.head, self.loss = nn.Dense(WIDTH, WORDS), loss
        self.one_hot = ops.OneHot()
        self.cross_entropy, self.mse = nn.CrossEntropyLoss(), nn.MSELoss()

    def construct(self, tokens, padding, labels):
        x = self.block(self.words(tokens) + self.positions[:LENGTH])
        x = self.encoder(x, src_mask=self.block.future, src_key_padding_mask=padding)
        logits = self.head(x).reshape(-1, WORDS)
        if self.loss == "cross_entropy":
            return self.cross_entropy(logits, labels)
        wanted = self.one_hot(labels, WORDS, Tensor(1.0), Tensor(0.0))
        if self.loss == "mse":
            return self.mse(logits, wanted)
        return ops.square(logits - wanted).mean(-1).sum()


def train(mode, optimizer, loss, swap):
    mindspore.set_context(mode=MODES[mode])
    random = np.random.default_rng(0)
    model = Transformer(loss).set_train()
    for parameter in model.trainable_params():
        values = random.normal(float("gamma" in parameter.name), 0.3, parameter.shape)
        parameter.set_data(Tensor(values, mindspore.float32))
    tokens = random.integers(0, WORDS, (BATCH, LENGTH))
    padding = np.arange(LENGTH) >= random.integers(3, LENGTH + 1, (BATCH, 1))
    batch = Tensor(tokens), Tensor(padding), Tensor((tokens.ravel() + 1) % WORDS, mindspore.int32)
    if swap == "swapped":
        jumar.swap(model)
    step = nn.TrainOneStepCell(model, OPTIMIZERS[optimizer](model.trainable_params()))
    with jumar.record() as launches:
        losses = [float(step(*batch)) for _ in range(STEPS)]
    return {"losses": losses, "launches": [(launch.op, launch.backend) for launch in launches]}


if __name__ == "__main__":
    mindspore.set_device(sys.argv[1])
    print(json.dumps({run: train(*run.split(":")) for run in sys.argv[2:]}))
