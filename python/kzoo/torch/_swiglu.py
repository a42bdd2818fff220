"""SwiGLU, its gradient, and its FP8 form. zoo/swiglu/swiglu.h has the contract."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._library import TYPES, Function
from ._operators import (
    autocast_dtype,
    check_integer,
    check_is_tensor,
    check_positive,
    check_real,
    check_tensor,
    define,
)

FORWARD, BACKWARD, QUANT = map(Function, ("swiglu_fwd", "swiglu_bwd", "swiglu_quant"))
HALVES = (torch.bfloat16, torch.float16)
FLOATS = (*HALVES, torch.float32)
DEVICES = (torch._C.DispatchKey.CUDA, torch._C.DispatchKey.CPU)
FORM = "float alpha=1., float limit=0., bool plus_one=False, bool interleaved=False"

# ---- The operators. With no `b`, `a` is packed. ----


def output_shape(a: Tensor, b: Tensor | None, interleaved: bool, dtypes: Any = FLOATS) -> Any:
    check_tensor("a", a, dtypes)
    shape = a.shape
    if not shape:
        raise ValueError("a must have at least one dimension")
    if b is None:
        if shape[-1] % 2:
            raise ValueError(f"a is packed, so it needs an even number of columns, not {shape[-1]}")
        return (*shape[:-1], shape[-1] // 2)
    if interleaved:
        raise ValueError("b must be None if a is interleaved")
    check_tensor("b", b, (a.dtype,), shape, a.device)
    return shape


def as_rows(tensor: Tensor) -> tuple[Tensor, int]:
    """And their stride. It is copied only if its rows are not dense, or not evenly spaced."""
    columns = tensor.shape[-1]
    if tensor.is_contiguous():
        return tensor, columns
    rows = tensor.reshape(-1, columns)
    if rows.stride(1) == 1 and rows.stride(0) >= columns:
        return rows, rows.stride(0)
    return rows.contiguous(), columns


def launch(
    function: Function, a: Tensor, b: Tensor | None, form: tuple[Any, ...], **fields: float
) -> None:
    alpha, limit, plus_one, interleaved = form
    a, a_stride = as_rows(a)
    columns = a.shape[-1]
    rows = a.numel() // columns if columns else a.shape[:-1].numel()
    if b is None:
        columns //= 2
        second, b_stride = second_half(a, interleaved), a_stride
    else:
        b, b_stride = as_rows(b)
        second = b.data_ptr()
    function(
        a.device,
        type=TYPES[a.dtype],
        rows=rows,
        cols=columns,
        a=a.data_ptr(),
        b=second,
        a_stride=a_stride,
        b_stride=b_stride,
        alpha=alpha,
        limit=limit,
        plus_one=plus_one,
        interleaved=interleaved,
        **fields,
    )


def second_half(packed: Tensor, interleaved: bool) -> Any:
    return packed.data_ptr() + packed.element_size() * (1 if interleaved else packed.shape[-1] // 2)


def new_output(
    a: Tensor,
    b: Tensor | None = None,
    alpha: float = 1.0,
    limit: float = 0.0,
    plus_one: bool = False,
    interleaved: bool = False,
) -> Tensor:
    return a.new_empty(output_shape(a, b, interleaved))


def forward(
    a: Tensor,
    b: Tensor | None = None,
    alpha: float = 1.0,
    limit: float = 0.0,
    plus_one: bool = False,
    interleaved: bool = False,
) -> Tensor:
    shape = output_shape(a, b, interleaved)
    c = a.new_empty(*shape)  # PyTorch parses the sizes faster one by one
    launch(FORWARD, a, b, (alpha, limit, plus_one, interleaved), c=c.data_ptr(), c_stride=shape[-1])
    return c


def new_gradients(dc: Tensor, a: Tensor, b: Tensor | None, *form: Any) -> list[Tensor]:
    check_tensor("dc", dc, (a.dtype,), output_shape(a, b, form[-1]), a.device)
    return [a.new_empty(a.shape) for _ in range(1 if b is None else 2)]


def backward(dc: Tensor, a: Tensor, b: Tensor | None, *form: Any) -> list[Tensor]:
    gradients = new_gradients(dc, a, b, *form)
    dc, dc_stride = as_rows(dc)
    da, stride = gradients[0], a.shape[-1]
    launch(
        BACKWARD,
        a,
        b,
        form,
        dc=dc.data_ptr(),
        da=da.data_ptr(),
        db=second_half(da, form[-1]) if b is None else gradients[1].data_ptr(),
        dc_stride=dc_stride,
        da_stride=stride,
        db_stride=stride,
    )
    return gradients


def new_codes(
    a: Tensor, b: Tensor | None, group: int, _: float, __: bool, transposed: bool, *form: Any
) -> tuple[Tensor, Tensor]:
    *rows, columns = shape = output_shape(a, b, form[-1], HALVES)
    if group not in (0, 64, 128):
        raise ValueError(f"group is {group}, and must be 128, 64, or 0 for a whole row")
    groups = (columns + group - 1) // group if group else 1
    scales = a.new_empty((groups, *rows) if transposed else (*rows, groups), dtype=torch.float32)
    return a.new_empty(shape, dtype=torch.float8_e4m3fn), scales


def quant(
    a: Tensor, b: Tensor | None, group: int, limit: float, pow2: bool, transposed: bool, *form: Any
) -> tuple[Tensor, Tensor]:
    codes, scales = new_codes(a, b, group, limit, pow2, transposed, *form)
    launch(
        QUANT,
        a,
        b,
        form,
        codes=codes.data_ptr(),
        scales=scales.data_ptr(),
        codes_stride=codes.shape[-1],
        scales_stride=scales.shape[1:].numel() if transposed else scales.shape[-1],
        group=group,
        scale_limit=limit,
        pow2=pow2,
        transposed=transposed,
    )
    return codes, scales


# ---- Autograd ----


def below_autograd(keys: Any, *args: Any) -> Tensor:
    """For plain tensors only the kernel is left, and to dispatch again would cost a third more."""
    keys = keys & torch._C._after_autograd_keyset
    with torch._C._AutoDispatchBelowAutograd():
        if keys.highestPriorityTypeId() in DEVICES:
            return forward(*args)
        return FORWARD_OP.redispatch(keys, *args)


def differentiable_gradients(dc: Tensor, a: Tensor, b: Tensor | None, *form: Any) -> list[Tensor]:
    """For create_graph=True: the same formulas, in PyTorch's own operators."""
    alpha, limit, plus_one, interleaved = form
    if b is None:
        halves = a.unflatten(-1, (-1, 2)).unbind(-1) if interleaved else a.chunk(2, -1)
        both = differentiable_gradients(dc, *halves, *form)
        return [torch.stack(both, -1).flatten(-2) if interleaved else torch.cat(both, -1)]
    bound = limit or torch.inf
    x, y = a.float().clamp(max=bound), b.float().clamp(-bound, bound) + plus_one
    s = torch.sigmoid(alpha * x)
    da = dc * y * s * (1 + alpha * x * (1 - s)) * (a.float() <= bound)
    db = dc * x * s * (b.float().abs() <= bound)
    return [da.to(a.dtype), db.to(a.dtype)]


class SwiGLU(torch.autograd.Function):
    """It saves only its inputs, and writes the gradients into new tensors."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor | None, keys: Any, form: tuple[Any, ...]) -> Tensor:
        ctx.save_for_backward(a, b)
        ctx.form = (*form, *(1.0, 0.0, False, False)[len(form) :])  # the dispatcher drops defaults
        return below_autograd(keys, a, b, *form)

    @staticmethod
    def backward(ctx: Any, dc: Tensor) -> tuple[Tensor | None, ...]:
        gradients = differentiable_gradients if torch.is_grad_enabled() else BACKWARD_OP
        da, *db = gradients(dc, *ctx.saved_tensors, *ctx.form)
        return da, db[0] if db else None, None, None


class Dequantize(torch.autograd.Function):
    """The codes' values in place of c, with the gradient of c, even where c has overflowed."""

    @staticmethod
    def forward(ctx: Any, c: Tensor, codes: Tensor, scales: Tensor) -> Tensor:
        return (codes.float() * scales).to(c.dtype)

    @staticmethod
    def backward(ctx: Any, dc: Tensor) -> tuple[Tensor | None, ...]:
        return dc, None, None


def has_tangent(tensor: Tensor | None) -> bool:
    return tensor is not None and forward_ad.unpack_dual(tensor).tangent is not None


def with_autograd(keys: Any, a: Tensor, b: Tensor | None = None, *form: Any) -> Tensor:
    if forward_ad._current_level >= 0 and (has_tangent(a) or has_tangent(b)):
        raise NotImplementedError("swiglu has no forward-mode derivative")
    if torch.is_grad_enabled() and (a.requires_grad or (b is not None and b.requires_grad)):
        return SwiGLU.apply(a, b, keys, form)
    return below_autograd(keys, a, b, *form)


FORWARD_OP = define(
    f"swiglu(Tensor a, Tensor? b=None, {FORM}) -> Tensor", forward, new_output, with_autograd
)
BACKWARD_OP = define(
    "swiglu_backward(Tensor dc, Tensor a, Tensor? b, float alpha, float limit, bool plus_one, "
    "bool interleaved) -> Tensor[]",
    backward,
    new_gradients,
)
QUANT_OP = define(
    "swiglu_quant(Tensor a, Tensor? b, int group, float scale_limit, bool pow2, bool transposed, "
    "float alpha, float limit, bool plus_one, bool interleaved) -> (Tensor, Tensor)",
    quant,
    new_codes,
)

# ---- The functions ----


def check_inputs(a: Tensor, b: Tensor | None, alpha: float, limit: float | None) -> None:
    """The library would read a zero as its default."""
    check_is_tensor("a", a)
    if b is not None:
        check_is_tensor("b", b)
    check_real("alpha", alpha)
    if not 1 / 64 <= alpha <= 64:
        raise ValueError(f"alpha is {alpha}, and must be from 1/64 to 64")
    if limit is not None:
        check_positive("limit", limit)


def swiglu(
    a: Tensor,
    b: Tensor | None = None,
    *,
    alpha: float = 1.0,
    limit: float | None = None,
    plus_one: bool = False,
    interleaved: bool = False,
) -> Tensor:
    """silu(a) * b. With no `b`, the two are the halves of a's last dimension.

    `interleaved` takes them from its even and odd columns instead. gpt-oss has that layout, with
    alpha=1.702, limit=7 and plus_one=True.
    """
    check_inputs(a, b, alpha, limit)
    if b is not None and a.dtype != b.dtype and autocast_dtype(a) is not None:
        check_tensor("a", a, FLOATS)
        check_tensor("b", b, FLOATS)
        a, b = a.float(), b.float()  # as their product would be
    return FORWARD_OP(a, b, alpha, limit or 0.0, plus_one, interleaved)


def autocast(tensor: Any) -> Any:
    is_wide = tensor is not None and tensor.dtype == torch.float32
    narrow = autocast_dtype(tensor) if is_wide else None
    return tensor if narrow is None else tensor.to(narrow)


def swiglu_quant(
    a: Tensor,
    b: Tensor | None = None,
    *,
    group: int = 128,
    scale_limit: float | None = None,
    pow2: bool = False,
    transposed: bool = False,
    alpha: float = 1.0,
    limit: float | None = None,
    plus_one: bool = False,
    interleaved: bool = False,
) -> tuple[Tensor, Tensor]:
    """`swiglu` as float8_e4m3fn codes, and float32 scales of the shape [..., groups].

    A `group` of 0 is a whole row. `transposed` lays the scales out with the groups outermost, and
    leaves their shape as it is. Neither output has a gradient; see `swiglu_fake_quant`.
    """
    check_inputs(a, b, alpha, limit)
    check_integer("group", group, 0)
    if scale_limit is not None:
        check_positive("scale_limit", scale_limit)
    scaling = group, scale_limit or 0.0, pow2, transposed
    codes, scales = QUANT_OP(
        autocast(a), autocast(b), *scaling, alpha, limit or 0.0, plus_one, interleaved
    )
    return codes, scales.movedim(0, -1) if transposed else scales


def swiglu_fake_quant(
    a: Tensor,
    b: Tensor | None = None,
    *,
    group: int = 128,
    scale_limit: float | None = None,
    pow2: bool = False,
    **form: Any,
) -> Tensor:
    """The values that `swiglu_quant` stands for, with the gradient of `swiglu`, for training.

    Autograd would round a gradient of the codes themselves to FP8, in which most would be zero.
    """
    codes, scales = swiglu_quant(a, b, group=group, scale_limit=scale_limit, pow2=pow2, **form)
    if group:
        scales = scales.repeat_interleave(group, -1)[..., : codes.shape[-1]]
    return Dequantize.apply(swiglu(autocast(a), autocast(b), **form), codes, scales)
