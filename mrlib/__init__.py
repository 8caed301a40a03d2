"""The machinery behind `mapreduce`.  Private: any name here may change."""

import os

__version__ = "1.0.0"

# The folder that holds this package and the three top-level files.
ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
TOOLKIT = {"mrlib", "mapreduce", "mapper_server", "reducer_server"}
