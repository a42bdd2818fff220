"""kzoo.torch.AnalogLinear and AnalogSGD."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from torching import (
    assert_same,
    capture,
    compiled,
    kt,
    on_each_device,
    opcheck,
    randn,
    scattered,
    torch,
)

prune = pytest.importorskip("torch.nn.utils.prune")
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint

IDEAL = {"noise": 0, "spread": 0, "bound": 9, "dw_min": 1e-4}


def new_layer(device="cpu", **settings):
    return kt.AnalogLinear(12, 5, seed=1, device=device, **settings)


def samples(device, count=6):
    return randn(count, 12, device=device), randn(count, 5, seed=1, device=device)


def train(layer, optimizer, x, d):
    optimizer.zero_grad()
    (layer(x) * d).sum().backward()
    optimizer.step()


def tile(layer):
    return layer.weight, layer.state, layer.counts, layer.samples


def after_update(device, x, d, lr=0.01, **settings):
    layer = new_layer(device, **settings)
    layer.update(x, d, lr)
    return tile(layer)


@on_each_device
def test_forward_and_backward_are_a_linear_layers(device):
    layer, x = new_layer(device), scattered(randn(2, 3, 12, device=device)).requires_grad_()
    inputs = x, layer.weight, layer.bias
    got, wanted = (
        (y, torch.autograd.grad(y.relu_().square().sum(), inputs))
        for y in (layer(x), torch.nn.functional.linear(*inputs))
    )
    torch.testing.assert_close(got, wanted)


@on_each_device
@pytest.mark.parametrize("pulse", ["stochastic", "stream"])
def test_the_pulses_add_up_to_gradient_descent(device, pulse):
    layer = new_layer(device, pulse=pulse, **IDEAL)
    x, d = (each.repeat(500, 1) for each in samples(device))
    weight, bias = layer.weight.detach().clone(), layer.bias.detach().clone()
    train(layer, kt.AnalogSGD(layer.parameters(), 2e-4), x, d)
    wanted = -2e-4 * d.T @ x
    assert 0 < (layer.weight - weight - wanted).norm() < 0.05 * wanted.norm()
    torch.testing.assert_close(layer.bias, bias - 2e-4 * d.sum(0))


@on_each_device
def test_half_selects_decay_a_weight_and_are_counted(device):
    """Each sample fires, in its one slot, one x line and the one d line."""
    layer = kt.AnalogLinear(2, 1, decay=0.5, bl=1, device=device, **{**IDEAL, "dw_min": 0.125})
    torch.nn.init.ones_(layer.weight)
    x, d = torch.tensor([[1.0, 0]] * 3), torch.tensor([[1.0], [-1], [1]])
    layer.update(x.to(device), d.to(device), lr=0.125)
    # The second cell goes through the states 1, 2, 4 and 2, and changes class each time.
    assert layer.weight.tolist() == [[0.875, 0.125]] and layer.state.tolist() == [[0, 2]]
    assert layer.counts.view(4, 4).nonzero().tolist() == [[0, 1], [1, 3], [3, 1]]
    plain = new_layer(device, half_select=False, decay=0.5)
    plain.update(*samples(device), 0.01)
    torch.testing.assert_close(plain.weight, after_update(device, *samples(device))[0])


@on_each_device
@pytest.mark.parametrize("settings", [{}, {"model": "linear", "bl": 70}])
def test_the_draws_move_on_however_the_samples_are_split(device, settings):
    x, d = samples("cpu", 80)
    layer = new_layer(device, decay=0.999, **settings)
    for rows in slice(0, 1), slice(1, 2), slice(2, 5), slice(5, 80):
        layer.update(scattered(x[rows].to(device)), d[rows].to(device), 0.01)
    wanted = after_update("cpu", x, d, decay=0.999, **settings)
    torch.testing.assert_close(tile(layer), wanted, check_device=False)


@on_each_device
def test_write_noise_changes_what_is_read_and_not_the_weight(device):
    layer = new_layer(device, bias=False, write_noise=10)
    layer.update(*samples(device), 0.01)
    torch.testing.assert_close(layer.weight, after_update(device, *samples(device))[0])
    assert 0.005 < (layer(torch.eye(12, device=device)).T - layer.weight).std() < 0.02


@on_each_device
def test_a_step_takes_just_the_samples_that_are_in_the_gradient(device):
    layer, (x, d) = new_layer(device), samples(device)
    optimizer = kt.AnalogSGD(layer.parameters(), 0.01)
    for forget in layer.zero_grad, lambda: optimizer.zero_grad(set_to_none=False):
        layer(x).sum().backward()
        forget()
    probe = x.clone().requires_grad_()
    for rows in slice(0, 2), slice(2, 6):
        torch.autograd.grad(layer(probe).sum(), probe)
        given = x[rows].clone()
        (layer(given) * d[rows]).sum().backward()
        given.zero_()
    optimizer.step()
    optimizer.step()
    torch.testing.assert_close(tile(layer), after_update(device, x, d))


@on_each_device
@pytest.mark.parametrize("error", [1, torch.inf])
def test_samples_whose_gradient_was_zeroed_in_place_give_no_pulses(device, error):
    settings = {"decay": 0.9, "update_management": False, "bl_management": False}
    layer, (x, d) = new_layer(device, **settings), samples(device)
    optimizer = kt.AnalogSGD(layer.parameters(), 0.01)
    layer(x).backward(-error * d)
    layer.zero_grad(set_to_none=False)
    layer(x).backward(d)
    optimizer.step()
    twin = new_layer(device, **settings)
    twin.samples += len(x)
    twin.update(x, d, 0.01)
    torch.testing.assert_close(tile(layer), tile(twin))


@on_each_device
def test_scaling_between_two_passes_scales_only_the_first(device):
    layer, (x, d) = new_layer(device), samples(device)
    optimizer = kt.AnalogSGD(layer.parameters(), 0.01)
    layer(x[:2]).backward(4 * d[:2])
    layer.weight.grad /= 4
    layer(x[2:]).backward(d[2:])
    optimizer.step()
    torch.testing.assert_close(tile(layer), after_update(device, x, d))


def test_layers_that_share_a_weight_forget_their_samples_together():
    layer, other, (x, d) = new_layer(), new_layer(), samples("cpu")
    other.weight = layer.weight
    optimizer = kt.AnalogSGD(layer.parameters(), 0.01)
    other(x).backward(-d)
    layer.zero_grad()
    layer(x).backward(d)
    optimizer.step()
    torch.testing.assert_close(tile(layer), after_update("cpu", x, d))


@on_each_device
def test_unscaling_the_gradient_unscales_the_errors(device):
    layer, (x, d) = new_layer(device), samples(device)
    optimizer, scaler = kt.AnalogSGD(layer.parameters(), 0.01), torch.amp.GradScaler(device)
    scaler.scale((layer(x) * d).sum()).backward()
    scaler.step(optimizer)
    torch.testing.assert_close(tile(layer), after_update(device, x, d))


def test_a_second_derivative_is_a_linear_layers():
    layer, x = new_layer(), randn(2, 3, 12).requires_grad_()
    inputs = x, layer.weight, layer.bias

    def second(y):
        first = torch.autograd.grad(y.tanh().sum(), inputs, create_graph=True)
        return first, torch.autograd.grad(sum(each.square().sum() for each in first), inputs)

    torch.testing.assert_close(second(layer(x)), second(torch.nn.functional.linear(*inputs)))


def test_a_penalty_on_the_gradient_of_x_gives_its_pulses():
    layer, x = new_layer(**IDEAL), samples("cpu")[0].repeat(500, 1).requires_grad_()
    optimizer, before = kt.AnalogSGD(layer.parameters(), 2e-4), layer.weight.detach().clone()
    (dx,) = torch.autograd.grad(layer(x).tanh().sum(), x, create_graph=True)
    dx.square().sum().backward()
    optimizer.step()
    wanted = -2e-4 * layer.weight.grad
    assert (layer.weight - before - wanted).norm() < 0.05 * wanted.norm()


def test_a_pass_that_left_the_gradient_alone_gives_no_samples_to_the_next():
    layer, (x, _) = new_layer(), samples("cpu")
    optimizer = kt.AnalogSGD(layer.parameters())
    torch.autograd.grad(layer(x).sum(), layer.weight)
    layer.weight.square().sum().backward()
    optimizer.step()
    assert layer.samples == 0


def test_a_pass_within_a_pass_loses_no_samples():
    layer, x = new_layer(), samples("cpu")[0].requires_grad_()
    optimizer = kt.AnalogSGD(layer.parameters())
    (layer(x) + checkpoint(layer, x, use_reentrant=True) + layer(x)).sum().backward()
    optimizer.step()
    assert layer.samples == 3 * len(x)


def test_an_optimiser_may_be_made_after_the_pass():
    layer, (x, d) = new_layer(), samples("cpu")
    layer(x).backward(d)
    kt.AnalogSGD(layer.parameters(), 0.01).step()
    torch.testing.assert_close(tile(layer), after_update("cpu", x, d))


@pytest.mark.parametrize(
    "derive",
    [torch.nn.utils.parametrizations.weight_norm, lambda layer: prune.identity(layer, "weight")],
)
def test_a_weight_that_pulses_cannot_reach_is_refused(derive):
    layer, other = derive(new_layer()), new_layer()
    train(other, kt.AnalogSGD(other.parameters()), *samples("cpu"))
    with pytest.raises(ValueError, match="pruned or parametrised"):
        train(layer, kt.AnalogSGD(layer.parameters()), *samples("cpu"))


def test_threads_may_make_and_train_layers_of_their_own():
    def trained(_):
        layer = new_layer()
        train(layer, kt.AnalogSGD(layer.parameters(), 0.01), X, D)
        return layer

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            layers = list(pool.map(trained, range(200)))
    finally:
        sys.setswitchinterval(interval)
    assert all(layer.weight.equal(layers[0].weight) and layer.samples == 6 for layer in layers)


def test_it_can_be_exported():
    layer = new_layer()
    assert_same(torch.export.export(layer, (X,)).module()(X), layer(X))


def test_a_layer_with_no_optimiser_keeps_no_samples():
    layer, (x, _) = new_layer(), samples("cpu")
    kt.AnalogSGD(layer.parameters())
    for _ in range(3):
        layer(x).sum().backward()
    assert len(layer.tape.kept + layer.tape.unclaimed) == 1 and not layer.tape.arriving


def test_an_update_between_forward_and_backward_is_noticed():
    layer, (x, d) = new_layer(), samples("cpu")
    y = layer(x)
    layer.update(x, d, 0.01)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@on_each_device
def test_a_copy_and_a_loaded_layer_go_on_as_the_first_does(device):
    layer, (x, d) = new_layer(device, decay=0.99), samples(device)
    layer.update(x, d, 0.01)
    loaded = kt.AnalogLinear(12, 5, decay=0.99, device=device)
    loaded.load_state_dict(layer.state_dict())
    pair = layer, kt.AnalogSGD(layer.parameters())
    optimizer_first = pickle.loads(pickle.dumps(pair[::-1]))[::-1]
    pairs = pair, copy.deepcopy(pair), optimizer_first, (loaded, kt.AnalogSGD(loaded.parameters()))
    for each, optimizer in pairs:
        train(each, optimizer, x, d)
        assert each.samples == 12
        assert_same(each.state_dict(), layer.state_dict())


@on_each_device
def test_compile_and_autocast(device):
    layer, twin, (x, d) = new_layer(device), new_layer(device), samples(device)
    for model, owner in (compiled(layer), layer), (twin, twin):
        optimizer = kt.AnalogSGD(owner.parameters(), 0.01)
        for _ in range(2):
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16):
                y = model(x)
            (y * d).sum().backward()
            optimizer.step()
        assert y.dtype == torch.bfloat16 and owner.samples == 12
    compiled(layer.update)(x, d, 0.01)
    twin.update(x, d, 0.01)
    torch.testing.assert_close(tile(layer), tile(twin))


@on_each_device
def test_opcheck(device):
    layer, (x, d) = new_layer(device), samples(device)
    cells = [layer.step_up, layer.step_down, layer.w_min, layer.w_max]
    weight, *rest = (each.detach() for each in tile(layer))
    settings = 0.01, 1, 31, 0.001, "stochastic", True, True, "constant", 0.99, 0.3, 0.0
    opcheck("pulsed_update", weight, None, *rest, cells, x, d, *settings)
    opcheck("analog_gradient", x, d, -1)


@pytest.mark.gpu
@pytest.mark.parametrize("count", [1, 3, 80])
def test_a_graph_makes_new_draws_each_time_that_it_runs(count):
    layer, twin, (x, d) = new_layer("cuda"), new_layer(), samples("cuda", count)
    optimizer = kt.AnalogSGD(layer.parameters(), 0.01)
    layer(x).sum().item()  # cuBLAS cannot start during a capture
    torch.autograd.grad(layer(x).sum(), layer.weight)
    graph, _ = capture(lambda: train(layer, optimizer, x, d))
    for _ in range(3):
        graph.replay()
        twin.update(x.cpu(), d.cpu(), 0.01)
    torch.testing.assert_close(tile(layer), tile(twin), check_device=False)


X, D = samples("cpu")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: new_layer()(X.double()), TypeError, "x is torch.float64"),
        (lambda: new_layer()(D), ValueError, "x has the shape"),
        (lambda: new_layer()(X.to("meta")), ValueError, "x is on meta"),
        (lambda: new_layer().update(X, D[1:], 0.1), ValueError, "d has the shape"),
        (lambda: new_layer().update(X[0], D[0], 0.1), ValueError, "x has 1 dimensions"),
        (lambda: new_layer().update(X / 0, D, 0.1), ValueError, r"x\[0, 0\] is -?inf"),
        (lambda: new_layer().half().update(X, D, 0.1), TypeError, "weight is torch.float16"),
        (lambda: new_layer(decay=1.5), ValueError, "decay is 1.5"),
        (lambda: new_layer(noise=None), TypeError, "noise must be a real number"),
        (lambda: new_layer().update(X, D, "0.1"), TypeError, "lr must be a real number"),
        (lambda: kt.AnalogSGD(new_layer().parameters(), "1e-3"), TypeError, "lr must be"),
        (lambda: new_layer(bl=1024), ValueError, "bl is 1024"),
        (lambda: new_layer(model="soft"), ValueError, "model is 'soft'"),
        (lambda: kt.AnalogSGD(new_layer().parameters(), -1), ValueError, "lr is -1"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
