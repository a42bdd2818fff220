"""Running kzoo on ops in Python, in forks of one process that has imported PyTorch.

As a program, it is that process. It reads a command from each line, and answers with its status.
"""

import json
import os
import shlex
import subprocess
import sys

from harness import BUILD, Kzoo


class Forked(Kzoo):
    """Its commands start where `kzoo` itself becomes Python. Their workers are started as usual."""

    def __init__(self, folder):
        super().__init__(BUILD / "kzoo", folder, hide_gpus=True)
        self.env["OMP_NUM_THREADS"] = "1"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(
            [self.env["KZOO_PYTHON"], __file__], cwd=folder, env=self.env, text=True, **pipes
        )

    def close(self):
        self.process.communicate(timeout=60)

    def run(self, line, *words, status=0):
        words = [*shlex.split(line), *words]
        loads = [file for option, file in zip(words, words[1:]) if option == "--load"]
        scripts = [str((self.folder / file).resolve()) for file in loads if file.endswith(".py")]
        if not scripts:
            return super().run("", *words, status=status)
        library = (BUILD / "lib" / "libkzoo-harness.so").resolve()
        command = ["serve", str(library), *scripts, "--", str(self.program), *words]
        print(json.dumps(command), file=self.process.stdin, flush=True)
        found = int(self.process.stdout.readline())
        out, err = ((self.folder / name).read_text() for name in ("stdout", "stderr"))
        assert found == status, f"{out[-4000:]}\n{err[-4000:]}"
        return subprocess.CompletedProcess(line, status, out, err)


def serve():
    sys.path[0] = str(BUILD / "share" / "kzoo" / "python")
    import torch
    from kzoo import _host
    from kzoo.ops.base import IN, Buffer
    from kzoo.ops.signature import infer
    from kzoo.tolerance import derive

    def reference(inputs):
        return {"y": inputs["x"].softmax(0) * 2}

    infer(reference, [Buffer("x", "float32", (2,), IN)])
    derive(reference, {"x": torch.ones(2)})
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        for descriptor, name in enumerate(("stdout", "stderr"), 1):
            os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
        status = 1
        try:
            status = _host.main(json.loads(line))
        finally:
            os._exit(status)


if __name__ == "__main__":
    serve()
