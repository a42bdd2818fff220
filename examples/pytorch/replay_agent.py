"""A DQN agent learns to walk to a goal, from prioritised three-step returns.

python replay_agent.py

On a GPU its whole step is one captured graph: acting, the environments, the buffer and learning.
"""

from __future__ import annotations

import argparse
import copy
from collections.abc import Callable

import kzoo.torch
import torch
from torch import Tensor, nn

STRIDE, GOAL_RADIUS, TIME_LIMIT, EXPLORATION = 0.1, 0.15, 40, 0.2


class Walkers:
    """Each starts somewhere in a square, and pays 1 for each move until it is near the middle."""

    def __init__(self, count: int, device: str) -> None:
        self.places = torch.rand(count, 2, device=device) * 2 - 1
        self.ages = torch.zeros(count, device=device)
        self.moves = STRIDE * torch.tensor([[1, 0], [-1, 0], [0, 1], [0, -1]], device=device)

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """It changes its tensors in place, as a graph needs."""
        reached = (self.places + self.moves[actions]).clamp(-1, 1)
        arrived, late = reached.norm(dim=1) < GOAL_RADIUS, self.ages + 1 >= TIME_LIMIT
        ended = arrived | late
        self.places.copy_(torch.where(ended[:, None], torch.rand_like(reached) * 2 - 1, reached))
        self.ages.add_(1).masked_fill_(ended, 0)
        return -torch.ones_like(self.ages), reached, arrived, late


class Agent:
    def __init__(self, envs: int, device: str) -> None:
        self.walkers = Walkers(envs, device)
        layers = nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 4)
        self.values = nn.Sequential(*layers).to(device)
        self.target = copy.deepcopy(self.values).requires_grad_(False)
        self.optimizer = torch.optim.Adam(
            self.values.parameters(), 3e-3, capturable=device.startswith("cuda")
        )
        self.buffer = kzoo.torch.ReplayBuffer(
            200 * envs,
            obs_shape=2,
            action_dtype=torch.int64,
            steps=3,
            envs=envs,
            discount=0.9,
            prioritized=True,
            device=device,
        )

    @torch.no_grad()
    def act(self) -> None:
        obs = self.walkers.places.clone()
        best = self.values(obs).argmax(1)
        explores = torch.rand_like(self.walkers.ages) < EXPLORATION
        action = torch.where(explores, torch.randint_like(best, 4), best)
        self.buffer.add(obs, action, *self.walkers.step(action))

    def learn(self) -> None:
        batch = self.buffer.sample(256)
        wanted = batch.reward + batch.discount * self.target(batch.next_obs).amax(1)
        errors = self.values(batch.obs).gather(1, batch.action[:, None])[:, 0] - wanted
        self.optimizer.zero_grad()
        (batch.weights * errors.square()).mean().backward()
        self.optimizer.step()
        self.buffer.update_priorities(batch.slots, errors.detach().abs() + 1e-3)
        for old, new in zip(self.target.parameters(), self.values.parameters()):
            old.lerp_(new.detach(), 0.05)

    def step(self) -> None:
        self.act()
        self.learn()

    @torch.no_grad()
    def success(self) -> float:
        """The share of new walkers that arrive in time, with no exploring."""
        walkers = Walkers(1000, self.walkers.ages.device)
        arrived = [
            walkers.step(self.values(walkers.places).argmax(1))[2] for _ in range(TIME_LIMIT)
        ]
        return float(torch.stack(arrived).any(0).float().mean())


def captured(step: Callable[[], None]) -> Callable[[], None]:
    """PyTorch wants a few steps on a side stream first."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph):
        step()
    replay: Callable[[], None] = graph.replay
    return replay


def main(words: list[str] | None = None) -> tuple[float, float]:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cpu", "cuda"])
    parser.add_argument("--envs", type=int, default=128)
    parser.add_argument("--steps", type=int, default=2000)
    options = parser.parse_args(words)
    device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(0)
    agent = Agent(options.envs, device)
    before = agent.success()
    step = captured(agent.step) if device == "cuda" else agent.step
    for _ in range(options.steps):
        step()
    after = agent.success()
    print(f"{before:.0%} of the walkers arrived at first, and {after:.0%} after learning")
    print(f"the buffer holds {len(agent.buffer)} rows")
    return before, after


if __name__ == "__main__":
    main()
