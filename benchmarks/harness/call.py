"""Call the function that the arguments name, and print its answer as a last line of JSON."""

import importlib
import json
import sys

if __name__ == "__main__":
    module, name, arguments, options = json.loads(sys.argv[1])
    answer = getattr(importlib.import_module(module), name)(*arguments, **options)
    print("\n" + json.dumps(answer, default=lambda array: array.tolist()))
