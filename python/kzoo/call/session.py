"""The caller's handle, which keeps one worker for all of its calls.

A thread of its own uses the handle. Linux ends a worker with the thread that started it, and the
caller's thread, which only waits, stays free to run its signal handlers.
"""

from __future__ import annotations

import atexit
import ctypes
import json
import os
import queue
import sys
import threading
from concurrent.futures import Future, wait

from .._hosting import Host
from .._records import BAD_INPUT, OK
from . import library
from .api import Options
from .packing import Packed
from .payload import Call, Described, Description, Payload, records_of
from .remarks import result_of
from .result import Result

DEVICE_LOST = 6  # a kz_status
START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from kzoo.call.worker import main; main(sys.argv[2:])"
)
# pytest and PyTorch's compiler set these as they go.
PASSING = ("PYTEST_CURRENT_TEST", "TORCHINDUCTOR_CACHE_DIR")


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in PASSING}


class Session:
    def __init__(self) -> None:
        self.path = library.find()
        self.library = library.load(self.path, os.RTLD_LOCAL)
        descriptor = ctypes.c_int()
        self.require(self.library.kz_make_payload(ctypes.byref(descriptor)))
        self.payload = Payload(descriptor.value)
        self.interrupted = ctypes.c_int()
        self.handle = ctypes.c_void_p()
        self.environment: dict[str, str] = {}
        self.requests: queue.SimpleQueue[tuple[Call, Options, Future[Result]]] = queue.SimpleQueue()
        self.pending: Future[Result] | None = None
        threading.Thread(target=self.serve, name="kzoo", daemon=True).start()

    # ---- In the caller's thread ----

    def run(self, packed: Packed, options: Options) -> Result:
        __tracebackhide__ = True
        call = packed.call
        if self.library.kz_is_in_zoo(call.names.op.encode()):
            call = call._replace(names=call.names._replace(op=f"{call.names.op}_call"))
        self.stop_pending()
        try:
            self.payload.write_call(call)
            packed.layout.write(self.payload)
            self.interrupted.value = 0
            future: Future[Result] = Future()
            self.pending = future
            self.requests.put((call, options, future))
            while not wait([future], 0.1).done:  # a signal that another thread took wakes nobody
                pass
            if error := future.exception():
                raise error.with_traceback(None)
            return future.result()
        finally:
            self.stop_pending()
            self.payload.clear()

    def stop_pending(self) -> None:
        if self.pending and not self.pending.cancel():
            self.interrupted.value = 1
            wait([self.pending])
        self.pending = None

    def close(self) -> None:
        self.stop_pending()
        self.library.kz_harness_close(self.handle)
        self.handle = ctypes.c_void_p()

    def disown(self) -> None:
        if self.handle:
            self.library.kz_disown_harness(self.handle)
        os.close(self.payload.descriptor)

    # ---- In the session's thread ----

    def serve(self) -> None:
        while True:
            self.answer(*self.requests.get())

    def answer(self, call: Call, options: Options, future: Future[Result]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(self.perform(call, options))
            except BaseException as error:
                future.set_exception(error)

    def require(self, status: int) -> None:
        if status != OK:
            raise (ValueError if status == BAD_INPUT else RuntimeError)(
                library.message(self.library)
            )

    def open(self) -> None:
        """Libraries read the environment as they load, so another one takes another worker."""
        if self.handle and self.environment == environment():
            return
        self.library.kz_harness_close(self.handle)
        self.environment = environment()
        path = json.dumps([*map(str, sys.path), str(library.PACKAGE.parent)])
        descriptor = self.payload.descriptor
        program = library.words(sys.executable, "-c", START, path, self.path, str(descriptor))
        self.require(
            self.library.kz_open_for_payloads(
                program, descriptor, ctypes.byref(self.interrupted), ctypes.byref(self.handle)
            )
        )

    def perform(self, call: Call, options: Options) -> Result:
        self.open()
        gpu = int(call.device.partition(":")[2] or -1)
        rows: list[bytes] = []
        try:
            description = self.load(gpu, options.timeout)
            op = Described(call.names, description.signature)
            records = records_of(call.names, description.variants)
            host = Host([], records, [(op, call.names.file)], launches=False)
            record = ctypes.byref(host.attach(self.library))
            self.require(self.library.kz_adopt_payload(self.handle, record, options.db is not None))
            self.require(
                self.library.kz_run_call(
                    self.handle,
                    options.timed,
                    b"cpu" if gpu < 0 else b"%d" % gpu,
                    options.timeout,
                    None if options.db is None else os.fsencode(os.path.abspath(options.db)),
                    os.fsencode(options.label),
                    library.TakeRow(rows.append),
                )
            )
            remarks = self.payload.read_remarks()
        finally:
            self.payload.clear()
            self.library.kz_drop_payload(self.handle)
        decoded = [json.loads(row.decode(errors="replace")) for row in rows]
        return result_of(call, description, remarks, decoded)

    def load(self, gpu: int, timeout: float) -> Description:
        status = self.library.kz_load_payload(self.handle, gpu, timeout)
        if status == DEVICE_LOST:
            message = library.message(self.library)
            raise RuntimeError(f"while the call was loaded and the reference ran, {message}")
        answer = self.payload.read_answer()
        if isinstance(answer, Exception):
            raise answer
        self.require(status)
        assert answer is not None
        return answer


# ---- The process's one session ----

current: Session | None = None
lock = threading.Lock()


def run(packed: Packed, options: Options) -> Result:
    """Calls from several threads take turns, since each would disturb the other's time."""
    __tracebackhide__ = True
    global current
    with lock:
        current = current or Session()
        return current.run(packed, options)


@atexit.register
def close() -> None:
    if current:
        current.close()


def forget() -> None:
    """A forked child has neither the thread nor a right to the worker, and makes its own."""
    global current, lock
    if current:
        current.disown()
    current, lock = None, threading.Lock()


os.register_at_fork(after_in_child=forget)
