"""Seconds for each example that PyTorch takes to train one of svpipe's networks, on one thread, at svpipe's batch size."""

import sys
import time

import torch
from torch import Tensor, nn


class DefaultNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.reads = nn.Sequential(nn.Linear(23, 24), nn.ReLU(), nn.Linear(24, 24), nn.ReLU())
        self.head = nn.Sequential(nn.Linear(259, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 24))

    def forward(self, features: Tensor, reads: Tensor, weights: Tensor) -> Tensor:
        return self.head(torch.cat([features, (weights @ self.reads(reads)).flatten(1)], 1))


def make_convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            make_convolution(inputs, outputs, 3, outputs // inputs), nn.ReLU(), make_convolution(outputs, outputs, 3, 1)
        )
        self.skip = nn.Identity() if inputs == outputs else make_convolution(inputs, outputs, 1, 2)

    def forward(self, feature_maps: Tensor) -> Tensor:
        return (self.branch(feature_maps) + self.skip(feature_maps)).relu()


def build_network(method: str) -> tuple[nn.Module, int, list[tuple[int, ...]]]:
    """Returns the network, its batch size, and the shapes of its inputs."""
    if method == "default":
        return DefaultNetwork(), 256, [(211,), (20, 23), (2, 20)]
    if method == "cnnlsv":
        layers = [layer for _ in range(3) for layer in (nn.Conv2d(3, 3, 3, 1, 1), nn.MaxPool2d(2), nn.ReLU())]
        head = [nn.Flatten(), nn.Linear(900, 128), nn.ReLU(), nn.Dropout(), nn.Linear(128, 1)]
        return nn.Sequential(*layers, *head), 64, [(3, 100, 200)]
    widths = [20, 20, 20, 40, 40, 80, 80, 160, 160]
    stem = [make_convolution(1, 20, 7, 2), nn.MaxPool2d(3, 2, 1), nn.ReLU()]
    blocks = map(ResidualBlock, widths, widths[1:])
    return nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(160, 3)), 32, [(1, 224, 224)]


def main() -> None:
    torch.set_num_threads(1)
    model, batch_size, shapes = build_network(sys.argv[1])
    optimiser, inputs = torch.optim.AdamW(model.parameters()), [torch.rand(batch_size, *shape) for shape in shapes]
    times: list[float] = []
    while len(times) < 4 or sum(times) < 3:
        start = time.process_time()
        optimiser.zero_grad()
        nn.functional.logsigmoid(model(*inputs)).mean().backward()
        optimiser.step()
        times.append(time.process_time() - start)
    print(sum(times[1:]) / len(times[1:]) / batch_size)


if __name__ == "__main__":
    main()
