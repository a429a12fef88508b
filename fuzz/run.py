"""Fuzz one target of targets.py with atheris: python fuzz/run.py formula -max_total_time=60

An input that fails is written to the working folder. Fix the fault, and keep the input as a test.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["featwright"], enable_loader_override=False):
    import targets

name, *flags = sys.argv[1:]
target = getattr(targets, name)
with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate(targets.SEEDS[target]):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], corpus, "-timeout=20", "-max_len=400", *flags], target)
    atheris.Fuzz()
