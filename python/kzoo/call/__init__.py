"""kzoo.check and kzoo.bench: one call of a kernel, as an op with one case.

In the caller, `pickling` and `packing` put the call into a payload, and `session` hands that to the
harness. In the worker, `op` makes an op of it, with the help of `effects` and `varying`. No code of
the user's runs in the caller. docs/check.md is the manual.
"""
