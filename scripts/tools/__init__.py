"""The code of scripts/study, scripts/plot and scripts/verify."""

import sys

# A cluster's own Python is often older, and would stop at the first annotation.
if sys.version_info < (3, 10):
    print("error: {} is Python {}.{}, and 3.10 or later is needed; name another, as in: python3 {}"
          .format(sys.executable, *sys.version_info[:2], sys.argv[0]), file=sys.stderr)
    sys.exit(2)
