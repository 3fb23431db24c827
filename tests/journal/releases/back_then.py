"""Roost with its clock set back, so that what was stored long ago is not collected for its age.

usage: python back_then.py SECONDS ARGUMENT...
"""

import runpy
import sys
import time

seconds, real_ns = int(sys.argv.pop(1)), time.time_ns
time.time_ns = lambda: real_ns() - seconds * 10**9
time.time = lambda: time.time_ns() / 1e9
runpy.run_module("roost", run_name="__main__")
