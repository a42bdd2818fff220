"""kzoo.torch.ReplayBuffer."""

import copy
import io
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from torching import assert_same, capture, compiled, kt, on_each_device, opcheck, scattered, torch


def rows(first, count, device="cpu"):
    """Each row is made from its number. Every seventh ends an episode, and every fifth runs out."""
    n = torch.arange(first, first + count, device=device)
    obs = n[:, None] + torch.arange(3, device=device) / 4
    return [obs, n.float() * 2, n.float(), -obs, n % 7 == 6, n % 5 == 4]


def filled(device="cpu", capacity=40, count=30, **settings):
    buffer = kt.ReplayBuffer(capacity, 3, seed=1, device=device, **settings)
    buffer.add(*rows(0, count, device))
    return buffer


@on_each_device
def test_the_ring_wraps_and_samples_whole_rows(device):
    buffer = filled(device)
    assert len(buffer) == 30 and set(buffer.sample(500).slots.tolist()) == set(range(30))
    buffer.add(*map(scattered, rows(30, 25, device)))
    batch, again = buffer.sample(900), buffer.sample(900)
    numbers = batch.reward.long()
    assert len(buffer) == 40 and set(numbers.tolist()) == set(range(15, 55))
    assert_same(batch[:6], [each[numbers] for each in rows(0, 55, device)])
    assert_same((batch.slots, batch.discount), (numbers % 40, 0.99 * ~batch.terminated))
    assert not batch.slots.equal(again.slots) and buffer.sample(0).obs.shape == (0, 3)


@on_each_device
def test_rows_may_come_from_the_ring_itself(device):
    buffer = filled(device, count=10)
    buffer.add(*(getattr(buffer, name)[:25] for name in kt.Batch._fields[:6]))
    assert buffer.reward[10:35].tolist() == [*range(10), *[0] * 15]


@on_each_device
@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float64])
def test_other_types_and_shapes(device, dtype):
    buffer = kt.ReplayBuffer(9, (3, 5), 2, obs_dtype=dtype, action_dtype=torch.int64).to(device)
    obs = torch.arange(135, device=device).view(9, 3, 5).to(dtype)
    action = torch.arange(18, device=device).view(9, 2) << 40
    buffer.add(obs, action, torch.zeros(9, device=device), obs + 1, action[:, 0] > 0)
    batch = buffer.sample(50)
    assert_same((batch.next_obs, batch.action), ((obs + 1)[batch.slots], action[batch.slots]))
    assert not batch.truncated.any()


@on_each_device
@pytest.mark.parametrize("prioritized", [False, True])
def test_returns_stop_at_a_flag_and_at_the_newest_row(device, prioritized):
    buffer = filled(device, count=54, steps=3, envs=2, discount=0.5, prioritized=prioritized)
    batch = buffer.sample(400)
    got = zip(
        *(
            each.tolist()
            for each in (batch.obs[:, 0], batch.reward, batch.next_obs[:, 0], batch.discount)
        )
    )
    for first, reward, last, discount in got:
        taken = [first]
        while len(taken) < 3 and taken[-1] % 7 != 6 and taken[-1] % 5 != 4 and taken[-1] + 2 < 54:
            taken.append(taken[-1] + 2)
        assert reward == pytest.approx(sum(n / 2**j for j, n in enumerate(taken)))
        assert (-last, discount) == pytest.approx(
            (taken[-1], (taken[-1] % 7 != 6) / 2 ** len(taken))
        )


@on_each_device
def test_priorities_set_the_draws_and_the_weights(device):
    buffer = filled(device, count=4, prioritized=True, alpha=0.5, beta=1)
    priorities = torch.tensor([1.0, 0, 9, 16], device=device, requires_grad=True)
    buffer.update_priorities(scattered(torch.arange(4, device=device)), priorities)
    buffer.add(*rows(4, 1, device))
    batch = buffer.sample(1200)
    assert batch.slots.bincount().tolist() == pytest.approx([100, 0, 300, 400, 400], abs=1)
    roots = torch.tensor([1.0, 0, 3, 4, 4], device=device)[batch.slots]
    torch.testing.assert_close((batch.weights, batch.probabilities), (1 / roots, roots / 12))
    assert buffer.sample(9, beta=0).weights.eq(1).all()


@on_each_device
def test_priorities_beyond_the_range_are_held_within_it(device):
    buffer = filled(device, count=3, prioritized=True, alpha=1)
    extremes = torch.tensor([1e-30, 1e30, torch.inf], device=device)
    buffer.update_priorities(torch.arange(3, device=device), extremes)
    assert (buffer.priorities[:3].long() % 2**32).tolist() == [1, 2**32 - 1, 2**32 - 1]


@pytest.mark.gpu
def test_a_gpu_passes_over_bad_entries_and_survives_a_broken_state():
    buffer = filled("cuda", prioritized=True, alpha=1)
    wanted = buffer.priorities.clone()
    wanted[3] *= 2
    slots = torch.tensor([-1, -(2**40), 35, 40, 2**32 + 1, 1, 2, 3], device="cuda")
    buffer.update_priorities(slots, torch.tensor([9, 9, 9, 9, 9, -1, torch.nan, 2], device="cuda"))
    assert_same((buffer.priorities, buffer.tree.sum()), (wanted, wanted.sum()))
    buffer.tree.fill_(2**50)
    assert buffer.sample(999).slots.max() < 40
    buffer.head[:2] = 2**40
    buffer.add(*rows(0, 5, "cuda"))
    assert buffer.sample(9).slots.eq(-1).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"steps": 2, "envs": 2}, "envs is 2"),
        ({"capacity": 50}, "the state_dict's obs has the shape"),
        ({"prioritized": True}, "has no priorities"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(settings, message):
    agent = torch.nn.Sequential(filled(count=4, **settings))
    before = copy.deepcopy(agent.state_dict())
    state = torch.nn.Sequential(filled(steps=2, envs=3)).state_dict()
    with pytest.raises(ValueError, match=message):
        agent.load_state_dict(state, strict=False)
    agent.load_state_dict({}, strict=False)
    assert_same(agent.state_dict(), before)


def test_a_state_may_have_other_steps_but_no_other_types():
    state = filled(steps=2, envs=3).state_dict()
    kt.ReplayBuffer(40, 3, steps=4, envs=3).load_state_dict(state)
    with pytest.raises(TypeError, match=r"the state_dict's obs is torch\.float32"):
        kt.ReplayBuffer(40, 3, obs_dtype=torch.uint8).load_state_dict(state)


def test_casting_an_agent_leaves_its_rows_as_they_are():
    buffer, obs = kt.ReplayBuffer(1, (2, 2, 2)), torch.arange(8).view(1, 2, 2, 2) / 3
    buffer.add(obs, *rows(1, 1)[1:3], obs, torch.tensor([False]))
    agent = torch.nn.Sequential(buffer).half().to(memory_format=torch.channels_last)
    assert_same(agent[0].sample(1).obs, obs)


def test_a_view_that_negates_is_stored_as_it_reads():
    buffer, new = filled(count=0), rows(0, 1)
    new[2] = torch.tensor([2j]).conj().imag
    buffer.add(*new)
    assert buffer.sample(1).reward == -2


def test_threads_take_turns_at_the_kernels(monkeypatch):
    """A race is rare, so each kernel pauses, which lets any other thread in."""
    buffer, running, most = filled(capacity=99, count=0, prioritized=True), [], []

    def watched(run):
        def paused(*args):
            running.append(run)
            time.sleep(0.002)
            most.append(len(running))
            running.pop()
            return run(*args)

        return paused

    for name in "APPEND", "SAMPLE_PRIORITIZED", "PRIORITIZE":
        function = getattr(kt._replay_operators, name)
        monkeypatch.setattr(function, "run", watched(function.run))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda first: step(buffer, rows(first, 10)), range(0, 80, 10)))
    assert most == [1] * 24 and sorted(buffer.reward[:80].tolist()) == list(range(80))


@on_each_device
def test_a_saved_buffer_goes_on_as_the_first_does(device):
    buffer, file = filled(device, prioritized=True), io.BytesIO()
    batch = buffer.sample(9)
    buffer.update_priorities(batch.slots, batch.reward)
    torch.save(buffer.state_dict(), file)
    loaded = kt.ReplayBuffer(40, 3, prioritized=True)
    loaded.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert_same(loaded.sample(50).slots, buffer.sample(50).slots)
    loaded.add(*rows(30, 20))
    buffer.add(*rows(30, 20, device))
    assert_same(loaded.state_dict(), buffer.state_dict())


def step(buffer, new):
    buffer.add(*new)
    batch = buffer.sample(16)
    if buffer.prioritized:
        buffer.update_priorities(batch.slots, batch.reward)
    return list(batch)[:8]


@on_each_device
@pytest.mark.parametrize("prioritized", [False, True])
def test_a_step_compiles_whole(device, prioritized):
    buffer = filled(device, prioritized=prioritized, steps=2, envs=3)
    twin, fast = copy.deepcopy(buffer), compiled(step)
    for first in 30, 36, 42:
        assert_same(fast(buffer, rows(first, 6, device)), step(twin, rows(first, 6, device)))
    assert_same(buffer.state_dict(), twin.state_dict())


@pytest.mark.gpu
@pytest.mark.parametrize("prioritized", [False, True])
def test_a_graph_moves_on_each_time_that_it_runs(prioritized):
    buffer, new = filled("cuda", prioritized=prioritized, steps=2, envs=3), rows(30, 6, "cuda")
    twin = copy.deepcopy(buffer)
    graph, batch = capture(lambda: step(buffer, new))
    for _ in range(4):
        graph.replay()
        assert_same(batch, step(twin, new))


@on_each_device
def test_opcheck_and_autocast(device):
    buffer, new = filled(device, prioritized=True), rows(0, 4, device)
    ring, head, sums = buffer._state()
    opcheck("replay_append", *ring, head, *sums, new)
    opcheck("replay_sample", ring, head, 5, 1, 3, 2, 0.9)
    opcheck("replay_sample_prioritized", ring, head, sums, 5, 1, 3, 2, 0.9, 0.4)
    opcheck("replay_prioritize", *sums, head, torch.arange(4, device=device), new[2], 0.6)
    with torch.autocast(device, torch.bfloat16):
        buffer.add(new[0], new[1].bfloat16(), *new[2:])
    assert_same(buffer.action[30:34], new[1])


def add(index, change):
    new = rows(0, 4)
    new[index] = change(new[index])
    filled().add(*new)


def update(slots, priorities):
    filled(prioritized=True).update_priorities(torch.tensor(slots), torch.tensor(priorities))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: add(0, lambda x: x.tolist()), TypeError, "obs must be a tensor"),
        (lambda: add(0, lambda x: x[0]), ValueError, r"must have \[rows, 3\]"),
        (lambda: add(1, lambda x: x.long()), TypeError, "action is torch.int64"),
        (lambda: add(2, lambda x: x[:3]), ValueError, "reward has the shape"),
        (lambda: add(3, lambda x: x[:, :2]), ValueError, "next_obs has the shape"),
        (lambda: add(4, lambda x: x.float()), TypeError, "terminated is torch.float32"),
        (lambda: add(5, lambda x: x.to("meta")), ValueError, "truncated is on meta"),
        (lambda: update([0, 30], [1.0, 1]), ValueError, r"slots\[1\] is 30"),
        (lambda: update([-1], [1.0]), ValueError, r"slots\[0\] is -1"),
        (lambda: update([0, 1], [1, torch.nan]), ValueError, r"priorities\[1\] is nan"),
        (lambda: update([0.0], [1.0]), TypeError, "slots is torch.float32"),
        (lambda: update([0], [1.0, 2]), ValueError, "priorities has the shape"),
        (lambda: filled().update_priorities(None, None), ValueError, "prioritized=True"),
        (lambda: filled().sample(-1), ValueError, "count is -1"),
        (lambda: filled(count=0).sample(1), ValueError, "empty"),
        (lambda: filled(steps=3), ValueError, "envs must be given"),
        (lambda: filled(steps=3, envs=4), ValueError, "a multiple of envs"),
        (lambda: filled(capacity=0), ValueError, "capacity is 0"),
        (lambda: filled(obs_dtype="uint8"), TypeError, "obs_dtype is 'uint8'"),
        (lambda: filled(alpha=None), TypeError, "alpha must be a real number"),
        (lambda: filled(prioritized=True).sample(1, "1"), TypeError, "beta must be"),
        (lambda: filled(discount=2), ValueError, "discount is 2"),
        (lambda: filled(action_dtype=torch.uint8), TypeError, "action_dtype"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_what_was_checked_is_checked_again_after_a_change():
    buffer = filled()
    with pytest.raises(ValueError, match="reward has the shape"):
        buffer.add(*rows(0, 30)[:2], *rows(0, 3)[2:])
    buffer.reward = -buffer.reward
    batch = buffer.sample(9)
    assert_same(batch.reward, -batch.slots.float())
    buffer.reward = buffer.reward.half()
    with pytest.raises(TypeError, match="the ring's reward"):
        buffer.sample(9)
    buffer.reward, buffer.obs = buffer.reward.float(), buffer.obs[:5].clone()
    with pytest.raises(ValueError, match="the ring's obs has the shape"):
        buffer.sample(9)
