"""madoop's own example scripts, under madoop, under this toolkit, and in a shell's pipeline."""

import os
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

if __name__ == "__main__":
    runner, source, output = sys.argv[1:]
    if spec := find_spec("madoop"):
        example = Path(spec.origin or "").with_name("example")
        scripts = [example / "map.py", example / "reduce.py"]
    else:
        scripts = [Path(__file__).with_name(f"streaming_{name}.py") for name in ("map", "reduce")]
    for script, copy in zip(scripts, ("map.py", "reduce.py"), strict=True):
        Path(copy).write_bytes(script.read_bytes())
        Path(copy).chmod(0o700)
    if runner == "shell":
        os.mkdir(output)
        source, part = shlex.quote(source), shlex.quote(f"{output}/part-00000")
        pipeline = f"./map.py < {source} | LC_ALL=C sort | ./reduce.py > {part}"
        subprocess.run(pipeline, shell=True, check=True)
    else:
        flags = "-input", source, "-output", output, "-mapper", "map.py", "-reducer", "reduce.py"
        program = [runner]
        if runner == "hadoop":  # with as many reducers as the others have by default
            program = ["mapreduce", "streaming", "-numReduceTasks", "4"]
        subprocess.run([sys.executable, "-m", *program, *flags], check=True)
