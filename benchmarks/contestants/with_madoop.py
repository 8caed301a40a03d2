"""madoop, which runs two executables as Hadoop Streaming does.  It has no combiner."""

import sys
from pathlib import Path

import madoop

if __name__ == "__main__":
    _, source, output = sys.argv[1:]
    madoop.mapreduce(
        input_path=source,
        output_dir=output,
        map_exe=Path(__file__).with_name("streaming_map.py"),
        reduce_exe=Path(__file__).with_name("streaming_reduce.py"),
        num_reducers=2,
    )
