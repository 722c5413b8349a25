"""Runs first in each Python process that a test starts. The collector's walks are a third of importing torch."""

import atexit
import gc

gc.set_threshold(50_000)
atexit.register(gc.freeze)
