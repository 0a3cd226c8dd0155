"""Run a command, and print its time, peak memory and output as JSON.

A child's peak memory starts from its parent's, so the parent has to be this small.
"""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    began = time.perf_counter()
    done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(
        json.dumps([seconds, peak / 1e6 * (1 if sys.platform == "darwin" else 1024), done.stdout])
    )
    sys.exit(done.returncode)
