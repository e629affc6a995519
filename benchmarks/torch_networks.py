"""The papers' networks in PyTorch: the peer for speed, and the reference for correctness."""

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
