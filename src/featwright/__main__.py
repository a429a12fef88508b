import sys

from featwright.cli import main

sys.exit(main())
