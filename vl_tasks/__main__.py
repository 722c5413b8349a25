import sys

from vl_tasks._cli import main

sys.exit(main())
