import sys

from etaspy.cli import main

sys.exit(main())
