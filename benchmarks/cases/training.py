"""Embeddings, their gradients and the optimizers, beside torch's lowest entry points."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch import from_numpy as tensor
from torch.optim._functional import sparse_adam
from torch.optim.adagrad import _single_tensor_adagrad

from benchmarks.cases.case import Form, Subject
from benchmarks.inputs import Draw
from benchmarks.timing import Call
from opforge import SelectedRows

BAG = 10
LR, BETA1, BETA2, EPS, STEP = 0.01, 0.9, 0.999, 1e-8, 10
NO_PADDING, SUM = -1, 0

Calls = Iterator[Call]


class Batch:
    """A table of `size` elements, and as many ids as it has rows, so about a third are repeats."""

    def __init__(self, size: int) -> None:
        draw = Draw(size)
        width = min(size, 16 if size < 10**4 else 64)
        self.height = size // width
        self.weight = draw.normal((self.height, width))
        self.ids = draw.indices(self.height, self.height)
        self.grad = draw.normal(self.weight.shape)
        self.starts = np.arange(0, self.height, BAG)
        self.bag_grad = draw.normal((len(self.starts), width))

    def state(self, moments: int) -> list[np.ndarray]:
        """Parameters and moments for one side to update."""
        return [self.weight.copy(), *(np.ones_like(self.weight) for _ in range(moments))]

    def torch_state(self, moments: int) -> list[Tensor]:
        return [tensor(array) for array in self.state(moments)]

    def gradients(self, sparse: bool) -> tuple[object, Tensor]:
        """Ours and torch's. Neither has merged its repeated rows."""
        if not sparse:
            return self.grad, tensor(self.grad)
        rows, value = tensor(self.ids[None]), tensor(self.grad)
        theirs = torch.sparse_coo_tensor(rows, value, self.weight.shape, check_invariants=True)
        return SelectedRows(self.ids, self.grad, self.height), theirs


@dataclass(frozen=True)
class TrainingCase(Subject):
    calls: Callable[[Form, Batch], Calls]  # yields the call of our op, and then torch's forms


def aten(name: str) -> Form:
    """The operator without its wrappers in Python."""
    operator: Form = getattr(torch.ops.aten, name).default._op
    return operator


def merged(gradient: Form) -> Form:
    """Our sparse gradients list each row once. Until it coalesces, torch's is a view."""
    return lambda *arguments: gradient(*arguments).coalesce()


def scattered(weight: Tensor, ids: Tensor, grad: Tensor) -> Tensor:
    return torch.zeros_like(weight).index_add_(0, ids, grad)


def embedding(op: Form, batch: Batch) -> Calls:
    yield Call(op, [batch.weight, batch.ids])
    yield Call(torch.embedding, [tensor(batch.weight), tensor(batch.ids)])
    yield Call(torch.index_select, [tensor(batch.weight), 0, tensor(batch.ids)])


def embedding_grad(op: Form, batch: Batch, sparse: bool = False) -> Calls:
    yield Call(op, [batch.weight, batch.ids, batch.grad])
    arguments = [tensor(batch.grad), tensor(batch.ids), batch.height, NO_PADDING, False]
    if sparse:
        yield Call(merged(aten("embedding_sparse_backward")), arguments)
    else:
        yield Call(aten("embedding_dense_backward"), arguments)
        yield Call(scattered, [tensor(batch.weight), tensor(batch.ids), tensor(batch.grad)])


def embedding_bag(op: Form, batch: Batch) -> Calls:
    yield Call(op, [batch.weight, batch.ids, batch.starts, "sum"])
    lookup = [tensor(batch.weight), tensor(batch.ids)]
    yield Call(torch.embedding_bag, [*lookup, tensor(batch.starts)])
    bounds = tensor(np.append(batch.starts, len(batch.ids)))
    yield Call(torch._embedding_bag_forward_only, [*lookup, bounds, False, SUM, False, None, True])


def embedding_bag_grad(op: Form, batch: Batch, sparse: bool = False) -> Calls:
    yield Call(op, [batch.weight, batch.ids, batch.starts, batch.bag_grad, "sum"])
    grad, ids, starts = tensor(batch.bag_grad), tensor(batch.ids), tensor(batch.starts)
    # torch is handed, for nothing, what a forward pass could have saved.
    bag_of_id = torch.arange(len(ids)) // BAG
    sizes = bag_of_id.bincount()
    options = [batch.height, False, SUM, None]
    if sparse:
        backward = merged(aten("_embedding_bag_sparse_backward"))
        yield Call(backward, [grad, ids, starts, bag_of_id, sizes, *options])
    else:
        backward = aten("_embedding_bag_dense_backward")
        yield Call(backward, [grad, ids, bag_of_id, sizes, torch.zeros_like(sizes), *options])


def sgd(op: Form, batch: Batch, sparse: bool = False) -> Calls:
    our_grad, grad = batch.gradients(sparse)
    ours = batch.state(0)
    yield Call(op, [*ours, our_grad, LR], updates=ours)
    state = batch.torch_state(0)
    yield Call(Tensor.add_, [*state, grad], {"alpha": -LR}, updates=state)
    if not sparse:
        state = batch.torch_state(0)
        options = {"lr": LR, "weight_decay": 0.0, "momentum": 0.0, "dampening": 0.0}
        options |= {"nesterov": False, "maximize": False, "is_first_step": False}
        yield Call(torch._fused_sgd_, [state, [grad], []], options, updates=state)


def adagrad(op: Form, batch: Batch, sparse: bool = False) -> Calls:
    our_grad, grad = batch.gradients(sparse)
    ours = batch.state(1)
    yield Call(op, [ours[0], our_grad, ours[1], LR, EPS], updates=ours)
    param, squares = state = batch.torch_state(1)
    lists = [[param], [grad], [squares], [torch.tensor(float(STEP))]]
    options = {"lr": LR, "eps": EPS, "lr_decay": 0.0, "weight_decay": 0.0, "maximize": False}
    if sparse:
        options |= {"has_sparse_grad": True, "differentiable": False, "has_complex": False}
        yield Call(_single_tensor_adagrad, [*lists, None, None], options, updates=state)
    else:
        yield Call(torch._fused_adagrad_, lists, options, updates=state)


def adam(op: Form, batch: Batch, sparse: bool = False) -> Calls:
    our_grad, grad = batch.gradients(sparse)
    ours = batch.state(2)
    yield Call(op, [ours[0], our_grad, *ours[1:], STEP, LR, BETA1, BETA2, EPS], updates=ours)
    param, mean, square = state = batch.torch_state(2)
    lists = [[param], [grad], [mean], [square]]
    options = {"lr": LR, "beta1": BETA1, "beta2": BETA2, "eps": EPS, "maximize": False}
    if sparse:
        yield Call(sparse_adam, [*lists, [STEP]], options, updates=state)
    else:
        options |= {"weight_decay": 0.0, "amsgrad": False}
        steps = [torch.tensor(float(STEP))]
        yield Call(torch._fused_adam_, [*lists, [], steps], options, updates=state)


CASES = (
    TrainingCase("embedding", embedding),
    TrainingCase("embedding_grad", embedding_grad),
    TrainingCase("embedding_sparse_grad", partial(embedding_grad, sparse=True)),
    TrainingCase("embedding_bag", embedding_bag),
    TrainingCase("embedding_bag_grad", embedding_bag_grad),
    TrainingCase("embedding_bag_sparse_grad", partial(embedding_bag_grad, sparse=True)),
    TrainingCase("sgd", sgd, variant="dense"),
    TrainingCase("sgd", partial(sgd, sparse=True), variant="sparse"),
    TrainingCase("adagrad", adagrad, variant="dense"),
    TrainingCase("adagrad", partial(adagrad, sparse=True), variant="sparse"),
    TrainingCase("adam", adam, variant="dense"),
    TrainingCase("adam", partial(adam, sparse=True), variant="sparse"),
)
