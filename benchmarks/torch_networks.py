"""The three networks in PyTorch: the peer for speed, and the reference for correctness."""

import math

import numpy as np
import torch
from torch import Tensor, nn


def _block(inputs: int, outputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(size, stride=1, padding=size // 2),
    )


def _attend(maps: Tensor, prior: Tensor) -> Tensor:
    fused = maps.mean(1).sigmoid() + maps.amax(1).sigmoid() + prior
    return maps * fused.flatten(1).softmax(1).view_as(fused)[:, None]


class AttnCnn(nn.Module):
    """Table 3. Takes windows `[batch, d, sensors]` and a prior `[batch, 1 or d, sensors]`."""

    def __init__(
        self,
        window: int,
        sensors: int,
        classes: int,
        widths: tuple[int, ...] = (3, 5, 10),
        dropout: float = 0.75,
    ) -> None:
        super().__init__()
        self.block_1 = _block(1, widths[0], 7)
        self.block_2 = _block(widths[0], widths[1], 3)
        self.block_3 = _block(widths[1], widths[2], 3)
        self.block_4 = _block(widths[2], 1, 3)
        self.head = nn.Sequential(
            nn.Flatten(), nn.Dropout(dropout), nn.Linear(window * sensors, classes)
        )

    def forward(self, windows: Tensor, prior: Tensor) -> Tensor:
        maps = _attend(self.block_2(self.block_1(windows[:, None])), prior)
        return self.head(self.block_4(_attend(self.block_3(maps), prior)))


def _activated(channels: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]


class LgCnn(nn.Module):
    """LG-CNN's model 2. Takes windows `[batch, window, sensors]`."""

    def __init__(
        self, window: int, sensors: int, classes: int, widths: tuple[int, ...] = (32, 64, 300)
    ) -> None:
        super().__init__()
        stem, strided, hidden = widths
        self.local = nn.Sequential(
            nn.Conv2d(1, stem, 3, padding=1), *_activated(stem), nn.Conv2d(stem, stem // 2, 1)
        )
        self.tall = nn.Conv2d(1, stem, (window, 1))
        self.fat = nn.Conv2d(1, stem, (1, sensors))
        self.squeeze = nn.Sequential(*_activated(stem), nn.Conv2d(stem, stem // 2, 1))
        # Keras's "same" padding, which puts the odd row or column last.
        missing_rows, missing_columns = (-math.ceil(size / 2) % 3 for size in (window, sensors))
        self.reduce = nn.Sequential(
            nn.MaxPool2d(2, ceil_mode=True),
            nn.ZeroPad2d((*_halves(missing_columns), *_halves(missing_rows))),
            nn.Conv2d(stem, strided, 3, stride=3),
            *_activated(strided),
        )
        features = math.ceil(window / 6) * math.ceil(sensors / 6) * strided
        self.head = nn.Sequential(
            nn.Linear(features, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, classes)
        )

    def forward(self, windows: Tensor) -> Tensor:
        image = windows[:, None]
        branches = [self.local(image), self.squeeze(self.fat(image) * self.tall(image))]
        maps = self.reduce(torch.cat(branches, dim=1))
        return self.head(maps.permute(0, 2, 3, 1).flatten(1))


class StreamHeads(nn.Module):
    """What stream_cnn trains. Takes a row of `activity` then `trend`, `[batch, 1, features]`."""

    def __init__(self, weights: list[np.ndarray], sensors: int) -> None:
        """`weights` are those of `build_heads`, which give the sizes too."""
        super().__init__()
        self.sensors = sensors
        self.weights = nn.ParameterList(map(torch.tensor, weights))

    def forward(self, rows: Tensor) -> Tensor:
        own, rivals, bias, out, gain, offset, *others = self.weights
        from_activity, from_trend, sensor_bias, sensor_out, sensor_offset, *step = others
        activity, trend = rows[:, 0].split([len(from_activity), len(from_trend)], dim=1)
        members, classes = gain.shape

        views = trend[:, :-1].unflatten(1, (-1, classes))
        context = torch.cat([views.amax(2), trend[:, -1:]], dim=1)
        hidden = (views.mT @ own + (context @ rivals)[:, None] + bias).relu()
        by_class = 3 * (hidden * out[:, 0]).unflatten(2, (members, -1)).sum(3).mT * gain + offset

        hidden = (activity @ from_activity + trend @ from_trend + sensor_bias).relu()
        each = hidden.unflatten(1, (members, -1)), sensor_out.view(members, -1, classes)
        by_sensor = torch.einsum("bmu,muc->bmc", *each) + sensor_offset

        steps = activity.unflatten(1, (-1, 3, self.sensors))[:, :, 2].flatten(1)
        by_step = 0.2 * (steps @ step[0]).unflatten(1, (members, classes)) + step[1]
        return (by_class + by_sensor + by_step).mean(1)


def _halves(total: int) -> tuple[int, int]:
    return total // 2, total - total // 2


def in_torch_layout(weight: np.ndarray) -> Tensor:
    """A Keras kernel, or its gradient, with its axes in PyTorch's order."""
    return torch.tensor(weight.transpose(3, 2, 0, 1) if weight.ndim == 4 else weight.T)
