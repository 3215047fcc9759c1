"""Sets everything up and runs the tests that need only Python. Arguments go to pytest."""

import os
import sys

from environment import ROOT, prepare, run

prepare(group="test")
os.chdir(ROOT)
run("-m", "pytest", "--quiet", "--numprocesses=auto", "--maxprocesses=4", *sys.argv[1:])
