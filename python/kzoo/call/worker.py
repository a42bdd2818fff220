"""The worker's Python: it loads each call, and returns to its first state after it."""

from __future__ import annotations

import atexit
import ctypes
import gc
import linecache
import os
import sys
import threading
import traceback
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any, NoReturn

import torch

from .. import _variant
from .._hosting import Host
from .._launch import format_error, make_rehearsal
from .._records import BAD_INPUT, FAILED, OK
from .._sources import FreshLoader, is_users_file, read
from ..ops import base
from . import library, operators, pickling, settings
from .op import CallOp, Refused
from .payload import Call, Description, Payload, records_of
from .remarks import hints_on_new_inputs


class FreshFinder:
    """The user's modules are imported anew for each call, from their source."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        is_source = spec and spec.origin and type(spec.loader) is SourceFileLoader
        if is_source and spec and spec.origin and is_users_file(spec.origin):
            spec.loader = FreshLoader(spec.name, spec.origin)
        return spec


def has_users_threads() -> bool:
    return any(
        is_users_file(frame.f_code.co_filename) and frame.f_code.co_filename != "<string>"
        for thread, top in sys._current_frames().items()
        if thread != threading.get_ident()
        for frame, _ in traceback.walk_stack(top)
    )


class Worker:
    def __init__(self, harness: ctypes.CDLL, payload: Payload) -> None:
        self.harness, self.payload = harness, payload
        self.host: Host | None = None
        self.modules = set(sys.modules)
        self.environment = dict(os.environ)
        self.is_spent = False  # it holds something of a call that it cannot drop

    def read(self, host: Any) -> int:
        """A kz_payload_reader. Nothing may escape: ctypes would pass on a status of its own."""
        try:
            call = self.payload.read_call()
            if call is None:
                return OK if self.reset() else FAILED
            self.host = self.load(call)
            host[0] = ctypes.addressof(self.host.attach(self.harness))
        except BaseException as error:
            self.payload.write_answer(explained(error))
            self.harness.kz_set_message(b"%s", os.fsencode(str(error)))
            return BAD_INPUT
        return OK

    def load(self, call: Call) -> Host:
        settings.apply(call.settings)
        if call.device != "cpu":
            torch.cuda.set_device(call.device)
        for code in call.kernel, call.reference, call.rules:
            pickling.prepare(code)
            self.is_spent |= operators.register(code.operators, call.settings["libraries"])
        op = CallOp(call, self.payload)
        # A module that the call imports may declare variants too.
        variants = _variant.declared[-1 - call.timed :]
        records = records_of(call.names, variants)
        described = [variant._replace(run=print) for variant in variants]
        self.payload.write_answer(Description(op.known, described, hints_on_new_inputs(op)))
        return Host(variants, records, [(op, call.names.file)])

    def reset(self) -> bool:
        self.host = None
        _variant.declared.clear()
        base.declared.clear()
        operators.forget()
        for name in set(sys.modules) - self.modules:
            if pickling.is_users(sys.modules[name]):
                del sys.modules[name]
        read.cache_clear()
        linecache.clearcache()
        sys.path_importer_cache.clear()
        if os.environ != self.environment:
            os.environ.clear()
            os.environ.update(self.environment)
        if "torch._dynamo" in sys.modules:
            torch._dynamo.reset()
        gc.collect()
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()
        return not (self.is_spent or has_users_threads())


def explained(error: BaseException) -> Exception:
    if isinstance(error, Refused):
        return ValueError(str(error))
    if isinstance(error, (MemoryError, torch.cuda.OutOfMemoryError)):
        return MemoryError(f"the reference ran out of memory: {error}")
    return ValueError(f"the reference does not run in kzoo's worker:\n{format_error(error)}")


def main(arguments: Sequence[str]) -> NoReturn:
    """LIBRARY PAYLOAD --worker SOCKET ACTIVITY"""
    path, payload, _, socket, activity = arguments
    for descriptor in payload, socket, activity:  # the parent learns of a crash as they close
        os.set_inheritable(int(descriptor), False)
    sys.stdout = sys.stderr
    del sys.argv[1:]
    sys.meta_path.insert(sys.meta_path.index(PathFinder), FreshFinder())
    rehearse = make_rehearsal()
    harness = library.load(path, os.RTLD_GLOBAL)
    worker = Worker(harness, Payload(int(payload)))
    # A collection that walked all of PyTorch would outlast the gate.
    gc.freeze()
    reader = library.ReadPayload(worker.read)
    status: int = harness.kz_serve_payloads(library.words("kzoo", *arguments[2:]), reader, rehearse)
    if status != OK:
        print(f"kzoo: {sys.executable}: {library.message(harness)}", file=sys.stderr)
    # Taking PyTorch apart would keep the caller's own exit waiting for a second.
    atexit._run_exitfuncs()
    sys.stderr.flush()
    os._exit(status)
